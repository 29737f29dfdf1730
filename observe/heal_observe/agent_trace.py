"""What heal's own Agent Trace records and those of collected agents share."""

from collections.abc import Iterable

import mmh3


def content_hash(lines: Iterable[str]) -> str:
    """As other Agent Trace tools make it. Line ends and a BOM are left out, since a checkout may change them."""
    text = "\n".join(line.removesuffix("\r").removeprefix("\ufeff") for line in lines)
    return f"murmur3:{mmh3.hash(text.encode(errors='surrogateescape'), signed=False):08x}"
