import random
import subprocess
import sys

import pytest

from zhiling_tui.base.errors import UserError
from zhiling_tui.board.document import FILE, STATES, Board
from zhiling_tui.board.store import MAX_BYTES, read_cards, update

BY_HAND = """\
# 我们的看板
Agreed on Monday:
- this is no card

## TODO:
<!--
- parked
-->
* 修复解析器的编码问题
\t先写测试

\t- 再改代码
### Later
1. [\u3000] Write docs <!-- ID: Docs -->
- [X] Ticked by hand

Text below the cards.
```
- no card either
```

## 进行中 (1)
-整理数据 <!-- id：data，session：AB12 -->

## Ideas
- nor this
"""
FOUND = [
    ("修复解析器的编码问题", "先写测试\n\n- 再改代码", "todo", ""),
    ("Write docs", "", "todo", ""),
    ("Ticked by hand", "", "done", ""),
    ("整理数据", "", "in_progress", "ab12"),
]


@pytest.fixture
def path(project):
    (project / ".zhiling").mkdir()
    return project / FILE


def facts(project):
    return [(card.title, card.notes, card.state, card.session) for card in read_cards(project)]


def test_a_new_board_is_plain_markdown_and_the_only_file(project):
    assert read_cards(project) == []
    assert not list(project.iterdir())
    first = update(project, lambda board: board.add("One", "a\n\nb")).id
    second = update(project, lambda board: board.move(board.add("Two").id, "in_progress", "ab12")).id
    assert (project / FILE).read_text() == (
        "# Task board\n<!-- zhiling-board: 1 -->\n\n"
        f"## To do\n\n- [ ] One <!-- id: {first} -->\n  a\n\n  b\n\n"
        f"## In progress\n\n- [ ] Two <!-- id: {second}, session: ab12 -->\n\n## Done\n"
    )
    assert [file for file in project.rglob("*") if file.is_file()] == [project / FILE]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_a_board_written_by_hand_keeps_its_text_encoding_and_line_ends(project, path, encoding, end):
    path.write_bytes(BY_HAND.replace("\n", end).encode(encoding))
    assert facts(project) == FOUND
    ids = [card.id for card in read_cards(project)]
    update(project, lambda board: board.move("DATA", "done"))
    assert [card.id for card in read_cards(project)] == ids
    assert facts(project) == [*FOUND[:3], ("整理数据", "", "done", "ab12")]
    expected = (
        BY_HAND.replace("* 修复解析器的编码问题", f"* [ ] 修复解析器的编码问题 <!-- id: {ids[0]} -->")
        .replace("[X] Ticked by hand", f"[x] Ticked by hand <!-- id: {ids[2]} -->")
        .replace("-整理数据 <!-- id：data，session：AB12 -->\n", "")
    ) + "\n## Done\n\n- [x] 整理数据 <!-- id: data, session: ab12 -->\n"
    assert path.read_bytes() == expected.replace("\n", end).encode(encoding)


def test_text_that_gbk_cannot_hold_turns_the_file_into_utf8(project, path):
    path.write_bytes(BY_HAND.encode("gbk"))
    update(project, lambda board: board.add("发布 🚀"))
    assert "发布 🚀" in path.read_text() and "我们的看板" in path.read_text()


def test_copied_cards_get_ids_of_their_own(project, path):
    path.write_text("## To do\n- A <!-- id: 1 -->\n- B <!-- id: 1 -->\n- C\n- C\n")
    ids = [card.id for card in read_cards(project)]
    assert len(set(ids)) == 4
    update(project, lambda board: board.move("1", "done"))
    assert [card.id for card in read_cards(project)] == [*ids[1:], "1"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"## To do\n<<<<<<< HEAD\n- a\n", "line 2: a merge conflict"),
        (b"<!-- zhiling-board: 2 -->\n", "line 1: a newer Zhiling"),
        (b"## To do\n## Dnoe\n- a <!-- id: 1 -->\n", "line 3: this card is in no column"),
        (b"## To do\n```\n- a\n", "line 2: this is never closed"),
        (b"## To do\n<!-- hm\n- a <!-- id: 1 -->\n", "line 2: this is never closed"),
        (bytes(range(256)), "not text"),
        (b"x" * (MAX_BYTES + 1), "at most"),
    ],
    ids=range(7),
)
def test_a_broken_file_is_reported_and_left_alone(project, path, data, message):
    path.write_bytes(data)
    with pytest.raises(UserError, match=message):
        update(project, lambda board: board.add("new"))
    assert path.read_bytes() == data


@pytest.mark.parametrize("linked", [".zhiling", FILE])
def test_nothing_is_written_through_a_link(project, tmp_path, linked):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (project / linked).parent.mkdir(exist_ok=True)
    (project / linked).symlink_to(elsewhere / "file" if linked == FILE else elsewhere)
    with pytest.raises(UserError):
        update(project, lambda board: board.add("new"))
    assert not list(elsewhere.iterdir())


def test_whatever_a_card_says_it_reads_back_the_same():
    chance = random.Random(5)
    pieces = ["## Done", "- ", "[x] ", "<!-- id: z -->", "<!--", "```", "<<<<<<<", "(a)", "汉字", "---"]
    pieces += ["\n", "\n", "  ", "\t", "\r", "\0", "\u2028", "\u3000", "<!-- zhiling-board: 9 -->"]
    for _ in range(100):
        board = Board(chance.choice(["", BY_HAND, "## todo\n - a\n   b\n10. c\n## done\n  - d"]))
        for _ in range(8):
            title, notes = ("".join(chance.choices(pieces, k=5)) for _ in range(2))
            board.add(title + "t", notes, chance.choice(STATES))
            board.change(chance.choice(board.cards).id, notes=notes)
            board.move(chance.choice(board.cards).id, chance.choice(STATES), "ab12")
            if chance.random() < 0.4:
                board.remove(chance.choice(board.cards).id)
            again = Board(board.text())
            assert again.cards == board.cards, board.text()
            board = again


def test_processes_that_update_at_once_lose_nothing(project):
    script = (
        "import pathlib, sys; from zhiling_tui.board.store import update; print(flush=True); input()\n"
        "for n in range(25): update(pathlib.Path(sys.argv[1]), lambda board: board.add(f'{sys.argv[2]}{n}'))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", script, project, name], **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert {card.title for card in read_cards(project)} == {f"{name}{n}" for name in "abc" for n in range(25)}
