"""The model's side of the tour. A step yields a reply, gets its calls' results, and returns its last words.

What it says of tests, logs and files is read from those results or from the disk, never assumed.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Generator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import bundled
from zhiling_tui.debug.hooks import MARKER
from zhiling_tui.sessions.events import Call

SOURCE, TESTS = "pendulum.py", "test_decay.py"
_PYTHON = f"{Path(sys.executable).name} -B"
# Looked up before the demo changes PATH. After `make demo`, the command is only in the clone.
_INSTALLED = shutil.which("zhiling", path=Path(sys.executable).parent)
_ZHILING = shlex.quote(_INSTALLED) if _INSTALLED and not shutil.which("zhiling") else "zhiling"


class Reply(NamedTuple):
    """One scripted reply of the demo's model: its text and its tool calls."""

    text: str
    calls: Sequence[Call] = ()


Turn = Generator[Reply, list[str], str]


class TourStep(NamedTuple):
    """One step of the demo: the user's message, its mode, and the function that plays the model."""

    title: str
    mode: str
    message: str  # offered in the prompt
    play: Callable[[Path], Turn]
    fresh: bool = False  # it wants a session of its own


def tour() -> list[TourStep]:
    feature = tr(
        "pendulum.py measures gravity. Have it report how fast the swing dies away.",
        "pendulum.py 用单摆测重力加速度。请让它再算出摆幅衰减得有多快。",
    )
    fault = tr("Why is g 39 m/s²?", "g 怎么算成了 39？")
    return [
        TourStep(tr("plan", "计划"), "plan", feature, _plan),
        TourStep(tr("implement", "实施"), "agent", "", _implement),
        TourStep(tr("debug", "调试"), "debug", fault, _debug, fresh=True),
        TourStep(tr("chart", "绘图"), "agent", tr("Plot the swing.", "把摆动过程画出来。"), _chart),
        TourStep(tr("done", "完成"), "", "", _after),
    ]


def how_to_start() -> str:
    return tr(
        f"To start for real, run `{_ZHILING}` in your own project and choose a model.",
        f"正式使用时，在你自己的项目里运行 `{_ZHILING}`，再选一个模型即可。",
    )


@cache
def _edits() -> dict[str, dict[str, str]]:
    return dict(yaml.safe_load((bundled("demo") / "edits.yaml").read_text(encoding="utf-8")))


def holds(text: str, edit: str) -> bool:
    """Whether a file, or a part of it, has the first line that the edit adds."""
    old, new = _edits()[edit].get("old", ""), _edits()[edit]["new"]
    return next(line.strip() for line in new.splitlines() if line not in old) in text


def _call(name: str, /, **arguments: object) -> Call:
    return Call(f"demo_{os.urandom(4).hex()}", name, json.dumps(arguments, ensure_ascii=False))


def _missing(source: str, *edits: str) -> list[Call]:
    return [_call("edit_file", path=SOURCE, **_edits()[edit]) for edit in edits if not holds(source, edit)]


def _todo(id: str, status: str) -> Call:
    return _call("update_todo", id=id, status=status)


def _on_disk(project: Path) -> str:
    return (project / SOURCE).read_text("utf-8", "replace") if (project / SOURCE).is_file() else ""


def _plan(_: Path) -> Turn:
    hello = tr(
        "In this demo **I am a script, not a model**. Every tool, diff, test and log is real, in a scratch "
        "project that goes when you quit.",
        "演示中的**我只是一段脚本，不是模型**；但工具、差异、测试和日志都是真的。这是个临时项目，退出后即删除。",
    )
    yield Reply(hello, [_call("read_file", path=path) for path in (SOURCE, "test_pendulum.py", "swing.csv")])
    todos = {
        "fit": tr("Fit the decay time to the peaks", "由各次峰值拟合衰减时间"),
        "report": tr("Print it beside the period", "和周期一起输出"),
        "tests": tr("Test it on swings of known decay", "用衰减已知的数据写测试"),
        "check": tr("Run the tests", "运行测试"),
    }
    approach = tr(
        "The peaks shrink as $e^{-t/\\tau}$, so a line through their logarithms gives the decay time.",
        "峰值按 $e^{-t/\\tau}$ 减小，取对数后拟合一条直线，就能得到衰减时间。",
    )
    plan = _call(
        "write_plan",
        name=tr("Decay time", "衰减时间"),
        overview=tr("Report how fast the swing dies away.", "给出摆幅衰减的快慢。"),
        todos=[{"id": id, "content": content} for id, content in todos.items()],
        body=approach,
    )
    yield Reply(approach, [plan])
    return tr(
        "The plan has four todos, and no code has changed. Press `f5` to implement it.",
        "计划共四项待办，代码还没有动。按 `f5` 开始实施。",
    )


def _implement(_: Path) -> Turn:
    source, files = yield Reply("", [_call("read_file", path=SOURCE), _call("list_files")])
    edits = {
        "fit": _missing(source, "decay"),
        "report": _missing(source, "report", "rounding"),
        "tests": []
        if TESTS in files
        else [_call("write_file", path=TESTS, content=_edits()["tests"]["new"])],
    }
    for todo, calls in edits.items():
        results = yield Reply("", calls or [_todo(todo, "in_progress")])
        done = not calls or results[0].startswith(("Changed", "Created"))
        yield Reply("", [_todo(todo, "completed" if done else "cancelled")])
    warning = tr(
        "These edits wait for your review. One is bad on purpose: it rounds a measurement. Now the tests.",
        "这些修改都在等你审阅。其中有一处是故意写坏的：它把实测的摆长取整了。现在运行测试。",
    )
    run = _call("run_shell", command=f"{_PYTHON} -m unittest -v")
    output = (yield Reply(warning, [_todo("check", "in_progress"), run]))[1]
    ran = re.search(r"^Ran (\d+) tests? .*\s+(OK|FAILED)", output, re.MULTILINE)
    passed = bool(ran and ran[2] == "OK" and "test_decay" in output)
    yield Reply("", [_todo("check", "completed" if passed else "cancelled")])
    if not ran:
        return tr("The tests did not run, so nothing is checked.", "测试没有运行，所以这些修改未经验证。")
    if ran[2] != "OK":
        return tr(
            "**The tests failed.** A real model would mend that now.",
            "**测试未通过。**换成真正的模型，它会接着修。",
        )
    if not passed:
        return tr(
            "Only the old tests ran: the new ones are not on disk.", "只运行了原有的测试：新测试不在磁盘上。"
        )
    if "on the real machine" in output:
        return tr(
            f"**All {ran[1]} tests pass** on what you applied.",
            f"在你应用的代码上，**{ran[1]} 个测试全部通过**。",
        )
    return tr(
        f"**All {ran[1]} tests pass**, in a sandbox that sees the pending changes. They miss the bad edit, "
        "which is what review is for. Press `ctrl+r`.",
        f"**{ran[1]} 个测试全部通过**，沙箱让它们能看到尚未应用的更改。"
        "不过测试没发现那处坏改动，这就要靠审阅了。按 `ctrl+r`。",
    )


def _verdict_on_review(source: str) -> str:
    if holds(source, "rounding"):
        return tr(
            "You kept the rounded length, but that adds only 0.6%. ",
            "你保留了取整的摆长，不过它只会让 g 偏大 0.6%。",
        )
    if holds(source, "decay"):
        return tr(
            "The length is still the measured one, so that is not it. ", "摆长仍是实测值，所以问题不在那里。"
        )
    return tr(
        "The decay time is not applied; this fault is older. ", "衰减时间没有应用，不过这个故障与它无关。"
    )


def _debug(project: Path) -> Turn:
    text = _verdict_on_review(_on_disk(project)) + tr(
        "I won't guess: two hooks will log what really happens.",
        "我不靠猜：加两个钩子，看看运行时到底发生了什么。",
    )
    hypotheses = [
        tr("H1: the times are not in seconds", "H1: 时间的单位不是秒"),
        tr("H2: a period is counted at both of its crossings", "H2: 每个周期过零两次，两次都被算进去了"),
    ]
    steps = tr("Run the program, and watch the log.", "运行程序，观察日志。")
    edits, log = ["hook_clock", "hook_crossings"], ""
    while "answered: mark_as_fixed" not in log:
        (source,) = yield Reply(text, [_call("read_file", path=SOURCE)])
        wait = _call(
            "wait_for_debugger_log", steps=steps, hypotheses=hypotheses, command=f"{_PYTHON} {SOURCE}"
        )
        log = (yield Reply("", [*_missing(source, *edits), wait]))[-1]
        seen = re.findall(r"span=(\S+) period=(\S+) g=(\S+)", log)
        span, period, g = seen[-1] if seen else ("", "", "")
        fixed = bool(seen) and 9.7 < float(g) < 9.9
        if not (seen and "rising" in log):
            text = tr(
                "The log lacks the hooks' lines. Apply both, and run the program before you proceed.",
                "日志里缺少钩子的输出。请先应用两个钩子并运行程序，再选择“继续”。",
            )
        elif fixed:
            text = steps = tr(
                f"The log has g = {g}. Mark it as fixed.", f"日志显示 g = {g}，可以标记为已修复了。"
            )
        else:
            edits = ["hook_clock", "hook_crossings", "fix"]
            text = tr(
                f"- **H1 is rejected**: the readings span {span} s, as they should.\n"
                f"- **H2 is confirmed**: rising and falling both count, so {period} s is half a period.\n\n"
                "The fix is one line. The hooks stay for a round, to prove it.",
                f"- **H1 排除**：数据跨度 {span} 秒，单位没错。\n"
                f"- **H2 证实**：上行和下行过零都算了进去，{period} 秒只是半个周期。\n\n"
                "只需改一行。钩子再留一轮，用来验证。",
            )
            steps = tr(
                f"H2 holds: {period} s is half a period. Apply the fix, and run it again.",
                f"H2 已证实：{period} 秒只是半个周期。请应用修复，再运行一次。",
            )
    if fixed:
        return tr(
            f"Fixed: the log shows a period of {period} s and **g = {g} m/s²**.",
            f"修好了：日志显示周期 {period} 秒，**g = {g} m/s²**。",
        )
    return tr(
        "You closed the round, but its log does not show a right g.", "本轮已结束，但日志里没有出现正确的 g。"
    )


def _chart(project: Path) -> Turn:
    yield Reply("", [_call("search", pattern=MARKER, glob="*.py")])
    if MARKER in _on_disk(project):
        text = tr("Hooks are still on disk; `/clean` removes them. ", "磁盘上还有钩子，可用 `/clean` 移除。")
    else:
        text = tr("No hook is left on disk. ", "磁盘上已没有任何钩子。")
    text += tr("A sub-session draws the chart.", "绘图交给子会话。")
    (report,) = yield Reply(text, [_call("delegate_plot", task=tr("Plot swing.csv", "绘制 swing.csv"))])
    end = tr("That was the tour. ", "演示到此结束。") + how_to_start()
    return end if report == _drawn() else tr("The chart was not drawn. ", "图没有画成。") + end


def _drawn() -> str:
    return tr("Drew swing.png.", "已画好 swing.png。")


def draw(results: list[str]) -> Reply:
    """The sub-session's side."""
    if results:
        return Reply(_drawn() if results[-1].startswith("Drew") else results[-1])
    labels = {
        "title": tr("The swing dies away", "摆幅逐渐衰减"),
        "x_label": tr("time (s)", "时间（秒）"),
        "y_label": tr("angle (°)", "摆角（度）"),
    }
    return Reply("", [_call("plot_data", data="swing.csv", path="swing.png", **labels)])


def _after(_: Path) -> Turn:
    yield from ()
    return how_to_start()
