"""What `watch` asks of a source of events."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from .deliveries import Delivery


class Feed(ABC):
    ended = False  # there will be no more deliveries
    waiting = False  # the sender holds back until what was delivered is acknowledged

    @abstractmethod
    def open(self, session: str | None, say: Callable[[str], None]) -> str | None:
        """Begin, or resume a session. Returns the name by which to resume it next time."""

    @abstractmethod
    def take(self, patience: float) -> Delivery:
        """What has come, after waiting for up to `patience` seconds."""

    @abstractmethod
    def stop(self) -> None:
        """Take in no more, and end once what was taken in has been delivered."""

    def acknowledge(self) -> None:  # noqa: B027
        """Everything that was delivered is safe."""

    def close(self) -> None:  # noqa: B027
        """Let go of the sender."""
