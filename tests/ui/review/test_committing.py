"""The key that applies and commits."""

import pytest

from tests.support.driver import until
from tests.support.git import hook, init, sh
from tests.ui.review.test_deciding import OLD, changed, trusted
from zhiling_tui.base.errors import UserError
from zhiling_tui.worker import protocol as do

pytestmark = pytest.mark.needs("git")


async def test_the_draft_is_edited_and_what_was_rejected_is_in_neither(review, propose, project, model):
    (project / "a").write_text(OLD)
    init(project, "true")
    propose("a", None, changed(2, 30))
    model.script("Renew line 30")
    async with review() as user:
        await trusted(user)
        await user.press("n", "C")
        await user.sees("Apply and commit", "Renew line 30")
        await user.send(", at last")
        await user.sees("Committed as")
    asked = str(model.requests[0])
    assert "line 30 new" in asked and "line 2 new" not in asked
    assert sh(project, "git log -1 --format=%s; git show HEAD:a") == f"Renew line 30, at last\n{changed(30)}"


async def test_cancelling_applies_nothing_and_a_failure_is_shown(review, propose, project, model):
    init(project, "echo old > a")
    propose("a", "mine\n", "new\n")
    model.script("One", "Two")
    async with review() as user:
        await trusted(user)
        await user.press("C")
        await user.sees("One")
        await user.press("escape")
        await user.misses("One")
        assert (project / "a").read_text() == "mine\n"
        await user.press("C")
        await user.sees("Two")
        await user.press("enter")
        await user.sees("applied, but not committed", "The change to a")
    assert (project / "a").read_text() == "new\n"


async def test_neither_a_slow_draft_nor_a_slow_hook_holds_up_the_session(review, propose, project, model):
    init(project, "echo old > a")
    sh(project, "mkfifo .git/gate")
    hook(project, "pre-commit", "touch .git/began; cat .git/gate")
    propose("a", None, "new\n")
    model.script([model.gate(), "Never drafted"])
    async with review() as user:
        session = user.app.workspace.session
        await trusted(user)
        await user.press("C")
        await until(lambda: model.requests)
        await session.request(do.Rename("Renamed"))
        await user.send("Typed")  # it would be added to the title, had the draft timed out
        await until((project / ".git/began").exists)
        await user.sees("hooks may take a while")
        try:
            await session.request(do.Rename("Renamed again"))
            for command in (do.Undo(), do.Apply(), do.Delete()):
                with pytest.raises(UserError, match="still making the commit"):
                    await session.request(command)
        finally:
            (project / ".git/gate").write_text("")
        await user.sees("Committed as")
    assert sh(project, "git log -1 --format=%s") == "Typed\n"


async def test_the_key_is_not_offered_without_a_repository(review, propose):
    propose("a", "old\n", "new\n")
    async with review() as user:
        assert "commit" not in user.screen
