"""The main screens as plain text, in both languages. `make snapshots` renews the files in snapshots/.

The program runs on a real terminal, since it words its keys in one language as it starts.
"""

import difflib
import os
import time
from pathlib import Path

import pytest

from tests.support.model import call
from tests.support.terminal import Terminal
from zhiling_tui.ui.prompt.request import SETTLE_S

SNAPSHOTS = Path(__file__).parent / "snapshots"
RENEW = bool(os.environ.get("RENEW_SNAPSHOTS"))
QUIET_S = 3  # a screen is renewed once it has not changed for this long: the session list lags by half of it
ESCAPE, CTRL_P, CTRL_R, F1, F4 = "\x1b", "\x10", "\x12", "\x1bOP", "\x1bOS"

STATS = '''"""Averages."""


def mean(values):
    total = sum(values)
    return total // len(values)
'''
BOARD = """# Task board

## To do

- Add a median <!-- id: c0001 -->
  Mind lists of even length.
- 补充文档 <!-- id: c0002 -->

## In progress

## Done

- Add a mean <!-- id: c0003 -->
"""
PLAN = """---
name: Mend the mean
overview: The mean of 1 and 2 should be 1.5.
todos:
- {id: find, content: Find the fault, status: completed}
- {id: fix, content: Divide exactly, status: in_progress}
- {id: test, content: 补充测试, status: pending}
---

## Why

`//` rounds down.
"""
ANSWER = """The division **rounded down**. 现已修复。

| Values | Before | After |
|---|--:|--:|
| 1, 2 | 1 | 1.5 |

```python
assert mean([1, 2]) == 1.5
```
"""


def text_of(terminal):
    return "".join(f"{row.rstrip()}\n" for row in terminal.screen.split("\n"))


def settled_text(terminal):
    text, since = text_of(terminal), time.monotonic()
    while time.monotonic() - since < QUIET_S:
        time.sleep(0.1)
        if (now := text_of(terminal)) != text:
            text, since = now, time.monotonic()
    return text


def expect(terminal, name):
    """Wait until the screen is exactly the snapshot."""
    path = SNAPSHOTS / f"{name}.txt"
    if RENEW:
        path.write_text(settled_text(terminal), "utf-8")
    expected = path.read_text("utf-8")
    try:
        terminal.until(lambda: text_of(terminal) == expected)
    except AssertionError:
        rows = difflib.unified_diff(
            expected.splitlines(True), text_of(terminal).splitlines(True), path.name, "the screen"
        )
        pytest.fail(f"{''.join(rows)}\nIf the change is meant, run `make snapshots`.", pytrace=False)


def choose_first_option(terminal, taken):
    """A request ignores keys for a moment after it appears, so `enter` is pressed until it is taken."""

    def press_enter():
        terminal.write("\r")
        time.sleep(SETTLE_S * 1.5)
        return taken()

    terminal.until(press_enter)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_main_screens(project, model, settings, language):
    settings("agentTaskBoardModeEnabled: true")
    (project / "stats.py").write_text(STATS)
    (project / ".zhiling" / "plans").mkdir(parents=True)
    (project / ".zhiling" / "board.md").write_text(BOARD, "utf-8")
    model.script(
        [call("read_file", path="stats.py")],
        ["I found the fault.", call("ask_user", question="Keep whole numbers?", options=["No", "Yes"])],
        [
            call("edit_file", path="stats.py", old="//", new="/"),
            call("write_file", path="test_stats.py", content="assert mean([1, 2]) == 1.5\n"),
        ],
        ANSWER,
    )
    # The prompt's border says whether there is a sandbox, so no host may have one.
    with Terminal(project, size=(120, 30), ZHILING_LANG=language, ZHILING_SANDBOX="off") as terminal:
        expect(terminal, f"welcome.{language}")

        (project / ".zhiling" / "plans" / "mean.plan.md").write_text(PLAN, "utf-8")
        terminal.write("fix the mean\r")
        terminal.sees("Keep whole numbers?")
        expect(terminal, f"question.{language}")

        choose_first_option(terminal, taken=lambda: len(model.requests) > 2)
        terminal.sees("现已修复")
        expect(terminal, f"chat.{language}")

        screens = {"review": CTRL_R, "board": F4, "palette": CTRL_P, "help": F1}
        for name, keys in screens.items():
            terminal.write(keys)
            expect(terminal, f"{name}.{language}")
            terminal.write(ESCAPE)
            expect(terminal, f"chat.{language}")

        # Last, since the completions for `/` may scroll the chat. A new width lays it out afresh.
        terminal.write("/plan\r")
        expect(terminal, f"plan.{language}")
        terminal.write(ESCAPE)
        terminal.sees("现已修复")
        terminal.resize(80, 24)
        expect(terminal, f"narrow.{language}")
