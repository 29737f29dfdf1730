"""Claims a file or a folder for one process. The kernel lets go of a dead one's claim."""

import fcntl


def try_lock(descriptor: int) -> bool:
    """False, at once, if someone else has it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
