from types import SimpleNamespace

import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.settings.load import load_settings
from zhiling_tui.ui import keymap
from zhiling_tui.ui.keymap import PLACES, bindings, key_for, keys_of, load_screens


@pytest.fixture(autouse=True)
def use_keys():
    """Remaps without a screen, and brings the defaults back afterwards."""
    load_screens()
    app = SimpleNamespace(is_running=False, _merge_bindings=list)
    yield lambda setting: keymap.use_keys(app, setting)
    keymap.use_keys(app, {})


def test_every_binding_is_checked_for_clashes_and_the_defaults_have_none(use_keys):
    named = [(owner, each) for owner, each in bindings() if each.id]
    assert {owner for owner, _ in named} - set().union(*PLACES) == {"ZhilingApp"}
    assert set().union(*PLACES) <= {owner for owner, _ in bindings()}
    assert use_keys({each.id: each.key for _, each in named if each.key != keymap.NO_KEY}) == []


def test_keys_may_be_spelled_in_many_ways(use_keys):
    typed = {"Review": {"accept-all": ["Shift+Z", 1, ",", "＋"]}, "theme": "Ctrl-B，F9 ^y, C-]"}
    assert use_keys(typed | {"scroll.up": "alt + up"}) == []
    assert keys_of("review.accept_all") == ["Z", "1", "comma", "plus"]
    assert keys_of("theme") == ["ctrl+b", "f9", "ctrl+y", "ctrl+right_square_bracket"]
    assert key_for("scroll.up") == "alt+↑"


@pytest.mark.parametrize(
    "setting, says",
    [
        ({"review.acept": "a"}, "The nearest is review.accept."),
        ({"review": "ctlr+b"}, "no key ctlr+b. The nearest is ctrl+b."),
        ({"review": "ctrl+m"}, "no key ctrl+m"),
        ({"review": "r"}, "r types text"),
        ({"review": "ctrl+n"}, "ctrl+n is taken by new"),
        ({"review.accept": "n"}, "n is taken by review.reject"),
        ({"review.accept": "j"}, "j is taken by review.down"),
        ({"palette": "ctrl+d"}, "ctrl+d is taken by review.page_down"),
        ({"interrupt": "ctrl+e"}, "ctrl+e is taken by cursor_line_end"),
        ({"review.accept": "n", "review.reject": "c"}, "n is taken by review.reject"),
    ],
)
def test_a_wrong_entry_warns_and_spoils_no_other(use_keys, setting, says):
    assert says in " ".join(use_keys(setting | {"board.add": "x"}))
    assert [key_for(id) for id in ("review", "review.accept", "board.add")] == ["ctrl+r", "y", "x"]


async def test_remapped_keys_work_and_are_the_ones_shown(workspace, model, settings, project):
    model.script([call("write_file", path="a.txt", content="one\n")], "Written.")
    settings("keys: {prompt.send: ctrl+s, prompt.newline: enter, review: f8, usage: f9, mode.next: ctrl+b}")
    async with workspace() as user:
        await user.sees("press ctrl+s.", "f8 review", "ctrl+b mode")
        assert "shift+tab" not in user.screen and "ctrl+r" not in user.screen
        await user.press("f9")
        await user.sees("no usage yet")
        await user.press("a", "enter", "b")
        assert user.typed == "a\nb"
        await user.press("ctrl+s")
        await user.sees("1 to review · f8")
        await user.press("ctrl+r")
        assert user.app.screen is user.app.workspace
        for opener in ("f1", "ctrl+p"):
            await user.press(opener)
            await user.sees("review the pending changes")
            assert "f8" in next(row for row in user.screen.split("\n") if "review the pending" in row)
            await user.press("escape")
        await user.press("f8")
        await user.sees("y accept · n reject")
        settings("keys: {review.accept: n, review.reject: y, review.apply: w, nwe: f7}")
        await user.sees("n accept · y reject", "The nearest is new.")
        await user.press("n")
        await user.sees("Press w to apply")
        await user.press("w")
        await until((project / "a.txt").exists)
        await user.sees("ctrl+r review")


def test_a_project_cannot_remap_keys_without_trust(project):
    (project / ".zhiling").mkdir()
    (project / ".zhiling/settings.yaml").write_text("keys: {review.accept_all: q}")
    loaded = load_settings(project)
    assert loaded.settings.keys == {} and "keys" in loaded.untrusted
