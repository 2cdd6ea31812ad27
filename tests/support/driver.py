"""Using Zhiling as a user does: the command in a process, and keys in the app."""

import asyncio
import json
import os
import subprocess
import sys
import time

from tests.support.model import call
from zhiling_tui.changes.wording import describe
from zhiling_tui.sessions.store import latest_session

PATIENCE_S = int(os.environ.get("PATIENCE_S", "30"))


def _pause(deadline):
    """Longer as the wait goes on: looking at a screen costs CPU that the awaited process needs."""
    return min(0.1, 0.01 + (time.monotonic() + PATIENCE_S - deadline) / 3)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(_pause(deadline))
    return value


async def until(condition, describe=lambda: "it never happened"):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, describe()
        await asyncio.sleep(_pause(deadline))
    return value


class Command:
    def __init__(self, project):
        self.project = project

    def start(self, *arguments, stdin=subprocess.DEVNULL):
        command = [sys.executable, "-P", "-m", "zhiling_tui", *arguments]
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.project, text=True, **pipes)

    def __call__(self, *arguments, status=0, input=""):
        process = self.start(*arguments, stdin=subprocess.PIPE)
        out, err = process.communicate(input, timeout=60)
        assert "Traceback" not in err and "Unexpected error" not in err, err
        assert process.returncode == status, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    @property
    def session(self):
        return latest_session(self.project)


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def typed(self):
        return self.app.workspace.composer.prompt.text

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.app.keys.join()

    async def type(self, text):
        from textual.events import Key

        for character in text:
            self.app.post_message(Key(character if character != " " else "space", character))
        await self.pilot.pause()
        await self.app.keys.join()

    async def send(self, text):
        await self.type(text)
        await self.press("enter")

    async def sees(self, *texts):
        await until(
            lambda: all(map(self.screen.__contains__, texts)), lambda: f"{texts} not in\n{self.screen}"
        )

    async def misses(self, text):
        await until(lambda: text not in self.screen, lambda: f"{text} still in\n{self.screen}")

    async def choose(self, *keys):
        """Answer the request above the prompt, once it takes keys."""
        from zhiling_tui.ui.prompt.request import SETTLE_S

        await until(lambda: self.app.workspace.composer.request.settled_id, lambda: self.screen)
        await asyncio.sleep(SETTLE_S)
        await self.press(*keys, "enter")

    async def idle(self):
        await until(lambda: self.app.workspace.session.state.last_turn, lambda: self.screen)


class Engine:
    def __init__(self, agent, model):
        self.agent, self.model, self.state = agent, model, agent.state

    async def settle(self):
        await until(lambda: self.state.turn_started is None or self.state.only_waiting)

    async def turn(self, *steps, text="go", mode="agent"):
        self.model.script(*steps)
        await self.agent.send(
            text, mode, allowed=self.agent.permissions.turn
        )  # a test sets them once for all turns
        await self.settle()

    async def answer(self, answer, note=""):
        self.agent.requests.answer("", answer, note)
        await self.settle()

    async def results(self, *calls, mode="agent"):
        """What the model gets back for one reply with these calls."""
        await self.turn(list(calls), "ok", mode=mode)
        assert self.state.last_turn and self.state.last_turn.outcome == "done", self.state
        return self.model.results()[-len(calls) :]

    async def shell(self, command, mode="agent", **options):
        return (await self.results(call("run_shell", command=command, **options), mode=mode))[0]

    async def apply(self, *paths):
        return describe(await self.agent.review.apply(list(paths) or None, None, False))

    def events(self, kind):
        return [event for event in self.agent.log.events if isinstance(event, kind)]

    @property
    def pending(self):
        changes = self.agent.review.changes
        return {
            change.path: change.proposed and changes.content(change.proposed) for change in changes.changes()
        }
