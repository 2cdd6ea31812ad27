"""A session's events as the protocol's updates."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from acp import schema

from zhiling_tui.base.text import one_line
from zhiling_tui.plans.plan import Todo
from zhiling_tui.sessions import events as ev

_KINDS: dict[str, Any] = {
    **dict.fromkeys(("read_file", "read_git", "read_job", "use_skill"), "read"),
    **dict.fromkeys(("write_file", "edit_file", "apply_patch"), "edit"),
    **dict.fromkeys(("list_files", "search", "search_library"), "search"),
    **dict.fromkeys(("run_shell", "submit_job"), "execute"),
    **dict.fromkeys(("fetch_page", "web_search", "scholar_search"), "fetch"),
    **dict.fromkeys(("write_plan", "write_todos", "update_todo"), "think"),
    "delete_file": "delete",
    "move_file": "move",
}


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def tool_text(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(type="content", content=text_block(text))


def said(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=text_block(text))


def remark(text: str) -> schema.AgentMessageChunk:
    """Zhiling's own words, set apart from the model's. The protocol has no other place for them."""
    return said("\n\n" + "\n".join(f"> {line}" for line in text.splitlines()) + "\n\n")


def progress(call: str, status: Any, text: str = "") -> schema.ToolCallProgress:
    content: Any = [tool_text(text)] if text else None
    return schema.ToolCallProgress(
        session_update="tool_call_update", tool_call_id=call, status=status, content=content
    )


def plan(todos: Iterable[ev.TodoItem | Todo]) -> schema.AgentPlanUpdate:
    """The protocol has no cancelled entries, so those are left out."""
    states: dict[str, Any] = {state: state for state in ("pending", "in_progress", "completed")}
    entries = [
        schema.PlanEntry(content=todo.content, priority="medium", status=states[todo.status])
        for todo in todos
        if todo.status in states
    ]
    return schema.AgentPlanUpdate(session_update="plan", entries=entries)


def updates_for(event: ev.Event, project: Path) -> list[Any]:
    match event:
        case ev.Text():
            return [said(event.text)]
        case ev.Reasoning():
            return [
                schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=text_block(event.text))
            ]
        case ev.UserMessage():
            return [
                schema.UserMessageChunk(session_update="user_message_chunk", content=text_block(event.text))
            ]
        case ev.Notice() | ev.Receipt():
            return [remark(event.text)]
        case ev.Replied():
            updates: list[Any] = [_started(call, project) for call in event.calls]
            if event.usage and event.usage.window:
                used = event.usage.input + event.usage.output
                updates.append(
                    schema.UsageUpdate(session_update="usage_update", used=used, size=event.usage.window)
                )
            return updates
        case ev.ToolStarted():
            return [progress(event.call, "in_progress")]
        case ev.ToolFinished():
            return [
                progress(event.call, "completed" if event.ok else "failed", event.markdown or event.output)
            ]
        case ev.TodosSet():
            return [plan(event.todos)]
        case ev.ModeSet():
            return [
                schema.CurrentModeUpdate(session_update="current_mode_update", current_mode_id=event.mode)
            ]
        case ev.Titled():
            return [schema.SessionInfoUpdate(session_update="session_info_update", title=event.title)]
    return []


def _started(call: ev.Call, project: Path) -> schema.ToolCallStart:
    try:
        given = dict(json.loads(call.arguments))
    except (ValueError, TypeError, RecursionError):
        given = {}
    subject = next((value for value in given.values() if isinstance(value, str)), "")
    path = given.get("path")
    return schema.ToolCallStart(
        session_update="tool_call",
        tool_call_id=call.id,
        title=one_line(f"{call.name} {subject}", 120),
        kind=_KINDS.get(call.name, "other"),
        status="pending",
        locations=[schema.ToolCallLocation(path=str(project / path))] if isinstance(path, str) else None,
        raw_input=given,
    )
