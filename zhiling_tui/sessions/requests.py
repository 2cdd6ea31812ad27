"""Requests to the user. They live in the log, so one can be asked by one process and answered in the next."""

import asyncio
import re

from msgspec.structs import replace

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog

_SYNONYMS = {"yes": "allow", "y": "allow", "允许": "allow", "no": "deny", "n": "deny", "拒绝": "deny"}
_SYNONYMS |= {"继续": "proceed", "fixed": "mark_as_fixed", "已修复": "mark_as_fixed", "应用": "apply"}


def option_named(asked: ev.Asked, text: str) -> str:
    word = re.sub(r"[- ]", "_", text.strip().lower())
    word = _SYNONYMS.get(word, word)
    # Changes may have become pending since a command's request was made.
    return word if word in asked.options or (word, asked.kind) == ("apply", "command") else ""


class Requests:
    """The session's requests to the user. A sub-session's are in its parent's log too, and answered there."""

    def __init__(self, log: SessionLog, started_by: "tuple[Requests, str] | None" = None) -> None:
        self._log = log
        self._started_by = started_by
        self.resumed = {asked.call: asked for asked in log.state.requests.values()}
        self._answers: dict[str, asyncio.Future[ev.Answered]] = started_by[0]._answers if started_by else {}

    def _future(self, request_id: str) -> asyncio.Future[ev.Answered]:
        return self._answers.setdefault(request_id, asyncio.get_running_loop().create_future())

    async def ask(self, asked: ev.Asked) -> ev.Answered:
        if asked.call in self.resumed:
            asked = self.resumed[asked.call]
        else:
            self._log.record(asked)
            if self._started_by:
                parent, call = self._started_by
                await self._log.flush()  # the parent's copy must never be the only one on disk
                parent._log.record(replace(asked, call=call, asker=self._log.state.title))
        answered = await self._future(asked.id)
        if asked.id in self._log.state.requests:
            self._log.record(answered)
        return answered

    def answer(self, request_id: str, answer: str, note: str) -> None:
        """With no id, the oldest request is meant."""
        waiting = self._log.state.requests
        asked = waiting.get(request_id or next(iter(waiting), ""))
        if asked is None or self._future(asked.id).done():
            raise UsageError(
                tr(
                    "No such request is waiting. `zhiling sessions` shows which sessions wait.",
                    "没有这样的待答复请求。可用 `zhiling sessions` 查看哪些会话在等待。",
                )
            )
        if asked.kind != "question" and not (answer := option_named(asked, answer)):
            options = ", ".join(asked.options)
            raise UsageError(tr(f"Answer with one of: {options}.", f"请用以下之一答复：{options}。"))
        log = self._started_by[0]._log if self._started_by else self._log
        answered = ev.Answered(asked.id, answer, note, log.state.pending)
        log.record(answered)
        self._future(asked.id).set_result(answered)
