import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.board.document import FILE
from zhiling_tui.board.store import read_cards, update


@pytest.fixture(autouse=True)
def switched_on(settings, model):
    settings("agentTaskBoardModeEnabled: true\n")


def facts(project):
    return [(card.title, card.notes, card.state) for card in read_cards(project)]


async def test_a_card_is_added_edited_moved_and_deleted(workspace, project):
    async with workspace(size=(80, 24)) as user:
        await user.press("f4")
        await user.sees("Press n to add one")
        await user.press("e", "d", "L", "enter", "n", "enter")
        await user.type("修复 [b]it")
        await user.press("tab", "a", "enter", "b", "ctrl+s")
        await user.sees("○ 修复 [b]it", "To do · 1")
        await user.press("e", "s", "enter")
        await user.sees("○ 修复 [b]its")
        await user.press("L", "L", "L", "H")
        assert facts(project) == [("修复 [b]its", "a\nb", "in_progress")]
        await user.press("d")
        await user.sees("Delete this card?")
        await user.press("enter", "d")
        await user.sees("Delete this card?")
        assert len(facts(project)) == 1
        await user.press("up", "enter")
        await user.sees("No cards yet")
        await user.press("escape")
        assert user.app.screen is user.app.workspace


async def test_a_card_starts_a_session_shows_its_state_and_opens_it_again(workspace, project, model):
    id = update(project, lambda board: board.add("Fix the parser", "Mind CRLF")).id
    model.script([call("ask_user", question="Which parser?")])
    async with workspace() as user:
        await user.press("f4")
        await user.sees("Fix the parser")
        await user.press("enter")
        await user.sees("Mind CRLF", id, "Which parser?")
        (card,) = read_cards(project)
        assert (card.state, card.session) == ("in_progress", user.app.workspace.session.state.id)
        await user.press("f4")
        await user.sees("? needs you", "open session")
        await user.press("enter")
        await user.sees("Which parser?")
        assert read_cards(project) == [card]
        assert user.app.workspace.session.state.messages == 1


async def test_the_screen_follows_the_file_and_a_broken_one_loses_no_typing(workspace, project):
    async with workspace() as user:
        await user.press("f4")
        await user.sees("No cards yet")
        (project / ".zhiling").mkdir(exist_ok=True)
        good = "## To do\n- By hand \x1b[2J <!-- id: 1, session: gone -->\n- <!-- id: 2 -->\n"
        (project / FILE).write_text(good)
        await user.sees("By hand ␛[2J", "session not found")
        (project / FILE).write_text(good + "<<<<<<< HEAD\n")
        await user.sees("line 4: a merge conflict", "By hand")
        await user.press("L", "n")
        await user.send("Typed")
        await user.sees("New card", "Typed")
        await until(lambda: user.app.screen.query(".message"))
        (project / FILE).write_text(good)
        await user.press("enter")
        await user.sees("○ Typed")
        await user.misses("merge conflict")


async def test_an_edit_keeps_what_a_session_changed_meanwhile(workspace, project):
    id = update(project, lambda board: board.add("Title", "old")).id
    async with workspace() as user:
        await user.press("f4")
        await user.sees("○ Title")
        await user.press("e")
        await user.sees("Edit the card")
        update(project, lambda board: board.change(id, notes="new"))
        await user.press("s", "enter")
        await user.sees("○ Titles")
        assert facts(project) == [("Titles", "new", "todo")]


async def test_the_file_opens_in_the_editor(workspace, monkeypatch):
    monkeypatch.setenv("VISUAL", """sh -c 'echo "- Shipped" >> "$0"'""")
    async with workspace() as user:
        await user.press("f4", "o")
        await user.sees("✓ Shipped")
