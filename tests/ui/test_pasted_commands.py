"""Only a typed `!` starts a command."""

import json
import shlex
import sys

import pytest
from textual.events import Paste

from tests.support.driver import until
from zhiling_tui.base.paths import private_folder, project_state
from zhiling_tui.ui.prompt.memory import PromptText, read_history
from zhiling_tui.ui.terminal.input import Input

TEX = "! Undefined control sequence.\nl.7 \\foo\necho > fig.pdf"
MESSAGE, COMMAND = "A message. To run it", "Shell command"


async def paste(user, text):
    user.app.post_message(Paste(text))
    await user.pilot.pause()
    await user.app.keys.join()


async def test_a_pasted_error_is_a_message_also_when_recalled(workspace, model, project):
    (project / "fig.pdf").write_text("figure")
    model.script("First answer.", "Second answer.", "Third answer.")
    async with workspace() as user:
        await paste(user, TEX)
        await user.sees(MESSAGE)
        await user.press("enter")
        await user.sees("First answer.")
        await user.press("up", "enter")
        await user.sees("Second answer.")
    async with workspace() as user:
        await until(lambda: user.app.workspace.composer.prompt.earlier)
        await user.press("up", "enter")
        await user.sees("Third answer.")
    assert (project / "fig.pdf").read_text() == "figure"


@pytest.mark.parametrize("mark", ["!", "！"])
async def test_a_command_may_be_pasted_after_a_typed_mark_and_recalled(workspace, model, project, mark):
    ran = project / "ran"
    async with workspace() as user:
        await user.type(mark)
        await paste(user, "true\ntouch ran")
        await user.sees(COMMAND)
        await user.press("enter")
        await until(ran.exists)
    ran.unlink()
    async with workspace() as user:
        await until(lambda: user.app.workspace.composer.prompt.earlier)
        await user.press("up", "enter")
        await until(ran.exists)


async def test_no_editing_turns_a_paste_into_a_command_but_typing_the_mark(workspace, model):
    async with workspace() as user:
        prompt = user.app.workspace.composer.prompt
        await user.type("!")
        await user.press("backspace")
        await paste(user, "x!ls")
        await user.press("home", "delete")
        assert prompt.text == "!ls" and not prompt.holds_command
        await user.press("shift+end", "!", "ctrl+underscore")
        assert prompt.text == "!ls" and not prompt.holds_command
        await user.press("home", "!")
        assert prompt.text == "!ls" and prompt.holds_command
        await user.press("home")
        await paste(user, "! pasted")
        await user.sees(MESSAGE)


async def test_a_restored_draft_is_a_message(workspace, model, project):
    (private_folder(project_state(project)) / "draft.txt").write_text(TEX)
    async with workspace() as user:
        await user.sees("Undefined control", MESSAGE)


@pytest.mark.parametrize(("typed", "label"), [("", MESSAGE), ("!", COMMAND)])
async def test_text_from_the_editor_stays_what_it_was(workspace, model, monkeypatch, typed, label):
    script = "import sys; open(sys.argv[1], 'w').write('!echo edited')"
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", script]))
    async with workspace() as user:
        await user.type(typed)
        await user.press("ctrl+g")
        await user.sees("!echo edited", label)


@pytest.mark.parametrize("text", [TEX, "! Emergency stop.\r", "![plot](a.png)", "!echo " + "x" * 70])
def test_a_paste_that_the_terminal_does_not_mark_is_no_typed_mark(text):
    assert next(Input().feed(text.encode())).kind == "burst"


def test_older_history_keeps_its_commands_unless_a_key_was_taken_out(project):
    texts = ["!make", TEX, "hello", "!login [hidden key]"]
    lines = (json.dumps({"version": 1, "text": text}) + "\n" for text in texts)
    (private_folder(project_state(project)) / "history.jsonl").write_text("".join(lines))
    assert read_history(project) == [PromptText(text, text == "!make") for text in texts]
