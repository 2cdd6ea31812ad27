"""`/auto`, `/editor` and `/sandbox`, typed as a user types them."""

import shlex
import sys

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.shell.prefixes import allowed_prefixes, set_allowed


def editor_that_runs(code):
    """A command line for $EDITOR. `path` is the file to edit."""
    prelude = "import pathlib, sys; path = pathlib.Path(sys.argv[1])"
    return shlex.join([sys.executable, "-c", f"{prelude}; {code}"])


async def test_auto_applies_without_review_until_it_is_switched_off(workspace, model, project):
    model.script([call("write_file", path="a.txt", content="a\n")], "Wrote the first.")
    model.script([call("write_file", path="b.txt", content="b\n")], "Wrote the second.")
    async with workspace() as user:
        await user.send("/auto")
        await user.sees("applied without review", "· auto-apply")
        await user.send("write a")
        await user.sees("Wrote the first.", "Applied changes to 1 file")
        await user.misses("esc stops")
        assert (project / "a.txt").read_text() == "a\n"

        await user.send("/auto")
        await user.sees("wait for your review again")
        await user.misses("· auto-apply")
        await user.send("write b")
        await user.sees("Wrote the second.", "1 to review")
        assert not (project / "b.txt").exists()

        await user.send("/undo")
        await until(lambda: not (project / "a.txt").exists())


async def test_auto_with_a_word_sets_it_and_does_not_toggle(workspace, model):
    async with workspace() as user:
        await user.send("/auto off")
        await user.sees("wait for your review again")
        await user.send("/auto on")
        await user.sees("applied without review", "· auto-apply")
        await user.send("/auto off")
        await user.misses("· auto-apply")
    assert not model.requests


async def test_editor_fills_the_prompt_and_sends_nothing(workspace, model, monkeypatch):
    saved = "\ufeff第一行\nsecond line\n\n".encode()
    monkeypatch.setenv("EDITOR", editor_that_runs(f"path.write_bytes(path.read_bytes() + {saved!r})"))
    model.script("Got it.")
    async with workspace() as user:
        await user.send("/editor")
        await until(lambda: user.typed == "第一行\nsecond line", lambda: user.typed)
        assert not model.requests
        await user.press("enter")
        await user.sees("Got it.")
    assert "第一行\nsecond line" in model.said()


async def test_editor_starts_from_the_draft_and_a_missing_one_keeps_it(workspace, model, monkeypatch):
    monkeypatch.setenv("VISUAL", editor_that_runs("path.write_text(path.read_text().upper())"))
    async with workspace() as user:
        await user.type("a draft")
        await user.press("ctrl+g")
        await until(lambda: user.typed == "A DRAFT", lambda: user.typed)
        monkeypatch.setenv("VISUAL", "no-such-editor")
        await user.press("ctrl+g")
        await user.sees("No editor was found")
        assert user.typed == "A DRAFT"


async def test_sandbox_says_why_there_is_none(workspace, model, monkeypatch):
    monkeypatch.setenv("ZHILING_SANDBOX", "off")
    async with workspace() as user:
        await user.sees("no sandbox: commands ask")
        await user.send("/sandbox")
        await user.sees("There is no sandbox: ZHILING_SANDBOX is off.")


async def test_sandbox_says_that_there_is_one(workspace, sandboxed):
    async with workspace() as user:
        await user.sees("· sandbox")
        await user.send("/sandbox")
        await user.sees("Commands run in the sandbox")


async def test_sandbox_lists_the_commands_that_never_ask_and_takes_one_off(workspace, model, project):
    set_allowed(project, "git fetch", True)
    set_allowed(project, "squeue", True)
    async with workspace() as user:
        await user.send("/sandbox")
        await user.sees("Permissions, rules and hooks", "git fetch …", "squeue …")
        await user.press("down", "enter")
        await until(lambda: allowed_prefixes(project) == ["git fetch"])
