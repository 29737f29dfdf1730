"""What a sink is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from heal_observe.policy import Event

if TYPE_CHECKING:
    from heal_observe.sinks.cursor import Cursor


class SinkError(Exception):
    """The sink did not take what it was sent. The message holds no credential."""


class Sink(Protocol):
    def send(self, events: Sequence[Event]) -> None:
        """Returns only when the events are safe. The cursor then moves past them."""
        ...

    def flush(self, final: bool) -> None:
        """Sends on what `send` has put by. With `final`, also the turns that have not ended."""


class Destination(Protocol):
    """A sink as it is configured. It imports and opens nothing until it is used."""

    @property
    def name(self) -> str: ...

    @property
    def remote(self) -> bool: ...

    def open(self, cursor: "Cursor") -> Sink: ...
