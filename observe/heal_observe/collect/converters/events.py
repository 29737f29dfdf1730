"""Events that already follow the schema."""

from heal_observe.collect.scribe import Scribe


def convert(record: object, scribe: Scribe) -> None:
    scribe.relay(record)
