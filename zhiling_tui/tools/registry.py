"""Every tool, and which of them a turn is offered."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from zhiling_tui.base.errors import Refusal
from zhiling_tui.modes.mode import Mode
from zhiling_tui.settings.rules import Rule, withdrawing_rule
from zhiling_tui.settings.schema import Settings
from zhiling_tui.tools import (
    ask_user,
    board,
    cluster,
    debugging,
    delegating,
    jobs,
    library,
    pdfs,
    pictures,
    planning,
    plotting,
    read_files,
    scholar,
    shell,
    skills,
    web,
    write_files,
)
from zhiling_tui.tools.foreign import names_of
from zhiling_tui.tools.tool import Effect, Tool

_MODULES = [read_files, ask_user, write_files, shell, jobs, cluster, planning, delegating, debugging, board]
_MODULES += [pdfs, library, scholar, web, pictures, plotting, skills]
TOOLS = {tool.name: tool for module in _MODULES for tool in vars(module).values() if isinstance(tool, Tool)}
_WRITES_PATCHES = re.compile(r"(?<![a-z0-9])(gpt-?(4|5|[6-9]|oss)|codex|o[34](?![a-z0-9]))", re.IGNORECASE)
_PARTS_OF_A_PATCH = ("write_file", "edit_file", "delete_file", "move_file")


@dataclass(frozen=True)
class Toolset:
    """The tools that one turn is offered, given its mode and the settings."""

    mode: Mode
    settings: Settings
    parent_mode: Mode | None = None  # in a sub-session
    extra: Sequence[Tool] = ()  # from MCP servers
    has_skills: bool = False
    model: str = ""
    in_repository: bool = False
    on_cluster: bool = False
    rules: Sequence[Rule] = ()

    @property
    def known(self) -> dict[str, Tool]:
        return TOOLS | {tool.name: tool for tool in self.extra}

    @property
    def tools(self) -> list[Tool]:
        """Those that the model is shown. Any model may call `apply_patch`, but GPT's were trained to."""
        unlisted = None if _WRITES_PATCHES.search(self.model) else write_files.apply_patch
        return [tool for tool in self.known.values() if tool is not unlisted and not self._why_not(tool)]

    @property
    def planning(self) -> bool:
        return any(mode and mode.base == "plan" for mode in (self.mode, self.parent_mode))

    def tool(self, name: str) -> Tool:
        """The tool of this name, or a `Refusal` if it is not on offer now, whatever the model was told."""
        if not (found := self.known.get(name)):
            raise Refusal(
                f"There is no tool {name!r}. Use one of: {', '.join(tool.name for tool in self.tools)}."
            )
        if reason := self._why_not(found):
            raise Refusal(f"{name} was refused: {reason}.")
        return found

    def _why_not(self, tool: Tool) -> str:
        own = self.settings.tools.get(tool.name)
        for_modes = own.for_modes if own else tool.for_modes
        changes = tool.effect not in (Effect.READ, Effect.ASK)
        if changes and self.mode.readonly:
            return f"{self.mode.id} mode is read-only. Tell the user that agent mode (shift+tab) can do this"
        if changes and self.parent_mode and self.parent_mode.readonly:
            return "the session that started this one is read-only now"
        if self.parent_mode and tool.effect is Effect.DELEGATE:
            return "a sub-session cannot delegate. Do the work yourself"
        if rule := withdrawing_rule(self.rules, names_of(tool)):
            return f"the user's rule {rule} denies it"
        if not self.mode.listed_in(for_modes):
            return f"it is not offered in {self.mode.id} mode"
        if own and tool.for_modes is None and self.parent_mode and not self.parent_mode.listed_in(for_modes):
            return f"the user's settings keep it from {self.parent_mode.id} mode, which started this session"
        for mode in filter(None, (self.mode, self.parent_mode)):
            if not _is_in_agent_file(tool, mode):
                return f"the file that defines {mode.id} mode leaves it out"
            if not mode.listed_in(tool.server_modes):
                return f"its server is not offered in {mode.id} mode"
        if tool is write_files.apply_patch and not own:
            for name in _PARTS_OF_A_PATCH:
                if self._why_not(TOOLS[name]):
                    return f"the user's settings keep {name} from this mode, and a patch can do the same"
        if tool.needs == "debug" and self.mode.base != "debug":
            return "it is for debug mode"
        if tool.needs == "web" and not self.settings.web_access:
            if not self._why_not(ask_user.enable_web_access):
                return "web access is off. If the task needs it, call enable_web_access"
            return 'web access is off. The user can switch on "Web access" in /settings'
        if tool.needs == "no web" and self.settings.web_access:
            return "web access is on already"
        if tool.needs == "board" and not self.settings.agent_task_board_mode_enabled:
            return "the task board is off. The user can switch it on in /settings"
        if tool.needs == "skills" and not self.has_skills:
            return "there are no skills"
        if tool.needs == "cluster" and not self.on_cluster:
            return "this host has no sbatch. Use run_shell with `background`"
        if tool.needs == "git" and not self.in_repository:
            return "the project is not in a git repository"
        if tool.needs == "git" and not any(mode and mode.readonly for mode in (self.mode, self.parent_mode)):
            return "it is for read-only modes. Run git with run_shell"
        return ""


def _is_in_agent_file(tool: Tool, mode: Mode) -> bool:
    if not (mode.only_tools or mode.without_tools):
        return True
    names = (*names_of(tool), *(["Bash"] if tool in vars(jobs).values() else []))

    def is_among(listed: tuple[str, ...]) -> bool:
        return any(
            name == each or name.startswith(f"{each.removesuffix('__*')}__")
            for name in names
            for each in listed
        )

    is_wanted = not mode.only_tools or tool.effect is Effect.ASK or is_among(mode.only_tools)
    return is_wanted and not is_among(mode.without_tools)
