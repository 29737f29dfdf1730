"""The errors that a user can mend. Each message says what happened and what to do."""


class HealError(Exception):
    """Nothing could be judged: the run ends with status `error` and this message."""
