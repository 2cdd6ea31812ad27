import pytest

from tests.support.model import call
from zhiling_tui.board.document import FILE
from zhiling_tui.board.store import read_cards


@pytest.fixture(autouse=True)
def board(project, settings):
    settings("agentTaskBoardModeEnabled: true\n")
    (project / ".zhiling").mkdir()
    (project / FILE).write_text(
        "## To do\n- Free <!-- id: 1 -->\n## In progress\n- Held <!-- id: 2, session: other -->\n"
    )


async def test_the_model_adds_takes_changes_and_removes_cards_without_review(engine, project):
    *_, listed = await engine.results(
        call("update_board", action="add", title="新卡片", notes="key sk-secret-for-tests"),
        call("update_board", action="move", id=1, state="in_progress"),
        call("update_board", action="change", id="1", notes="half\nway"),
        call("read_board"),
    )
    assert "- [2] Held (session other)\n- [1] Free (this session)\n    half\n    way" in listed
    new, _, taken = read_cards(project)
    assert (new.title, taken.session) == ("新卡片", engine.state.id)
    assert "sk-secret" not in (project / FILE).read_text()
    await engine.results(
        call("update_board", action="remove", id=new.id),
        call("update_board", action="move", id="1", state="todo"),
    )
    assert [(card.id, card.session) for card in read_cards(project)] == [("1", ""), ("2", "other")]
    assert not engine.pending


async def test_a_card_that_another_session_holds_is_taken_only_on_purpose(engine, project):
    take = {"action": "move", "id": "2", "state": "in_progress"}
    for refusal in await engine.results(
        call("update_board", **take), call("update_board", action="remove", id=2)
    ):
        assert "Session other is working on 2" in refusal
    assert read_cards(project)[1].session == "other"
    assert "Session other was" in (await engine.results(call("update_board", **take, take_over=True)))[0]
    assert read_cards(project)[1].session == engine.state.id


async def test_wrong_calls_and_readonly_modes_change_nothing(engine, project):
    before = (project / FILE).read_bytes()
    untitled, unknown, aimless = await engine.results(
        call("update_board", action="add", title=" "),
        call("update_board", action="remove", id="9"),
        call("update_board", action="move", id="1"),
    )
    assert "needs a title" in untitled and "no card 9" in unknown and "new state" in aimless
    listed, refused = await engine.results(
        call("read_board"), call("update_board", action="remove", id="1"), mode="ask"
    )
    assert "Free" in listed and "read-only" in refused
    assert (project / FILE).read_bytes() == before
