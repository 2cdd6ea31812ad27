"""The user's hooks, as settings define them: commands to run when something happens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from zhiling_tui.settings.rules import Rule

EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SessionStart", "Notification")


class Handler(Struct, rename="camel"):
    """The fields of one hook, as the user writes them."""

    command: str
    type: str = "command"
    args: list[str] | None = None
    timeout: Annotated[float, Meta(ge=0)] | None = None
    background: bool = field(default=False, name="async")
    status_message: str = ""
    condition: str = field(default="", name="if")


class HookGroup(Struct):
    """Hooks that share a matcher."""

    hooks: list[Any]
    matcher: str = ""
    description: str = ""


@dataclass(frozen=True)
class UserHook:
    """One command, and when it runs."""

    event: str
    matcher: str
    command: str  # a shell line
    place: str
    timeout: float
    background: bool = False
    status: str = ""
    condition: Rule | None = None

    def __str__(self) -> str:
        return f"{self.event}({self.matcher}): {self.command}".replace("(): ", ": ", 1)

    def matches(self, names: Sequence[str]) -> bool:
        """With no names, the event has nothing to match, and every hook of it runs."""
        if not names or self.matcher.strip() in ("", "*"):
            return True
        if re.fullmatch(r"[\w ,|-]+", self.matcher):
            return not set(names).isdisjoint(re.split("[ ,|]+", self.matcher))
        return any(re.search(self.matcher, name) for name in names)
