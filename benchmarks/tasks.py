"""Small real tasks for the model that you have set up, each judged by running the result."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import processes
from benchmarks.figures import Figures, Stalled
from benchmarks.task_list import TASKS, Task

MOST_STEPS = 8
_WAITING, _WRONG_SETTINGS = 3, 2  # exit statuses


@dataclass
class Attempt:
    """What the events of one task add up to."""

    steps: int = 0
    tokens: Counter = field(default_factory=Counter)
    answer: str = ""
    streamed: str = ""
    options: list[str] = field(default_factory=list)  # of the request that waits
    error: str = ""

    def take(self, event: dict) -> None:
        match event["type"]:
            case "text":
                self.streamed += event["text"]
            case "replied":
                self.steps += 1
                self.answer, self.streamed = self.streamed, ""
                usage = event.get("usage") or {}
                self.tokens.update({kind: usage.get(kind, 0) for kind in ("input", "output")})
            case "asked":
                self.options = event.get("options", [])
            case "turn_ended":
                self.error = event.get("error", "")


def make_project(project: Path, task: Task) -> None:
    for name, text in task.files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(text.encode())
    git = ["git", "-c", "user.name=Zhiling", "-c", "user.email=tasks@example.invalid"]
    for command in ("init -q -b main", "add -A", "commit -q --no-verify --no-gpg-sign -m Start"):
        subprocess.run([*git, *command.split()], cwd=project, check=True)


def attempt(task: Task, program: str, project: Path, state: Path) -> Attempt:
    """Nobody is there: each request is denied, and each question is handed back."""
    result, arguments = Attempt(), ["run", task.prompt]
    while True:
        with subprocess.Popen(
            [program, *arguments, "--apply", "--json"],
            cwd=project,
            env={**os.environ, "XDG_STATE_HOME": str(state)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        ) as process:
            for line in process.stdout:
                event = json.loads(line)
                result.take(event)
                if event["type"] == "replied" and event.get("calls") and result.steps >= MOST_STEPS:
                    process.send_signal(signal.SIGINT)
                    process.communicate()
                    return result
        if process.returncode == _WRONG_SETTINGS or (process.returncode and not result.steps):
            raise Stalled(f"the model did not answer. {result.error} Try `zhiling doctor`.")
        if process.returncode != _WAITING:
            return result
        arguments = ["reply", "deny" if "deny" in result.options else "Decide for yourself."]


def passes(task: Task, project: Path, answer: str) -> bool:
    try:
        judged = subprocess.run(
            [sys.executable, "-B", "-c", task.judge],
            cwd=project,
            input=answer.encode(),
            capture_output=True,
            timeout=60,
        )
    except subprocess.TimeoutExpired:
        return False
    return judged.returncode == 0


def measure(options: Namespace) -> Figures:
    totals: Counter = Counter()
    with tempfile.TemporaryDirectory() as folder:
        # One path for every task, so that the provider's cache of the instructions still hits.
        project = Path(folder, "project")
        for task in TASKS:
            make_project(project, task)
            result = attempt(task, options.program, project, Path(folder, f"state-{task.name}"))
            processes.end_all()
            row = {
                "Passed": int(passes(task, project, result.answer)),
                "Steps": result.steps,
                "Tokens in": result.tokens["input"],
                "Tokens out": result.tokens["output"],
            }
            print(f"{task.name}: {row} {result.answer[:200]!r}", file=sys.stderr, flush=True)
            totals.update(row)
            yield from ((task.name, column, value) for column, value in row.items())
            shutil.rmtree(project)
    yield from ((f"All {len(TASKS)}", column, value) for column, value in totals.items())
