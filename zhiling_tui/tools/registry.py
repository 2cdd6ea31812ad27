"""Every tool, and which of them a mode offers."""

from zhiling_tui.base.errors import Refusal
from zhiling_tui.modes.catalog import Mode
from zhiling_tui.tools import asking, planning, reading, running, writing
from zhiling_tui.tools.tool import Effect, Tool

TOOLS = {
    tool.name: tool
    for tool in (
        reading.read_file,
        reading.list_files,
        reading.search,
        asking.ask_user,
        writing.write_file,
        writing.edit_file,
        writing.delete_file,
        writing.move_file,
        running.run_shell,
        running.list_jobs,
        running.read_job,
        running.stop_job,
        planning.write_plan,
        planning.update_todo,
    )
}


def _why_not(tool: Tool, mode: Mode) -> str:
    if mode.readonly and tool.effect not in (Effect.READ, Effect.ASK):
        return f"{mode.id} mode is read-only. Tell the user that agent mode (Shift-Tab) can do this"
    return ""


def offered(mode: Mode) -> list[Tool]:
    return [tool for tool in TOOLS.values() if not _why_not(tool, mode)]


def tool_for(name: str, mode: Mode) -> Tool:
    """Checked when the call arrives, whatever the model was told."""
    if name not in TOOLS:
        names = ", ".join(tool.name for tool in offered(mode))
        raise Refusal(f"There is no tool {name!r}. Use one of: {names}.")
    if reason := _why_not(TOOLS[name], mode):
        raise Refusal(f"{name} was refused: {reason}.")
    return TOOLS[name]
