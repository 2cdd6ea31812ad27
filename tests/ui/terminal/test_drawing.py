import base64
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.support.model import call
from tests.support.terminal import ZHILING, Terminal

CHINESE = "使用 PyTorch 训练模型的时候需要注意显存占用，否则会报错。"
HOSTILE = "x[i] = a[b] [/data/x] \x1b[2J"


def lines(first, last):
    return [f"- line {number}\n" for number in range(first, last)]


def test_a_stream_never_clears_the_screen_nor_moves_what_is_being_read(project, model):
    gate = model.gate()
    model.script([*lines(0, 60), gate, *lines(60, 260)])
    with Terminal(project, size=(80, 24)) as terminal:
        start = len(terminal.output)
        terminal.write("go\r")
        terminal.sees("line 59")
        terminal.write("\x1b[5~")
        terminal.sees("more below")
        top = terminal.screen.splitlines()[1]
        gate.set()
        terminal.sees("scripted ·")
        assert terminal.screen.splitlines()[1] == top
        assert b"\x1b[2J" not in terminal.output[start:] and len(terminal.output) - start < 20_000
        start = len(terminal.output)
        terminal.write("\x1b[O\x1b[I§")
        terminal.sees("│ §")
        assert len(terminal.output) - start < 200


def test_a_full_link_skips_frames_but_echoes_keys(project, model, zhiling):
    gates = {letter: model.gate() for letter in "abcdefghijkl"}
    pages = ([f"\n\n{f'{letter * 9} ' * 300}", gate] for letter, gate in gates.items())
    model.script([*(part for page in pages for part in page), "\n\nthe end"])
    with Terminal(project) as terminal:
        terminal.write("go\r")
        terminal.sees("aaaaaaaaa")
        terminal.unanswered = 0
        for count, gate in enumerate(gates.values(), 1):
            gate.set()
            terminal.write("§")
            terminal.sees(f"│ {'§' * count}")
            time.sleep(0.1)
        terminal.until(lambda: b"turn_ended" in zhiling.session.log.read_bytes())
        terminal.write("!")
        terminal.sees("§! ")
        assert "the end" not in terminal.screen
        owed, terminal.unanswered = terminal.unanswered, None
        terminal.write("\x1b[0n" * owed)
        terminal.sees("the end")


def test_chinese_wraps_between_characters_in_the_chat_and_the_prompt(project, model):
    model.script(f"**注意：**这是\n\n{CHINESE}")
    with Terminal(project, size=(34, 24), ready="╰─") as terminal:
        terminal.write(CHINESE)
        terminal.sees("│ 使用 PyTorch 训练模型的时候需")
        terminal.write("\x03go\r")
        terminal.sees("│ 使用 PyTorch 训练模型的时候需", "│ 注意：这是")
        assert not re.search("│ *，", terminal.screen)
        row = terminal.emulated.buffer[
            next(y for y, r in enumerate(terminal.screen.split("\n")) if "这是" in r)
        ]
        assert row[2].bold and not row[8].bold
        terminal.resize(120, 30)
        terminal.sees(CHINESE, "─" * 100)


def test_foreign_text_stays_text_in_chat_diff_title_and_notice(project, model):
    model.script(call("write_file", path="a.txt", content=HOSTILE), f"`{HOSTILE}`")
    with Terminal(project, size=(120, 30)) as terminal:
        start = len(terminal.output)
        terminal.write("go\r")
        terminal.sees("x[i] = a[b] [/data/x] ", "1 to review")
        terminal.write("/rename [/data/x] x[i]\r")
        terminal.sees("─ [/data/x] x[i] ─")
        terminal.write("/mode [/b]x[i]\r")
        terminal.sees("[/b]x[i]", "agent, plan")
        terminal.write("\x12")
        terminal.sees("esc back", "x[i] = a[b] [/data/x] ")
        assert b"\x1b[2J" not in terminal.output[start:]


def test_copying_claims_nothing_and_offers_other_ways(project, model, home):
    model.script("中文")
    with Terminal(project, size=(140, 30)) as terminal:
        terminal.write("go\r")
        terminal.sees("│ 中文")
        terminal.write("/copy\r")
        terminal.sees("If it cannot be pasted", "/save", "/mouse")
        assert b"\x1b]52;c;" + base64.b64encode("中文".encode()) + b"\a" in terminal.output
        terminal.write("/save\r")
        terminal.sees("Saved")
        assert (home / "state/zhiling/copied.txt").read_text() == "中文"
        terminal.write("/mouse\r")
        terminal.until(lambda: b"\x1b[?1000l" in terminal.output)


@pytest.mark.parametrize("environment", [{"TERM": "linux", "COLORTERM": ""}, {"NO_COLOR": "1"}])
def test_few_colours_or_none(project, model, environment):
    model.script(call("write_file", path="a.py", content="import os\n"), "```python\nimport re\n```")
    with Terminal(project, size=(80, 24), **environment) as terminal:
        terminal.write("go\r")
        terminal.sees("import re")
        terminal.write("\x12")
        terminal.sees("+ import os")
    codes = {
        int(code) for found in re.findall(rb"\x1b\[([\d;]+)m", terminal.output) for code in found.split(b";")
    }
    assert not codes & {38, 48} and (max(codes) < 10) == ("NO_COLOR" in environment)


def restored(terminal):
    output = terminal.output
    modes = (b"1049", b"1000")
    return all(output.rfind(b"[?%bl" % mode) > output.rfind(b"[?%bh" % mode) for mode in modes)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_terminal_is_restored_after_a_signal(project, model, ending):
    # Without a shell above it, its end would hang the terminal up.
    script = f"{shlex.join(ZHILING)} </dev/tty & echo $! >../pid; wait; echo ended; read line"
    with Terminal(project, command=["sh", "-c", script]) as terminal:
        os.kill(int((project / "../pid").read_text()), ending)
        terminal.until(lambda: restored(terminal) and b"ended" in terminal.output)
        assert terminal.echoes or ending == signal.SIGKILL


def test_ctrl_z_goes_to_the_shell_and_fg_comes_back(project, model):
    with Terminal(project, command=["bash", "--norc", "-i"], ready="ready$", PS1="ready$ ") as terminal:
        terminal.write(f"{shlex.join(ZHILING)}\r")
        terminal.sees("f1 help")
        terminal.write("draft\x1a")
        terminal.until(lambda: restored(terminal) and b"Stopped" in terminal.output)
        terminal.write("clear; fg\r")
        terminal.until(lambda: not restored(terminal))
        terminal.write(" two")
        terminal.sees("│ draft two", "f1 help")
        terminal.write("\x11")
        terminal.until(lambda: restored(terminal))
        terminal.write("echo $?:$(stty -a | grep -c ' echo ')\r")
        terminal.sees("0:1")


@pytest.mark.parametrize("name", ["tmux", "screen"])
def test_inside_a_multiplexer(project, model, home, name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    model.script("**好的**")
    start = {"tmux": ["-u", "-f/dev/null", "-S", str(home / "s"), "new"], "screen": ["-U", "-c", "/dev/null"]}
    command = [name, *start[name], *ZHILING]
    with Terminal(project, size=(80, 24), command=command, SCREENDIR=str(home / "d"), TMUX="") as terminal:
        terminal.write("\x1b[Z你好\r")
        terminal.sees("› 你好", "│ 好的", "─ plan ", "scripted ·")
        terminal.write("\x11")
        terminal.until(lambda: terminal.process.poll() is not None)


def test_start_up_imports_nothing_heavy():
    heavy = "httpx", "watchfiles", "pygments", "markdown_it", "PIL"
    script = f"import sys, zhiling_tui.ui.app; print(*sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_a_dialog_leaves_the_terminals_own_background_around_it(project, model):
    with Terminal(project, size=(120, 30)) as terminal:
        terminal.write("/mode\r")
        terminal.sees("esc cancel")
        assert {cell.bg for cell in terminal.emulated.buffer[2].values()} == {"default"}
