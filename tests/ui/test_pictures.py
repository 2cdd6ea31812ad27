import io

import pytest
from PIL import Image

from tests.support.driver import until
from zhiling_tui.base.paths import private_folder
from zhiling_tui.changes.store import Changeset
from zhiling_tui.media.charts.preview import Preview, Series
from zhiling_tui.media.store import keep
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import open_log
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.pictures.cells import as_cells

CHART = Preview(
    "line", "Yield", "hours", "grams", [Series("甲", [0, 1], [1, 2]), Series("乙", [0, 1], [2, 1])]
)


def png(size):
    file = io.BytesIO()
    Image.linear_gradient("L").resize(size).save(file, "png")
    return file.getvalue()


def inked(user):
    return sum(map(user.screen.count, "▀░▒▓█"))


async def session(project, *events):
    files = SessionFiles.new(project)
    private_folder(files.folder)
    log = await open_log(files)
    for event in (ev.UserMessage("1", "draw", "agent"), *events, ev.TurnEnded("done")):
        log.record(event(files) if callable(event) else event)
    await log.close()
    return files


@pytest.mark.parametrize("colours", ["truecolor", "256"])
def test_cells_keep_shape_and_colour(colours):
    image = Image.new("RGB", (40, 20), (0, 95, 135))
    image.paste((48, 48, 48), (0, 1, 40, 20))
    rows = as_cells(image, 40, 30, colours, True)
    assert [[segment.text for segment in row] for row in rows] == [["▀" * 40]] * 10
    look = rows[0][0].style
    assert (look.color.get_truecolor(), look.bgcolor.get_truecolor()) == ((0, 95, 135), (48, 48, 48))


@pytest.mark.parametrize(("dark", "text"), [(True, " █"), (False, "█ ")])
def test_with_few_colours_it_is_drawn_in_shades(dark, text):
    image = Image.frombytes("L", (2, 1), b"\x40\x90").convert("RGB")
    assert as_cells(image, 2, 1, "standard", dark)[0][0].text == text


async def test_the_chat_shows_pictures_and_enlarges_them(project, model, workspace):
    files = await session(
        project,
        ev.Picture("gone.png", "0"),
        lambda files: ev.Picture("yield.svg", keep(files.media, b"<svg/>", CHART)),
        lambda files: ev.Picture("fox.png", keep(files.media, png((200, 200)))),
    )
    async with workspace(files, size=(100, 60)) as user:
        await user.sees("no longer stored", "Yield", "hours", "乙", "fox.png · /picture")
        await until(lambda: inked(user) > 500)
        small = inked(user)
        user.app.workspace.panes.chat.focus()
        await user.press("o")
        await user.sees("3/3  fox.png")
        await until(lambda: inked(user) > 4 * small)
        await user.press("left")
        await user.sees("2/3  yield.svg", "grams")
        await user.press("escape")
        await user.sees("/picture")


async def test_a_result_s_table_is_never_folded(project, model, workspace):
    table = "| Citation | Verdict |\n|---|---|\n| Li 2020 | **wrong** |"
    files = await session(
        project,
        ev.Replied([ev.Call("c", "check_citations", '{"path": "a.md"}')]),
        ev.ToolFinished("c", "for the model", markdown=table),
        ev.Replied([ev.Call("d", "wait_for_debugger_log", '{"steps": ["click"]}')]),
    )
    async with workspace(files) as user:
        await user.sees("check citations  a.md", "Li 2020", "wrong", "debug round")
        assert not any(text in user.screen for text in ("**", "for the model", "click"))


async def test_review_shows_before_and_after_and_a_chart_s_preview(project, model, workspace):
    files = await session(project)
    (project / "a.png").write_bytes(png((30, 20)))
    changes = Changeset(project, files.changes)
    for path, data in {"a.png": png((64, 48)), "b.svg": b"<svg/>\n", "c.png": png((9, 9))[:50]}.items():
        changes.write(path, data)
    keep(files.media, b"<svg/>\n", CHART)
    async with workspace(files, size=(80, 24)) as user:
        await user.sees("3 to review")
        await user.press("ctrl+r")
        await user.sees("before · 30×20", "after · 64×48", "Now: binary file", "o enlarge")
        assert inked(user) > 200
        await user.press("o")
        await user.sees("2/2  after")
        await user.press("escape", "tab")
        await user.sees("hours", "<svg/>")
        await user.press("tab")
        await user.sees("the picture is damaged")
