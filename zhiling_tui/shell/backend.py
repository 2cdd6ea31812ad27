"""What a way of running commands on the pending view has to provide."""

from abc import ABC, abstractmethod
from pathlib import Path

from zhiling_tui.shell.exposure import Layout
from zhiling_tui.shell.process import Launch


class NoSandbox(Exception):
    """A backend cannot work here. The text says why, in the user's language."""


class CommandBackend(ABC):
    """A way to show a command the pending view and to catch what it writes.

    Every backend reads the same lower layers and leaves its writes in an upper layer of overlayfs's format,
    so one harvester serves them all.
    """

    name: str
    needs_extended_attributes: bool  # on the file system of the layers

    @abstractmethod
    async def open(self, project: Path, environment: dict[str, str]) -> None:
        """Get ready for a session's commands, or raise `NoSandbox`."""

    @abstractmethod
    def can_hold_layers(self, folder: Path) -> bool:
        """Whether the layers may lie on this folder's file system."""

    @abstractmethod
    def prepare(self, layout: Layout, environment: dict[str, str]) -> Launch:
        """How to start one command. It may touch the disk, so call it from a thread."""

    @abstractmethod
    def explain(self, error: Exception, project: Path) -> str:
        """Why the self-test failed with this error, for the user."""

    def refusals(self, scratch: Path) -> dict[str, str] | None:
        """What it forbade an ended command: each reason, with its last subject. None if it cannot tell.

        Raises `Refusal` if the upper layer is not whole.
        """
        return None

    def clean_up(self, scratch: Path) -> None:  # noqa: B027
        """Remove what `prepare` made for one command outside its scratch folder."""

    def caveat(self) -> str:
        """What the user should know of its strength on this host."""
        return ""

    def close(self) -> None:  # noqa: B027
        """Let go of what `open` took."""
