"""What the review shows."""

import random

import pytest

from tests.support.driver import until
from zhiling_tui.changes.store.blobs import folder_version
from zhiling_tui.ui.review.document import DiffDocument
from zhiling_tui.ui.theme import style

CODE = "def outer():\n" + "".join(f"    step_{number}()\n" for number in range(2, 121))


def pieces(user):
    return [piece for strip in user.app.screen._compositor.render_strips() for piece in strip if piece.style]


def text_in(user, role):
    """The pieces of the screen that have this role's colours."""
    look = style(role)
    if look.bgcolor:
        return [piece.text for piece in pieces(user) if piece.style.bgcolor == look.bgcolor]
    return [piece.text for piece in pieces(user) if piece.style.color == look.color]


def cursor_line(user):
    return next(line for line in user.screen.split("\n") if "▶" in line)


async def test_every_kind_of_change_is_put_into_words(review, propose, pending, project):
    propose("01-crlf", "a\r\nb\r\n", "a\nb\n")
    propose("02-end", "a\n", "a")
    propose("03-space", "\tx\ny\n", "    x\ny  \n")
    propose("04-hidden", "ok\n", "ok\u202e\u200b\x1b[2J\n", "outside-plan")
    propose("05-gbk", "# 测试中文内容\n".encode("gbk"), "# 测试中文内容\n")
    propose("06-binary", b"\0\1", b"\0\1" * 1024)
    propose("07-gone", "bye\n", None)
    propose("08-empty[b]\n", None, "")
    (project / "09-mode").write_text("x\n")
    (project / "09-mode").chmod(0o644)
    pending.stage("09-mode", pending.blobs.put(b"x\n", 0o755))
    pending.stage("10-link", pending.blobs.put(b"09-mode", 0o777, link=True))
    (project / "from").write_text("same\n")
    pending.move("from", "11-to")
    async with review((80, 24)) as user:
        await user.sees("11 files")
        for texts in [
            ("Line endings change: CRLF → LF", "- a <CRLF>", "+ a <LF>"),
            ("+ a <no final newline>",),
            ("Only whitespace changes", "- →   x", "+ ····x", "+ y··"),
            ("ok<U+202E><U+200B><U+001B>[2J", "added lines: 2", "Staged in plan mode, outside the plan"),
            ("Encoding GBK → UTF-8",),
            ("Was: binary file, 2 B", "Now: binary file, 2 kB"),
            ("07-gone · deleted", "- bye"),
            ("08-empty[b]␊ · new", "New: empty file"),
            ("Mode 644 → 755 (executable)",),
            ("New: symbolic link to 09-mode",),
            ("from → 11-to", "Moved from from"),
        ]:
            await user.sees(*texts)
            await user.press("tab")


async def test_a_folder_row_opens_and_can_be_applied(review, pending, project):
    pending.stage("empty", folder_version(0o750))
    async with review() as user:
        await user.sees("New: folder, mode 750")
        await user.press("enter")
        await until((project / "empty").is_dir)


async def test_colours_come_from_the_whole_file_and_changed_words_are_marked(review, propose, monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.delenv("NO_COLOR", raising=False)
    text = 'NOTE = """\n' + "filler\n" * 500 + 'for 这是测试句子\nend\n"""\nimport os\n'
    propose("a.py", text, text.replace("测试", "检验"))
    async with review() as user:
        await until(lambda: "import" in text_in(user, "syntax.keyword"))
        assert text_in(user, "syntax.string").count("for 这是") == 2
        assert (text_in(user, "removed_word"), text_in(user, "added_word")) == (["测试"], ["检验"])


async def test_without_colours_signs_and_underlines_say_it_all(review, propose, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    propose("a.py", "keep = 1\n", "keep = 2\n")
    async with review() as user:
        await user.sees("- keep = 1", "+ keep = 2")
        assert [piece.text for piece in pieces(user) if piece.style.underline] == ["1", "2"]


async def test_side_by_side_follows_the_width_until_a_key_chooses(review, propose):
    propose("a.txt", "the old words\n", "the new words\n")

    def side_by_side(user):
        return "the new words" in cursor_line(user) and "the old words" in cursor_line(user)

    async with review((200, 30)) as user:
        await until(lambda: side_by_side(user))
        await user.pilot.resize_terminal(80, 24)
        await until(lambda: not side_by_side(user))
        await user.press("t")
        await until(lambda: side_by_side(user))


async def test_context_unfolds_and_search_goes_through_folds_and_files(review, propose):
    propose("a.py", CODE, CODE.replace("step_60(", "leap_60("))
    propose("b.py", "x\n", "Step_100\n")
    async with review() as user:
        await user.sees("56 unchanged lines  def outer():", "57 unchanged lines")
        await user.press("space")
        await user.sees("46 unchanged lines", "step_47()", "step_73()")
        await user.press("home", "space")
        await user.sees("36 unchanged lines")
        await user.press("slash")
        await user.sees("Search the changed files")
        await user.send("step_100")
        await until(lambda: "▶" in user.screen and "step_100()" in cursor_line(user), lambda: user.screen)
        await user.press("f")
        await until(lambda: "Step_100" in cursor_line(user), lambda: user.screen)
        await user.press("F")
        await until(lambda: "step_100()" in cursor_line(user), lambda: user.screen)
        await user.press("z", "end")
        await user.sees("step_120()")
        await user.press("slash")
        await user.sees("Search the changed files")
        await user.send("nowhere")
        await user.sees("None of the changed files holds that")


async def test_a_long_line_shows_its_change_and_can_be_read_to_its_end(review, propose):
    propose("a.js", "x" * 2_000_000 + " OLD " + "y" * 2_000_000, "x" * 2_000_000 + " NEW " + "y" * 2_000_000)
    propose("b.txt", None, "word " * 1000 + "FINISH\n")
    async with review((80, 24)) as user:
        await user.sees("OLD", "characters, space shows more")
        await user.press("down")
        await user.sees("NEW")
        await user.press("tab")
        await user.sees("4,206 characters")
        await user.press("space", *["down"] * 5)
        await user.sees("FINISH")


@pytest.mark.parametrize("split", [False, True])
def test_the_rows_account_for_every_line_and_unit_once(propose, pending, split):
    rng = random.Random(3)
    for number in range(30):
        old = [f"{rng.randrange(40)}\n" for _ in range(rng.randrange(1, 150))]
        new = [*old, "end\n"]
        for _ in range(rng.randrange(8)):
            at = rng.randrange(len(new) + 1)
            new[at : at + rng.randrange(4)] = [f"new {rng.randrange(9)}\n" for _ in range(rng.randrange(4))]
        propose(str(number), "".join(old), "".join(new))
        document = DiffDocument(pending, pending.get(str(number)), split, pending.folder)
        for _ in range(4):
            rows = document.rows
            for side, lines in ((1, old), (2, new)):
                covered = [row[side] + n for row in rows if row[side] is not None for n in range(row.size)]
                assert covered == list(range(len(lines)))
            for index, row in enumerate(rows):
                assert document.index_of(row) == index
                assert not row.units or set(row.units) <= set(document.hunk_at(index).units)
            assert sorted(unit for row in rows for unit in row.units) == sorted(document.diff.units())
            document.unfold(rng.randrange(len(rows)))
            document.lay_out(split)
