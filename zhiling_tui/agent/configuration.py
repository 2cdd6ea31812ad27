"""Settings, modes and keys, read together."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zhiling_tui.base.errors import UsageError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.cluster import slurm
from zhiling_tui.guidance.agents_md import outside_imports
from zhiling_tui.guidance.commands import find_commands
from zhiling_tui.guidance.skills import Skill, find_skills
from zhiling_tui.modes.catalog import Modes
from zhiling_tui.modes.custom import CustomModes
from zhiling_tui.modes.mode import SUB_SESSION_IDS, normalise
from zhiling_tui.settings.keys import child_environment, known_keys
from zhiling_tui.settings.load import load_settings
from zhiling_tui.settings.policy import closed_paths
from zhiling_tui.settings.schema import Settings
from zhiling_tui.settings.trust import IMPORTS, is_trusted, reminders

if TYPE_CHECKING:
    from zhiling_tui.settings.rules import Rule
    from zhiling_tui.settings.user_hooks import UserHook


@dataclass(frozen=True)
class Configuration:
    """The settings, modes, keys and skills as they were last read, with any warnings about them."""

    settings: Settings
    modes: Modes
    keys: set[str]
    warnings: list[str]
    untrusted: dict[str, Any]
    set_by_project: dict[str, str]
    skills: dict[str, Skill]
    on_cluster: bool  # this host can submit jobs
    rules: list["Rule"]
    hooks: list["UserHook"]
    commands: dict[str, Skill]  # all that `/name` can start, skills included

    @property
    def environment(self) -> dict[str, str]:
        return child_environment(self.settings, self.keys)


def load_configuration(project: Path, last: Configuration | None = None) -> Configuration:
    """With `last`, what is broken now stays as it was, and is a warning."""
    try:
        loaded = load_settings(project)
        keys = known_keys(loaded.settings)
    except (UsageError, OSError) as error:
        if last is None:
            raise
        return replace(
            last, warnings=[explain(error) + tr(" The last good settings stay.", "仍沿用上一次正确的设置。")]
        )
    custom = CustomModes(project, loaded, last.modes.custom if last else None)
    modes = Modes(custom)
    skills, about_skills = find_skills(project)
    commands, about_commands = find_commands(project, skills)
    imports = {IMPORTS: outside_imports(project, closed_paths(loaded.policy.rules))}
    if imports[IMPORTS] and not is_trusted(project, imports):
        loaded.untrusted |= imports
    unsupported = [
        *loaded.policy.unsupported,
        *_rules_for_no_tool(loaded.policy.rules),
        *(f"{key} (.claude/agents)" for key in custom.ignored_keys),
        *(f"{key} (commands, skills)" for each in commands.values() for key in each.ignored_keys),
    ]
    warnings = [
        *loaded.warnings,
        *custom.warnings,
        *about_skills,
        *about_commands,
        *_doubts_about_tools(loaded.settings, modes),
        *_unsupported(unsupported),
        *reminders(project, loaded.untrusted),
    ]
    return Configuration(
        loaded.settings,
        modes,
        keys,
        warnings,
        loaded.untrusted,
        loaded.set_by_project,
        skills,
        slurm.is_available(),
        loaded.policy.rules,
        loaded.policy.hooks,
        commands,
    )


def _unsupported(found: list[str]) -> list[str]:
    names = tr("; ", "；").join(dict.fromkeys(found))
    text = tr(f"Found, but not supported and so ignored: {names}.", f"以下内容暂不支持，已忽略：{names}。")
    return [text] if found else []


def _rules_for_no_tool(rules: list["Rule"]) -> list[str]:
    """A slip in a tool's name would leave open what the user meant to close."""
    if not rules:
        return []
    from zhiling_tui.settings.rules import KNOWN_TOOLS

    doubtful = [r for r in rules if r.kind != "allow" and r.tool not in KNOWN_TOOLS and "mcp_" not in r.tool]
    if not doubtful:
        return []
    from zhiling_tui.tools.registry import TOOLS

    return [f"{rule.kind}: {rule}" for rule in doubtful if not rule.names([*TOOLS, *KNOWN_TOOLS])]


def _doubts_about_tools(settings: Settings, modes: Modes) -> Iterator[str]:
    """A slip here would leave a tool on offer that the user meant to take away."""
    if not settings.tools:
        return
    from zhiling_tui.tools.registry import TOOLS

    for name, own in settings.tools.items():
        listed = own.for_modes if isinstance(own.for_modes, list) else []
        ids = [normalise(each) for each in listed if isinstance(each, str)]
        for word, known in ((name, list(TOOLS)), *((id, [*modes.by_id, *SUB_SESSION_IDS]) for id in ids)):
            if word not in known and not word.startswith("mcp_"):
                word, nearest = one_line(word, 40), difflib.get_close_matches(word[:80], known, 1, 0)[0]
                yield tr(
                    f"tools: {word} is not known. The nearest is {nearest}.",
                    f"tools：无法识别 {word}，最接近的是 {nearest}。",
                )
        if own.for_modes is not None and own.for_modes is not listed:
            yield tr(
                f"tools.{name}.for_modes is no list, so it means all modes.",
                f"tools.{name}.for_modes 不是列表，因此表示所有模式。",
            )
