"""The folded rows of what commands built."""

import pytest

from tests.support.driver import until
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.layers.harvest import RACED


@pytest.fixture
def built(pending):
    for path in ("build/app", "dist/wheel"):
        (pending.outputs_folder / path).parent.mkdir(parents=True)
        (pending.outputs_folder / path).write_text("built\n")
    outputs.recount(pending, ["build/", "dist/"])


async def test_rows_follow_the_files_and_a_plain_apply_leaves_them(review, propose, built, project):
    propose("z.txt", "old\n", "new\n")
    async with review((80, 24)) as user:
        await user.sees("▸ build/", "▸ dist/")
        assert user.screen.index("z.txt") < user.screen.index("▸ build/")
        await user.press("tab")
        await user.sees("A build/app", "enter apply or drop")
        await user.press("y", "A", "space", "down", "tab")
        await user.sees("A dist/wheel")
        await user.press("tab")
        await user.sees("y accept")
        await user.press("y", "enter")
        await until(lambda: user.app.screen is user.app.workspace)
        assert [path.name for path in project.iterdir()] == ["z.txt"]


async def test_with_nothing_else_pending_rows_are_applied_and_dropped_by_key(review, built, project, pending):
    async with review() as user:
        await user.sees("A build/app")
        await user.press("enter")
        await user.sees("Leave it")
        await user.press("down", "enter")
        await user.sees("A dist/wheel", "Applied")
        assert (project / "build/app").read_text() == "built\n"
        await user.press("d")
        await user.sees("Leave it")
        await user.press("down", "down", "enter")
        await user.sees("Nothing is waiting for review.")
        assert not (project / "dist").exists() and not (pending.outputs_folder / "dist").exists()


async def test_a_change_that_raced_with_the_user_says_so(review, propose):
    propose("a.txt", "mine\n", "its\n", RACED)
    async with review() as user:
        await user.sees("It also changed on disk while the command ran")
        assert "raced" not in user.screen
