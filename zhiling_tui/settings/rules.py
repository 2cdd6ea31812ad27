"""Permission rules: `deny`, `ask` and `allow`, in the terms that other agents use for their tools."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from zhiling_tui.base.language import tr
from zhiling_tui.settings import command_rules
from zhiling_tui.settings.closed_paths import PathPattern

Kind = Literal["deny", "ask", "allow"]
KINDS: tuple[Kind, ...] = ("deny", "ask", "allow")  # in the order that they are tried
_RULE = re.compile(r"([\w*.-]+)\s*(?:[(（](.*)[)）])?", re.DOTALL)
_OLDER_NAMES = {"Task": "Agent", "MultiEdit": "Edit", "NotebookEdit": "Edit", "LS": "Glob"}
_ON_PATHS = {"Read": "Read", "Glob": "Read", "Grep": "Read", "Edit": "Edit", "Write": "Edit"}
KNOWN_TOOLS = (*_ON_PATHS, "Bash", "WebFetch", "WebSearch", "Agent", "Skill", "TodoWrite", "AskUserQuestion")


@dataclass(frozen=True)
class Use:
    """What a call is about to do, as far as a rule can tell."""

    names: tuple[str, ...]  # of the tool: other agents' first, then ours
    paths: tuple[str, ...] = ()  # absolute: a link's own, and where it leads
    subject: str = ""  # a command line, a host, or the name of a mode or a skill


@dataclass(frozen=True)
class Rule:
    """One rule, and the file and line that it stands in."""

    kind: Kind
    text: str
    place: str
    tool: str
    pattern: str = ""  # empty for every use of the tool
    path: PathPattern | None = None

    def __str__(self) -> str:
        return f"{self.text} ({self.place})"

    def names(self, names: Sequence[str]) -> bool:
        """Whether it is about a tool that has these names."""
        tools = [self.tool, f"{self.tool}__*"] if self.tool.startswith("mcp__") else [self.tool]
        if self.path or self.tool in ("Read", "Edit"):  # these stand for all that read, or all that write
            names = [*names, *(_ON_PATHS.get(name, name) for name in names)]
        return any(fnmatch.fnmatchcase(name, tool) for name in names for tool in tools)

    def covers(self, use: Use) -> bool:
        if not self.names(use.names):
            return False
        if self.path:
            return bool(use.paths) and (all if self.kind == "allow" else any)(
                map(self.path.covers, use.paths)
            )
        if not self.pattern:
            return True
        if self.tool != "Bash":
            return fnmatch.fnmatchcase(use.subject.lower(), self.pattern.lower())
        lines = [use.subject] if self.kind == "allow" else command_rules.readings(use.subject)
        return any(command_rules.matches(self.pattern, line) for line in lines)


def usual_name(tool: str) -> str:
    """For a name that may be an older one, or in another case."""
    spelled = {name.lower(): name for name in KNOWN_TOOLS}
    return _OLDER_NAMES.get(tool) or spelled.get(tool.lower(), tool)


def parse_rule(kind: Kind, text: object, place: str, project: Path, anchor: Path) -> Rule:
    """Raises `ValueError` with the fault, in the user's language. A path's `/` means `anchor`."""
    if not isinstance(text, str) or not (match := _RULE.fullmatch(text := text.strip())):
        raise ValueError(tr("write Tool or Tool(pattern)", "应写成 Tool 或 Tool(模式)"))
    tool, pattern = usual_name(match[1]), (match[2] or "").strip()
    if pattern in ("", "*"):
        return Rule(kind, text, place, tool)
    if tool in _ON_PATHS:
        path = PathPattern.parse(pattern, project, anchor, any_depth=kind != "allow")
        path.covers(f"{path.root}/any")  # a pattern that git would refuse fails here
        return Rule(kind, text, place, _ON_PATHS[tool], pattern, path)
    if tool == "WebFetch" and not pattern.startswith("domain:"):
        raise ValueError(tr("write WebFetch(domain:HOST)", "应写成 WebFetch(domain:主机名)"))
    if tool not in ("Bash", "WebFetch", "Agent", "Skill"):
        raise ValueError(tr(f"{tool} takes no pattern here", f"{tool} 在这里不支持模式"))
    return Rule(kind, text, place, tool, pattern.removeprefix("domain:") if tool == "WebFetch" else pattern)


def deciding_rule(rules: Sequence[Rule], use: Use) -> Rule | None:
    """The first that covers it: any `deny` before any `ask`, and those before any `allow`."""
    for kind in ("deny", "ask"):
        if rule := next((rule for rule in rules if rule.kind == kind and rule.covers(use)), None):
            return rule
    allowing = [rule for rule in rules if rule.kind == "allow"]
    parts = [use]
    if "Bash" in use.names and not any(rule.names(use.names) and not rule.pattern for rule in allowing):
        if whole := next((r for r in allowing if r.tool == "Bash" and r.pattern == use.subject), None):
            return whole
        parts = [Use(use.names, subject=part) for part in command_rules.plain_parts(use.subject)]
    found = [next((rule for rule in allowing if rule.covers(part)), None) for part in parts]
    return found[0] if found and all(found) else None


def withdrawing_rule(rules: Sequence[Rule], names: Sequence[str]) -> Rule | None:
    return next((r for r in rules if r.kind == "deny" and not r.pattern and r.names(names)), None)
