"""The `tasks` benchmark passes a task only when it was done."""

import sys
from pathlib import Path

import pytest

from benchmarks.figures import Stalled
from benchmarks.task_list import TASKS
from benchmarks.tasks import MOST_STEPS, attempt, make_project, passes
from tests.support.model import call

pytestmark = pytest.mark.needs("git")
PROGRAM = str(Path(sys.executable).with_name("zhiling"))
BY_NAME = {task.name: task for task in TASKS}
# Files to write or, with None, to remove; or else the answer.
SOLUTIONS = {
    "new-script": {"squares.py": "for n in range(1, 6): print(n * n)"},
    "name-error": {"greet.py": "print('Hello, world')"},
    "failing-test": {"stats.py": "from statistics import mean"},
    "json-setting": {"config.json": '{"host": "localhost", "port": 9090, "workers": 4}'},
    "rename": {
        "shop.py": "def total_price(price, count): return price * count",
        "main.py": "import shop; print(shop.total_price(3, 4))",
    },
    "find-value": "It is 17.",
    "add-function": {"units.py": "to_kelvin = lambda c: c + 273.15\nto_fahrenheit = lambda c: c * 1.8 + 32"},
    "off-by-one": {"count.py": "print(*range(1, 11), sep='\\n')"},
    "yaml-setting": {"train.yaml": "# 训练参数\r\nepochs: 20\r\nlr: 0.0005\r\nbatch_size: 64\r\n"},
    "csv-script": {"total.py": "print(sum(int(row[2:]) for row in list(open('scores.csv'))[1:]))"},
    "move-file": {"实验记录.md": None, "notes/实验记录.md": "第一次：失败\n第二次：成功\n"},
    "run-and-tell": "输出是 60355。",
}


@pytest.mark.parametrize("name", BY_NAME)
def test_a_claim_fails_and_the_work_passes(project, name):
    task, solution = BY_NAME[name], SOLUTIONS[name]
    make_project(project, task)
    assert not passes(task, project, "I have done it.")
    for path, text in solution.items() if isinstance(solution, dict) else ():
        (project / path).write_bytes(text.encode()) if text else (project / path).unlink()
    assert passes(task, project, solution if isinstance(solution, str) else "")


def test_an_attempt_goes_on_past_a_request_and_counts_steps_and_tokens(project, home, model):
    task = BY_NAME["new-script"]
    make_project(project, task)
    model.script(
        call("run_shell", command="touch unreviewed", outside=True),
        call("write_file", path="squares.py", content=SOLUTIONS[task.name]["squares.py"]),
        "Written.",
    )
    result = attempt(task, PROGRAM, project, home / "state")
    assert (result.steps, result.answer) == (3, "Written.")
    assert result.tokens == {"input": 2700, "output": 180}
    assert passes(task, project, result.answer) and not (project / "unreviewed").exists()


def test_a_model_that_never_ends_is_stopped(project, home, model):
    model.script(*(call("read_file", path=f"{n}.txt") for n in range(MOST_STEPS)), model.gate())
    assert attempt(TASKS[0], PROGRAM, project, home / "state").steps == MOST_STEPS


def test_an_endpoint_that_refuses_is_no_score(project, home, model):
    with pytest.raises(Stalled, match="the script has ended"):
        attempt(TASKS[0], PROGRAM, project, home / "state")
