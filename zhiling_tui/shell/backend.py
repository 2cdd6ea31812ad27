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

    @abstractmethod
    def close(self) -> None:
        """Let go of what `open` took."""
