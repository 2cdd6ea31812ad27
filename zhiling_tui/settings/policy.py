"""The rules and hooks in force. The code that reads and applies them loads only where there are some."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from zhiling_tui.settings.closed_paths import ClosedPath

if TYPE_CHECKING:
    from zhiling_tui.settings.rules import Rule
    from zhiling_tui.settings.user_hooks import UserHook

POLICY_KEYS = ("permissions", "hooks", "disableallhooks")


@dataclass
class Policy:
    """Rules, hooks and readable folders, with what could not be taken over."""

    rules: list["Rule"] = field(default_factory=list)
    hooks: list["UserHook"] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    hooks_off: bool = False
    warnings: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    untrusted: dict[str, Any] = field(default_factory=dict)


def closed_paths(rules: list["Rule"]) -> list[ClosedPath]:
    return [ClosedPath(r.path, r.tool == "Read", str(r)) for r in rules if r.kind == "deny" and r.path]
