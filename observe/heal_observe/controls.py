"""Disarms the control characters by which a test's, a log's or a model's text could steer a terminal."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\r(?=\n)")


def printable(text: str) -> str:
    """With a mark for each but the tab and the line feed."""
    return _CONTROL.sub("\ufffd", text)


def plain(text: str) -> str:
    """A program's output: printable, without its colours, and with its carriage returns as line ends."""
    return printable(_COLOUR.sub("", text).replace("\r", "\n")) if _CONTROL.search(text) else text
