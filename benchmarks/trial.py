"""One turn in a project of its own, and what must hold afterwards, whatever befell it."""

import asyncio
import contextlib
import json
import os
import re
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import processes
from benchmarks.figures import Broken
from benchmarks.programs import Program, set_up
from tests.support.model import ScriptedModel, call
from zhiling_tui.api import request_once
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.paths import state_home
from zhiling_tui.board.store import read_cards
from zhiling_tui.changes.store import Changeset
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles, latest_session
from zhiling_tui.settings.save import save_setting
from zhiling_tui.shell.prefixes import set_allowed
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.connection import Connection

FILES, EDITS = 150, 12
OLD = {f"part{n % 5}/{n}.txt": f"old {n}\n" * 50 for n in range(FILES)} | {"notes.txt": "END\n"}
PROMPT, LAST_WORD = "work", "FINISHED"
Tree = dict[str, str]


def require(holds: object, what: str) -> None:
    if not holds:
        raise Broken(what)


def require_calm(output: str) -> None:
    require("Traceback" not in output and "Unexpected error" not in output, f"it showed:\n{output}")
    log = state_home() / "errors.log"
    require(not log.exists(), log.exists() and f"an unexpected error:\n{log.read_text()}")


class _Pause(threading.Event):
    def wait(self, timeout: float | None = None) -> bool:
        return super().wait(0.01)


def _reply(request: dict[str, Any]) -> object:
    """Each call leaves a trace that would be doubled if it ran twice."""
    words = [part for _ in range(15) for part in ("word ", _Pause())]
    edits = [call("edit_file", path="notes.txt", old="END", new=f"edit {n}\nEND") for n in range(EDITS)]
    replies = [
        # First, since it would stop to ask if changes were pending.
        call("run_shell", command="mktemp ../ran.XXXXXX", outside=True),
        [*words, *edits, call("update_board", action="add", title="A card")],
        call("run_shell", command="sed -i s/old/new/ part*/*; mkdir made; echo ran >> made/runs; sleep 0.1"),
        [*words, LAST_WORD],
    ]
    messages = request["messages"]
    if any("again" in message["content"].split() for message in messages if message["role"] == "user"):
        return "STILL-HERE"
    return replies[sum(message["role"] == "assistant" for message in messages)]


class Trial:
    def __init__(self, program: Program, model: ScriptedModel) -> None:
        self.program, self.project, self.model = program, program.project, model
        for path, text in OLD.items():
            (self.project / path).parent.mkdir(exist_ok=True)
            (self.project / path).write_text(text)
        save_setting(["agentTaskBoardModeEnabled"], True)
        set_allowed(self.project, "mktemp", True)
        self.old = self.on_disk()

    @property
    def session(self) -> SessionFiles | None:
        return latest_session(self.project)

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([*self.program.command, *arguments], cwd=self.project, text=True, **pipes)

    def finish(self, client: subprocess.Popen[str]) -> str:
        require_calm(output := client.communicate(timeout=120)[0])
        return output

    def run(self, *arguments: str) -> str:
        output = self.finish(client := self.start(*arguments))
        require(client.returncode == 0, f"`{arguments[0]}` failed: {output}")
        return output

    def on_disk(self) -> Tree:
        """With hidden files, so that a stray one shows. The board is written without review."""
        files = {str(path.relative_to(self.project)): path for path in self.project.rglob("*")}
        return {
            name: path.read_text()
            for name, path in files.items()
            if path.is_file() and not name.startswith((".git/", ".zhiling/board.md"))
        }

    def pending(self, session: SessionFiles) -> Tree:
        changes = Changeset(self.project, session.changes)
        return {change.path: changes.content(change.proposed).decode() for change in changes.changes()}

    def require_on_disk(self, *trees: Tree, when: str) -> None:
        found = self.on_disk()
        odd = min((sorted({name for name, _ in found.items() ^ tree.items()}) for tree in trees), key=len)
        require(not odd, f"{when}, {len(odd)} files are not as they should be: {odd[:5]}")

    def open_another_session(self) -> None:
        asyncio.run(request_once(SessionFiles.new(self.project), do.Reload()))

    def check(self, shown: str = "", new: Tree | None = None) -> None:
        """`shown` is what `run --json` printed. `new` is the project after the apply, if one was begun."""
        if session := self.session:
            try:
                asyncio.run(asyncio.wait_for(self._go_on(session, shown, new), 120))
            except (UserError, TimeoutError) as error:
                raise Broken(f"the session cannot go on: {error!r}") from None
        else:
            require(not self.model.requests and "user_message" not in shown, "the session is gone")
        self.require_on_disk(self.old, when="at the end")
        require_calm(shown)

    async def _go_on(self, session: SessionFiles, shown: str, new: Tree | None) -> None:
        state = session.fold([])
        connection = await Connection.open(session, 0, state.apply)
        for command in (do.Reload(), do.Send("again", cancel_request=True)):
            await connection.request(command)
            while state.status == "running":
                await asyncio.sleep(0.02)
        require(state.last_turn == ev.TurnEnded("done"), f"the next turn ended as {state.last_turn}")
        pending = self.pending(session)
        require(state.pending == len(pending), f"{len(pending)} files are pending, but {state.pending} shown")
        self.require_on_disk(self.old if pending or not new else new, when="on opening")
        view = self.on_disk() | pending
        require(new in (None, view), "what was not applied is no longer pending")
        self._check_log(session, shown, view)
        if view != self.old:
            await connection.request(do.Apply())
            self.require_on_disk(view, when="after the apply")
            await connection.request(do.Undo())
        connection.close()

    def _check_log(self, session: SessionFiles, shown: str, view: Tree) -> None:
        events = session.read().events
        stored = json.loads(msgspec.json.encode(events))
        for line in shown.splitlines():
            if re.fullmatch('{"type": "(user_message|replied|tool_finished|turn_ended)".*}', line):
                require(json.loads(line) in stored, f"shown, but not in the log: {line}")
        calls = [each for event in events if isinstance(event, ev.Replied) for each in event.calls]
        results = [event for event in events if isinstance(event, ev.ToolFinished)]
        require(
            Counter(each.id for each in calls) == Counter(r.call for r in results),
            "a call lacks its one result",
        )
        traces = [
            len(list(self.project.parent.glob("ran.*"))),
            *(view["notes.txt"].count(f"edit {n}\n") for n in range(EDITS)),
            len(read_cards(self.project)),
            view.get("made/runs", "").count("ran"),
        ]
        succeeded = {result.call for result in results if result.ok}
        for each, count in zip(calls, traces, strict=False):
            require(count == 1 if each.id in succeeded else count <= 1, f"{each.arguments} ran {count} times")


@contextlib.contextmanager
def trial(small: str = "") -> Iterator[Trial]:
    """`small` puts the `home` or the `project` on a small disk."""
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(contextlib.closing(ScriptedModel()))
        model.script(*[_reply] * 100)
        program = stack.enter_context(set_up(model.url))
        if small:
            stack.enter_context(processes.small_disk(program.project.with_name(small)))
        os.environ.clear()
        os.environ.update(program.env)
        stack.callback(_clear_up, program.project)
        yield Trial(program, model)


def _clear_up(project: Path) -> None:
    """The sandbox's layers may lie outside the trial's folder."""
    processes.end_all()
    if session := latest_session(project):
        session.delete()


def wait_for(look: Any, what: str) -> Any:
    deadline = time.monotonic() + 60
    while not (found := look()):
        require(time.monotonic() < deadline, f"{what} never came")
        time.sleep(0.001)
    return found
