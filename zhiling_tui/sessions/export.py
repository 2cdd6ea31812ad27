"""A session as text: for searching, and for export as Markdown."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import fenced, one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles, Summary, list_sessions

_AROUND = 24


def _with_whole_answers(events: Iterable[ev.Event]) -> Iterator[ev.Event]:
    pieces: list[str] = []
    for event in [*events, ev.Requested()]:
        if isinstance(event, ev.Text):
            pieces.append(event.text)
        elif isinstance(event, ev.Replied | ev.Requested | ev.TurnEnded) and pieces:
            yield from (ev.Text("".join(pieces)), event)
            pieces = []
        else:
            yield event


def search_sessions(project: Path, wanted: str) -> list[tuple[Summary, str]]:
    """Sessions whose title, messages or answers hold all the words, each with the first place."""
    patterns = [re.compile(re.escape(word), re.IGNORECASE) for word in wanted.split()]
    found = []
    for summary in list_sessions(project) if patterns else ():
        with contextlib.suppress(UserError, OSError):
            events = _with_whole_answers(SessionFiles(project, summary.id).read().events)
            text = "\n".join(
                [*(e.text for e in events if isinstance(e, ev.UserMessage | ev.Text)), summary.title]
            )
            if (first := patterns[0].search(text)) and all(pattern.search(text) for pattern in patterns):
                found.append(
                    (summary, one_line(text[max(0, first.start() - _AROUND) : first.end() + 3 * _AROUND]))
                )
    return found


def _fenced(text: str) -> str:
    return fenced(text.rstrip(), "text")


def as_markdown(files: SessionFiles) -> str:
    events = files.read().events
    blocks = [f"# {files.fold(events).title}"]
    calls: dict[str, ev.Call] = {}
    for event in _with_whole_answers(events):
        match event:
            case ev.UserMessage():
                quoted = "\n".join(f"> {line}" for line in event.text.split("\n"))
                blocks += [f"## {tr('You', '你')} ({event.mode})", quoted]
            case ev.Text():
                blocks.append(event.text.strip())
            case ev.Replied():
                calls |= {call.id: call for call in event.calls}
            case ev.ToolFinished() if call := calls.get(event.call):
                blocks.append(_fenced(f"{call.name} {call.arguments}\n\n{event.output}"))
            case ev.JobStarted() if event.by_user:
                blocks.append(_fenced(f"! {event.command}"))
            case ev.JobEnded():
                blocks.append(_fenced(event.output))
            case ev.Notice() | ev.Receipt():
                blocks.append(f"*{event.text}*")
            case ev.TurnEnded() if event.outcome != "done":
                blocks.append(f"*{event.error or tr('Interrupted.', '已中断。')}*")
    return "\n\n".join(filter(None, blocks)) + "\n"
