"""The board's Markdown: a heading a column, a list item a card. Other text is carried along untouched."""

import hashlib
import itertools
import os
import re
import textwrap
from dataclasses import dataclass
from typing import Literal

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import printable

FILE = ".zhiling/board.md"
VERSION = 1
EMPTY = f"# Task board\n<!-- zhiling-board: {VERSION} -->\n\n## To do\n\n## In progress\n\n## Done\n"

State = Literal["todo", "in_progress", "done"]
STATES: tuple[State, ...] = ("todo", "in_progress", "done")
_NAMES: dict[State, str] = {
    "todo": "todo todos pending backlog 待办 待办事项 待处理 未开始",
    "in_progress": "inprogress doing wip 进行中 处理中",
    "done": "done completed finished 完成 已完成",
}
_STATE_NAMED = {name: state for state, names in _NAMES.items() for name in names.split()}
_HEADING = re.compile(r"(#{1,6})(?!#)(.*)")
_ITEM = re.compile(r"(\s*(?:[-*+]|\d{1,9}[.)])\s|\s*-(?=[^\0-\x7f]|\[))\s*(?:\[([\sxX]?)\](?!\())?(.*)")
_RULE = re.compile(r"\s*(?:[-*]\s*){3,}")
_TAG = re.compile(r"<!--\s*id\s*[:：]\s*([\w-]+)(?:[\s,，]+session\s*[:：]\s*([\w-]+)?)?\s*-->", re.I)
_VERSION = re.compile(r"\s*<!--\s*zhiling-board\s*:\s*(\d{1,9})", re.I)


@dataclass
class Card:
    """One task on the board."""

    id: str
    title: str
    notes: str = ""
    state: State = "todo"
    session: str = ""


@dataclass(eq=False)
class _Block:
    """A card's lines, or one other line, with their line ends."""

    lines: list[str]
    column: State | None
    card: Card | None = None
    tagged: bool = False  # its first line holds its id


class Board:
    """The board's Markdown file, parsed so that cards can change while other text is kept."""

    def __init__(self, text: str) -> None:
        self._end = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
        text = text if text.strip() else EMPTY
        text += "" if text.endswith(("\r", "\n")) else self._end
        self._blocks = _parse(re.findall(r"[^\r\n]*(?:\r\n|\r|\n)", text))
        self._name_cards()

    @property
    def cards(self) -> list[Card]:
        return [block.card for block in self._blocks if block.card]

    def text(self) -> str:
        for block in self._blocks:
            if block.card and not block.tagged:
                self._write_first_line(block, block.card)
        return "".join(line for block in self._blocks for line in block.lines)

    def card(self, id: str) -> Card:
        return self._find(id)[1]

    def add(self, title: str, notes: str = "", state: State = "todo") -> Card:
        # Random, so that cards added on two branches do not clash.
        card = Card(_free_id(os.urandom(8).hex(), {card.id for card in self.cards}), "", state=state)
        self._place(_Block([f"- {self._end}"], state, card), state)
        return self.change(card.id, title, notes)

    def change(self, id: str, title: str | None = None, notes: str | None = None) -> Card:
        block, card = self._find(id)
        if title is not None:
            card.title, block.tagged = printable(" ".join(title.split())), False
        if notes is not None:
            lines = printable(notes).split("\n")
            indent = " " * max(_indent(block.lines[0]) + 2, len(_marker(block)))
            card.notes = _notes(lines)
            block.lines[1:] = [(indent + line).rstrip() + self._end for line in card.notes.splitlines()]
        return card

    def move(self, id: str, state: State, session: str = "") -> Card:
        """A card that goes back to `todo` is free again."""
        block, card = self._find(id)
        card.state, card.session = state, "" if state == "todo" else session or card.session
        block.tagged = False
        if block.column != state:
            self.remove(id)
            self._place(block, state)
        return card

    def remove(self, id: str) -> Card:
        block, card = self._find(id)
        index = self._blocks.index(block)
        del self._blocks[index]
        if self._blank(index - 1) and self._blank(index):
            del self._blocks[index - 1]
        return card

    def _find(self, id: str) -> tuple[_Block, Card]:
        for block in self._blocks:
            if block.card and block.card.id == id.strip().lower():
                return block, block.card
        raise UserError(
            tr(
                f"There is no card {id} now. Look at the board again.",
                f"卡片 {id} 已不存在，请重新查看看板。",
            )
        )

    def _blank(self, index: int) -> bool:
        return index >= len(self._blocks) or not self._blocks[index].lines[0].strip()

    def _place(self, block: _Block, state: State) -> None:
        """After the column's last card, or else its last text."""
        blocks, block.column = self._blocks, state
        if not any(other.column == state for other in blocks):
            heading = {"todo": "To do", "in_progress": "In progress", "done": "Done"}[state]
            blocks += [_Block([self._end], None), _Block([f"## {heading}{self._end}"], state)]
        filled = [i for i, other in enumerate(blocks) if other.column == state and not self._blank(i)]
        last = max(filled, key=lambda i: (blocks[i].card is not None, i))
        block.lines[0] = block.lines[0].lstrip()  # or it could become a note of the card above
        blocks[last + 1 : last + 1] = [block] if blocks[last].card else [_Block([self._end], state), block]

    def _write_first_line(self, block: _Block, card: Card) -> None:
        box, session = "x" if card.state == "done" else " ", card.session and f", session: {card.session}"
        block.lines[0] = f"{_marker(block)}[{box}] {card.title} <!-- id: {card.id}{session} -->{self._end}"

    def _name_cards(self) -> None:
        """An id that is missing or repeated follows from the title, so every reader finds the same."""
        taken: set[str] = set()
        for block in self._blocks:
            if block.card and block.card.id and block.card.id not in taken:
                taken.add(block.card.id)
                block.tagged = True
        for block in self._blocks:
            if block.card and not block.tagged:
                block.card.id = _free_id(block.card.title, taken)
                taken.add(block.card.id)


def _free_id(seed: str, taken: set[str]) -> str:
    seeds = (ascii((seed, attempt)).encode() for attempt in itertools.count())
    return next(id for each in seeds if (id := "c" + hashlib.sha256(each).hexdigest()[:4]) not in taken)


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].replace("\u3000", "  ").expandtabs(4))


def _marker(block: _Block) -> str:
    item = _ITEM.match(block.lines[0])
    return f"{item[1].rstrip()} " if item else "- "


def _notes(lines: list[str]) -> str:
    spaced = (" " * _indent(line) + line.strip() if line.strip() else "" for line in lines)
    return textwrap.dedent("\n".join(spaced)).strip("\n")


def _parse(lines: list[str]) -> list[_Block]:
    blocks: list[_Block] = []
    column: State | None = None
    level = index = 0
    _check(lines)
    while index < len(lines):
        line, end, card = lines[index].rstrip("\r\n"), index + 1, None
        if line.startswith(("```", "~~~")):
            end = _closed_by(line[:3], lines, index)
        elif line.lstrip().startswith("<!--") and "-->" not in line:
            end = _closed_by("-->", lines, index)
        elif heading := _HEADING.match(line):
            named = _STATE_NAMED.get(re.sub(r"[\W\d_]", "", heading[2]).lower())
            if named or len(heading[1]) <= level:
                column, level = named, len(heading[1])
        elif (item := _ITEM.match(line)) and item[3].strip() and not _RULE.fullmatch(line):
            if column:
                end = _end_of_item(lines, index)
                card = _card(item[3], lines[index + 1 : end], "done" if item[2] in ("x", "X") else column)
            elif _TAG.search(line):
                raise _broken(
                    index,
                    "this card is in no column. Put it under ## To do, ## In progress or ## Done",
                    "这张卡片不属于任何一列，请把它放到“## 待办”“## 进行中”或“## 已完成”之下",
                )
        blocks.append(_Block(lines[index:end], column, card))
        index = end
    return blocks


def _check(lines: list[str]) -> None:
    for index, line in enumerate(lines):
        if line.startswith(("<<<<<<<", ">>>>>>>")):
            raise _broken(index, "a merge conflict. Resolve it", "存在合并冲突，请先解决")
        if line.startswith("<") and (version := _VERSION.match(line)) and int(version[1]) > VERSION:
            raise _broken(index, "a newer Zhiling wrote this. Upgrade", "由更新版本的智灵写入，请先升级")


def _closed_by(closer: str, lines: list[str], start: int) -> int:
    for index in range(start + 1, len(lines)):
        if closer in lines[index] and not _TAG.search(lines[index]):
            return index + 1
    raise _broken(start, f"this is never closed. Add {closer}", f"缺少结束标记，请补上 {closer}")


def _end_of_item(lines: list[str], start: int) -> int:
    end, deeper = start + 1, _indent(lines[start]) + 2
    for index in range(start + 1, len(lines)):
        if lines[index].strip():
            if _indent(lines[index]) < deeper:
                break
            end = index + 1
    return end


def _card(text: str, notes: list[str], state: State) -> Card:
    id = session = ""
    if tags := list(_TAG.finditer(text)):
        tag = tags[-1]
        id, session = tag[1].lower(), (tag[2] or "").lower()
        text = text[: tag.start()].rstrip() + text[tag.end() :]
    return Card(id, text.strip(), _notes(notes), state, session)


def _broken(index: int, english: str, chinese: str) -> UserError:
    return UserError(tr(f"{FILE}, line {index + 1}: {english}.", f"{FILE} 第 {index + 1} 行：{chinese}。"))
