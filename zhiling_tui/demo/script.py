"""Which step of the tour a request belongs to. A step that was broken off starts again."""

import threading
from pathlib import Path
from typing import Any

from zhiling_tui.base.language import tr
from zhiling_tui.demo.steps import Reply, TourStep, Turn, draw, holds, tour
from zhiling_tui.modes.mode import MAIN_IDS, SUB_SESSION_IDS, builtin

_NOT_RUN = ("Not run:", "Stopped midway")


class Script:
    """Plays the model in the demo, answering each request from the current step of the tour."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self.steps = tour()
        self.at = 0
        self.begun = self.fix_proposed = False
        self._turn: Turn | None = None
        self._last = Reply("")
        self._lock = threading.Lock()

    @property
    def step(self) -> TourStep:
        return self.steps[self.at]

    @property
    def message(self) -> str:
        """What the user may send next."""
        return tr("Go on.", "继续。") if self.begun else self.step.message

    def answer(self, messages: list[dict[str, Any]]) -> Reply:
        modes = (*MAIN_IDS, *SUB_SESSION_IDS)
        mode = next((id for id in modes if builtin(id).instructions[:40] in messages[0]["content"]), "")
        results = {each["tool_call_id"]: each["content"] for each in messages if each["role"] == "tool"}
        if not mode:  # a title or a summary
            return Reply(tr("The pendulum", "单摆实验"))
        if mode == "plot":
            return draw(list(results.values()))
        with self._lock:
            ours = [results.get(call.id, _NOT_RUN[0]) for call in self._last.calls]
            said = str(messages[-1]["content"]) if messages[-1]["role"] == "user" else ""
            self._last = self._next(mode, said, ours)
            self.fix_proposed |= any(holds(call.arguments, "fix") for call in self._last.calls)
            return self._last

    def _next(self, mode: str, said: str, results: list[str]) -> Reply:
        goes_on = results and not any(result.startswith(_NOT_RUN) for result in results)
        expected = (self.message or "<plan ") in said or not said or (goes_on and said.endswith("]"))
        aside = tr(
            "*A script cannot read what you type; a real model would.*\n\n",
            "*脚本读不懂你输入的内容，换成真正的模型就可以了。*\n\n",
        )
        aside, self.begun = "" if expected else aside, True
        if self.step.mode not in ("", mode):
            self._turn, name = None, builtin(self.step.mode).name.lower()
            return Reply(aside + tr(f"The next step needs {name} mode.", f"下一步要用{name}模式。"))
        try:
            if self._turn and goes_on:
                reply = self._turn.send(results)
            else:
                self._turn = self.step.play(self.project)
                reply = next(self._turn)
        except StopIteration as end:
            reply = Reply(end.value)
            self.at, self._turn, self.begun = min(self.at + 1, len(self.steps) - 1), None, False
        return reply._replace(text=aside + reply.text)
