"""Folding a session's events into the entries of its transcript."""

import json
from pathlib import Path
from typing import TypeVar

from zhiling_tui.base.language import tr
from zhiling_tui.sessions import events
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.chat.calls import READS, Calls, ToolCall
from zhiling_tui.ui.chat.entries import AnswerEntry, ChatEntry, Remark, RequestEntry, Said, Shown, Thought
from zhiling_tui.ui.pictures.picture import InlinePicture

_E = TypeVar("_E", bound=ChatEntry)


class History:
    """The entries of a transcript, built from the session's events."""

    def __init__(self) -> None:
        self.entries: list[ChatEntry] = []  # queued messages stay at the end
        self.unfolded = False
        self._media: Path | None = None
        self._queued: dict[str, Said] = {}
        self._calls: dict[str, tuple[Calls, ToolCall]] = {}  # those with no result yet
        self._jobs: set[str] = set()  # they outlast their turn
        self._requests: dict[str, RequestEntry] = {}
        self._answer: AnswerEntry | None = None
        self._thought: Thought | None = None
        self._blank = ""  # white space that may turn out to begin an answer

    def add(self, event: events.Event) -> bool:
        """Whether the event is one that a transcript shows."""
        match event:
            case events.Text():
                self._add_text(event.text)
            case events.Reasoning():
                if self._thought or event.text.strip():
                    self._thought = self._thought or self._append(Thought())
                    self._thought.append(event.text)
            case events.UserMessage():
                self._end_reply()
                self._dequeue(event.id)
                self._append(Said(event.text, event.mode))
            case events.Replied():
                self._end_reply()
                for call in event.calls:
                    self._add_call(call)
            case events.TurnEnded():
                self._end_turn(event)
            case events.ToolStarted() | events.ToolOutput() | events.ToolFinished():
                self._update_call(event)
            case events.JobStarted(handle=None) if not event.by_user and (started := self._running_command()):
                self._turn_into_job(started, event.id)
            case events.JobStarted(handle=None):
                self._add_call(
                    events.Call(
                        event.id,
                        "own_command" if event.by_user else "job",
                        json.dumps({"command": event.command}),
                    )
                )
                self._update_call(events.ToolStarted(event.id))
                self._jobs.add(event.id)
            case events.JobEnded():
                self._end_job(event)
            case events.Queued():
                self._dequeue(event.id)
                self._queued[event.id] = Said(event.text, event.mode, queued=True)
                self.entries.append(self._queued[event.id])
            case events.Withdrawn():
                self._dequeue(event.id)
            case events.Asked():
                self._add_request(event)
            case events.Answered():
                if request := self._requests.pop(event.id, None):
                    request.answered, request.waiting = event, False
                    request.changed()
            case events.Retrying():
                self._end_reply()
                if not (isinstance(last := self._last, Remark) and last.text == event.cause):
                    self._append(Remark(event.cause, "warning"))
            case events.Compacted():
                self._append(
                    Remark(
                        tr("The conversation was compacted to make room.", "已压缩对话，以腾出上下文。"),
                        "info",
                    )
                )
            case events.Notice():
                self._append(Remark(event.text, event.level, event.diff))
            case events.Receipt():
                self._end_reply()
                self._append(Remark(event.text, "info"))
            case events.Session():
                self._media = SessionFiles(Path(event.project), event.id).media
            case events.Picture() if self._media:
                self._append(Shown(InlinePicture(event.path, self._media, event.key)))
            case _:
                return False
        return True

    def toggle_all(self) -> None:
        self.unfolded = not self.unfolded
        for entry in self.entries:
            if entry.foldable:
                entry.unfolded = self.unfolded
                entry.changed()

    def last_answer(self) -> str:
        return next(
            (entry.source() for entry in reversed(self.entries) if isinstance(entry, AnswerEntry)), ""
        )

    @property
    def is_streaming(self) -> bool:
        return bool(self._answer or self._thought)

    @property
    def _last(self) -> ChatEntry | None:
        end = len(self.entries) - len(self._queued)
        return self.entries[end - 1] if end else None

    def _append(self, entry: _E) -> _E:
        last = self._last
        entry.gap = last is not None and not (last.compact and entry.compact)
        entry.unfolded = self.unfolded
        self.entries.insert(len(self.entries) - len(self._queued), entry)
        return entry

    def _dequeue(self, id: str) -> None:
        if entry := self._queued.pop(id, None):
            self.entries.remove(entry)

    def _add_text(self, text: str) -> None:
        if not self._answer:
            self._blank += text
            if not text.strip():
                return
            text, self._answer = self._blank, self._append(AnswerEntry())
        self._end_thought()
        self._answer.append(text)

    def _add_call(self, call: events.Call) -> None:
        entry = self._last
        if not (isinstance(entry, Calls) and call.name in READS and entry.calls[0].call.name in READS):
            entry = self._append(Calls())
        entry.calls.append(ToolCall(call))
        entry.changed()
        self._calls[call.id] = entry, entry.calls[-1]

    def _update_call(self, event: events.ToolStarted | events.ToolOutput | events.ToolFinished) -> None:
        if event.call not in self._calls:
            return
        entry, call = self._calls[event.call]
        if isinstance(event, events.ToolFinished):
            call.state, call.result, call.live = "done" if event.ok else "failed", event, ""
            del self._calls[event.call]
        else:
            call.state, call.live = "running", event.text if isinstance(event, events.ToolOutput) else ""
        entry.changed()

    def _end_job(self, event: events.JobEnded) -> None:
        if event.id not in self._calls:  # a cluster job, which the panel has shown until now
            self._add_call(events.Call(event.id, "job", json.dumps({"command": event.id})))
        entry, call = self._calls.get(event.id, (None, None))
        self._update_call(events.ToolFinished(event.id, event.output, event.ok, event.summary))
        if entry and call and call.call.name == "own_command":
            entry.unfolded = True
        elif call and entry is not self._last:  # the reader is further down by now
            ended = tr(f"Job {event.id} ended", f"任务 {event.id} 已结束")
            self._append(
                Remark(" · ".join(filter(None, (ended, event.summary))), "info" if event.ok else "warning")
            )

    def _turn_into_job(self, call_id: str, job_id: str) -> None:
        """The row of the call that started a job goes on as the job's own."""
        entry, call = self._calls[job_id] = self._calls.pop(call_id)
        call.call = events.Call(job_id, "job", call.call.arguments)
        entry.changed()
        self._jobs.add(job_id)

    def _running_command(self) -> str:
        running = (id for id, (_, call) in self._calls.items() if call.state == "running")
        return next((id for id in running if self._calls[id][1].call.name == "run_shell"), "")

    def _add_request(self, asked: events.Asked) -> None:
        request = self._requests[asked.id] = RequestEntry(asked)
        entry, call = self._calls.get(asked.call, (None, None))
        if not entry or not call:
            self._append(request)
            return
        index = next(i for i in reversed(range(len(self.entries))) if self.entries[i] is entry)
        if call.call.name == "ask_user":  # the record says all that the call's row would
            request.gap, self.entries[index] = entry.gap, request
            del self._calls[asked.call]
        else:
            request.gap = False
            self.entries.insert(index + 1, request)

    def _end_thought(self) -> None:
        if self._thought:
            self._thought.live = False
            self._thought.changed()
            self._thought = None

    def _end_reply(self) -> None:
        self._end_thought()
        self._answer, self._blank = None, ""

    def _end_turn(self, event: events.TurnEnded) -> None:
        self._end_reply()
        for id in self._calls.keys() - self._jobs:
            entry, call = self._calls.pop(id)
            call.state, call.live = "stopped", ""
            entry.changed()
        for request in self._requests.values():
            request.waiting = False
            request.changed()
        self._requests.clear()
        if event.outcome == "interrupted":
            self._append(Remark(tr("Interrupted.", "已中断。"), "info"))
        elif event.outcome == "failed":
            self._append(Remark(event.error or tr("The turn failed.", "本轮失败。"), "error"))
