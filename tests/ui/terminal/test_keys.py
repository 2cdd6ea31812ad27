import os
import re
import time

from tests.support.driver import wait_for
from tests.support.terminal import Terminal


def test_keys_in_one_burst_each_reach_what_the_one_before_opened(project, model, zhiling):
    model.script("answer")
    with Terminal(project) as terminal:
        terminal.write("\x10auto\r")
        terminal.sees("auto-apply")
        assert not model.requests
        terminal.write("first\r")
        terminal.sees("answer")
        terminal.write("\x0crold\r")
        terminal.sees("─ old ─")
        terminal.write("\x0edraft after new")
        terminal.sees("New session", "│ draft after new")
    assert [session["title"] for session in zhiling.json("sessions")] == ["old"]


def test_escape_with_text_right_behind_it_interrupts(project, model):
    model.script(["so far", model.gate()], "stopped")
    with Terminal(project) as terminal:
        terminal.write("go\r")
        terminal.sees("so far")
        terminal.write("\x1bstop\r")
        terminal.sees("Interrupted", "stopped")


def test_closing_the_terminal_costs_neither_the_turn_nor_the_draft(project, model, zhiling):
    gate = model.gate()
    model.script(["so far", gate, " and the rest"])
    with Terminal(project) as terminal:
        terminal.write("go\r")
        terminal.sees("so far")
        terminal.write(b"a dr\xd6aft")
        wait_for(lambda: list(zhiling.session.folder.glob("draft.txt")) and "a draft" in terminal.screen)
        wait_for(lambda: (zhiling.session.folder / "draft.txt").read_text() == "a draft")
        os.close(terminal.master)
        terminal.process.wait(30)
    gate.set()
    with Terminal(project, "--continue") as terminal:
        terminal.sees("so far and the rest", "a draft")


def test_every_spelling_of_shift_tab_cycles_once_and_mode_needs_none(project, model):
    with Terminal(project) as terminal:
        for keys, mode in (("\x1b[Z", "plan"), ("\x1b[9;2u", "research"), ("\x1b[27;2;9~", "debug")):
            terminal.write(f"{keys}{mode[0]}")
            terminal.sees(f"─ {mode} ")
        terminal.sees("│ prd ")
        terminal.write("\x03/mode plan\r")
        terminal.sees("─ plan ")


def test_newlines_come_through_however_the_terminal_sends_them(project, model):
    model.script("got it")
    with Terminal(project) as terminal:
        for keys, last in [
            ("a\n", "a"),
            ("b\x1b[13;2uc\x1b[27;2;13~d\x1b\r", "d"),
            ("\x1b[200~甲\r乙\r\x1b[201~", "乙"),
            ("丙\r丁\r", "丁"),
        ]:
            terminal.write(keys)
            terminal.sees(f"│ {last} ")
        assert not model.requests
        terminal.until(lambda: model.requests or time.sleep(0.2) or terminal.write("\r"))  # after the burst
        assert model.said() == "a\nb\nc\nd\n甲\n乙\n丙\n丁"


def test_chinese_input_methods_and_bytes_that_are_no_text(project, model):
    model.script(["streaming", model.gate()])
    with Terminal(project, LC_ALL="C") as terminal:
        assert not re.search(rb"\x1b\[[>=]\d+u", terminal.output)
        terminal.write("\x1b[32;;" + ":".join(str(ord(each)) for each in "计算能带结构并画图") + "u你")
        terminal.sees("│ 计算能带结构并画图你 ")
        terminal.write(b"\xd6\xd0\xce\xc4\x1b[MC\x90%\x1b[O\x1b[I\x1b[99999999999;2A\x1b]11;rgb:0/0/0\x07!")
        terminal.sees("│ 计算能带结构并画图你! ", "not UTF-8")
        terminal.write("\x1b[201~\u3000完\r")
        terminal.until(lambda: model.requests)
        assert model.said().endswith("你!\u3000完")
        terminal.write("\x1b[200~" + "row\r" * 30 + "\x1b[201~")
        terminal.sees("│ row")
        terminal.write("\x1b[200~" + "row\r" * 30 + "last\x1b[201~")
        terminal.sees("│ last")
        terminal.write("\x03")
        terminal.write("你好ab")
        terminal.sees("streaming", "│ 你好ab")
        terminal.until(lambda: (terminal.emulated.cursor.x, terminal.emulated.cursor.y) == (2 + 6, 28))


def test_the_real_cursor_stays_at_the_caret_when_the_prompt_moves(project, model):
    with Terminal(project) as terminal:
        terminal.write("x" * 80 + " " + "y" * 30 + "你好")
        terminal.sees("│ yyy", "你好")
        terminal.until(lambda: (terminal.emulated.cursor.x, terminal.emulated.cursor.y) == (2 + 34, 28))
        terminal.resize(140, 40)
        terminal.until(lambda: (terminal.emulated.cursor.x, terminal.emulated.cursor.y) == (2 + 115, 38))


def test_keys_typed_during_start_up_are_kept(project, model):
    terminal = Terminal(project)
    terminal.write("先看")
    terminal.until(lambda: not terminal.echoes)
    terminal.write("\x1b[Z bands")
    with terminal:
        terminal.sees("│ 先看 bands", "─ plan ")
