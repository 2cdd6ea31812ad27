"""Reading a plan in any of its shapes, noting where each state stands so it can be changed in place."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from zhiling_tui.base.language import tr
from zhiling_tui.plans.plan import BOX_MARKS, TODO_STATES, Plan, Spot, Todo, plain_state

_NESTING_LIMIT = 32
_FAULT_LIMIT = 20
_TODO_LIMIT = 2000
_YAML_LIMIT = 256 * 1024

# Possessive quantifiers (`*+`) keep these linear on any line.
_OPENING = re.compile(r"[\s\ufeff]*+---[^\S\n]*+\n")
_CLOSING = re.compile(r"^(?:---++|\.\.\.)[^\S\n]*+$\n?", re.MULTILINE)
_LINE = re.compile(r"^.*$", re.MULTILINE)
_BULLET = r"(?:[-*+•]|\d++[.)、])"
_FENCE = re.compile(rf"\s*+(?:{_BULLET}\s++)?(`{{3,}}+(?=[^`]*+$)|~{{3,}})")
_MARK_START = re.compile(rf"""\s*+(?:{_BULLET}\s*+)?(?:\[.\]\s*+)?["']?MARK\s*+\[""", re.IGNORECASE)
_STATE = r"\w++(?:[ -]\w++)?"
_ID = r"""\s*+id\s*+[:：]\s*+["'“‘]?(?P<id>[^,，"'”’]++)["'”’]?\s*+"""
_STATUS = rf"""\s*+status\s*+[:：]\s*+["'“‘]?(?P<state>{_STATE})["'”’]?\s*+"""
_CONTENT = r"""\s*+content\s*+[:：]\s*+(?P<content>"(?:\\.|[^"\\])*+"\s*+|.*)"""
_MARKS = [
    re.compile("[,，]".join(fields) + r"\]", re.IGNORECASE)
    for fields in ((_ID, _STATUS, _CONTENT), (_ID, _CONTENT, _STATUS), (_STATUS, _ID, _CONTENT))
]
_BOX = re.compile(rf"\s*+{_BULLET}\s*+[\[【](\s?|[xX✓✔√~-])[\]】](?![(\[])\s*+(.+)")
_KEY = re.compile(r"^([A-Za-z_][\w-]*+)[^\S\n]*+[:：][^\S\r\n]*+", re.MULTILINE)
_FIELD = re.compile(r"^(?:[^\S\n]|-)*+(id|content|status) *+[:：][^\S\n]*+(.+)", re.MULTILINE | re.IGNORECASE)
_WRITTEN_STATE = re.compile(rf"""\s*+["'“‘]?({_STATE})""")
_HEADING = re.compile(r"#(?!#)\s*+(.+)")


def parse_plan(text: str) -> Plan:
    """Never fails: what cannot be read is listed in `faults`."""
    return _Reader(re.sub(r"\r(?!\n)", "\n", text)).plan


class _Composer(yaml.SafeLoader):
    """Refuses deep nesting, and aliases, with which two todos would share one written state."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > _NESTING_LIMIT or self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _compose(text: str) -> yaml.Node | None:
    spaced = re.sub(r"(?m)^[\t \xa0\u3000]+|\t", lambda blanks: " " * len(blanks[0]), text)
    try:
        node: yaml.Node | None = yaml.compose(spaced, _Composer)
    except (ValueError, OverflowError):  # an escape that names no character
        raise yaml.YAMLError from None
    return node


def _unquoted(text: str) -> str:
    text = text.strip()
    if len(text) > 1 and text[0] + text[-1] in ('""', "''", "“”", "‘’"):
        return text[1:-1].replace('\\"', '"')
    return text


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.plan = plan = Plan()
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._found: list[Todo] = []
        if not text.strip():
            self._fault(0, tr("the file is empty", "文件是空的"))
        body = self._read_front_matter()
        lines = dict(self._prose_lines(body))
        for number, line in lines.items():
            before = len(self._found)
            if self._read_mark(line) and len(self._found) > before:
                plan.body_todos[number] = self._found[-1]
        if not self._found:
            self._read_boxes(lines)
        self._merge_found()
        headings = (match[1].strip() for line in lines.values() if (match := _HEADING.match(line[0])))
        plan.name = plan.name or next(headings, "")
        plan.body = text[body:].replace("\r\n", "\n")
        if not plan.status:
            states = {todo.status for todo in plan.todos} - {"cancelled"}
            finished = states == {"completed"}
            plan.status = "completed" if finished else "draft" if states <= {"pending"} else "in_progress"

    def _fault(self, offset: int, problem: str) -> None:
        if len(self.plan.faults) < _FAULT_LIMIT:
            line = self.text.count("\n", 0, offset) + 1
            self.plan.faults.append(tr(f"line {line}: {problem}", f"第 {line} 行：{problem}"))

    def _prose_lines(self, start: int) -> Iterator[tuple[int, re.Match[str]]]:
        """Lines outside fenced code, where a todo is only an example, with their numbers."""
        fence, opened = "", 0
        for number, line in enumerate(_LINE.finditer(self.text, start)):
            marker = _FENCE.match(line[0])
            if marker and (not fence or (marker[1].startswith(fence) and marker[1] == line[0].strip())):
                fence, opened = "" if fence else marker[1], line.start()
            elif not fence and line[0]:
                yield number, line
        if fence:
            self._fault(opened, tr("this code block is never closed", "这个代码块没有结束"))

    def _read_front_matter(self) -> int:
        """Returns where the body starts. Keys are read one by one, so a broken one spoils no other."""
        if not (opening := _OPENING.match(self.text)):
            return 0
        start = opening.end()
        if closing := _CLOSING.search(self.text, start):
            end, body = closing.span()
        else:
            self._fault(start - 1, tr("the front matter has no closing ---", "文件头缺少结尾的 ---"))
            heading = self.text.find("\n#", start - 1)
            end = body = len(self.text) if heading < 0 else heading + 1
        if end - start > _YAML_LIMIT:
            end = self.text.rfind("\n", 0, start + _YAML_LIMIT) + 1
            self._fault(end, tr("front matter beyond 256 KB is not read", "文件头超过 256 KB 的部分不会读取"))
        lines = _LINE.finditer(self.text, start, end)
        # Blanks stand in for all that is not YAML, so that offsets stay those of the file.
        front = "\n" * start + "\n".join(
            " " * len(line[0]) if self._read_mark(line) else line[0] for line in lines
        )
        keys, scalars = list(_KEY.finditer(front)), {}
        for key, following in zip(keys, [*(key.start() for key in keys[1:]), end], strict=False):
            name, source = key[1].lower().replace("sessionid", "session_id"), front[key.end() : following]
            if name == "todos":
                self._read_yaml_todos(source, key.end())
            elif name in ("name", "overview", "status", "session_id"):
                scalars[name] = source, key.end()
        for name, (source, offset) in scalars.items():
            self._read_scalar(name, source, offset)
        return body

    def _read_scalar(self, name: str, source: str, offset: int) -> None:
        if name == "status":
            if word := _WRITTEN_STATE.match(source):
                self.plan.status = plain_state(word[1])
                self.plan.status_spot = Spot(offset + word.start(1), offset + word.end(1))
            return
        try:
            node = _compose(f"key: {source}")
            node = node.value[0][1] if node and len(node.value) == 1 else None
        except yaml.YAMLError:
            node = None
        # The desktop client quotes nothing, whether it holds a colon or an issue's #12.
        if isinstance(node, yaml.ScalarNode) and (node.style or not re.search(r" #\d", source)):
            setattr(self.plan, name, node.value.strip())
        else:
            setattr(self.plan, name, _unquoted(" ".join(source.split())))

    def _read_yaml_todos(self, source: str, offset: int) -> None:
        try:
            return self._read_items(source, offset)
        except yaml.YAMLError:
            bullets = list(re.finditer(r"^[^\S\n]*+-", source, re.MULTILINE))
        for start, end in zip(
            starts := [bullet.start() for bullet in bullets if bullet[0] == bullets[0][0]] or [0],
            [*starts[1:], len(source)],
            strict=True,
        ):
            try:
                self._read_items(source[start:end], offset + start)
            except yaml.YAMLError:
                self._read_typed_item(source[start:end], offset + start)
        return None

    def _read_typed_item(self, source: str, offset: int) -> None:
        """A todo that is not YAML, most often for a colon in its text."""
        lines = list(_FIELD.finditer(source))
        fields = {line[1].lower(): line for line in lines}
        state = _WRITTEN_STATE.match(fields["status"][2]) if "status" in fields else None
        if state is None or not len(lines) == len(fields) == 3:
            self._fault(offset, tr("this todo cannot be read", "无法解析这项待办"))
            return
        start = offset + fields["status"].start(2)
        spot = Spot(start + state.start(1), start + state.end(1))
        self._add(_unquoted(fields["id"][2].split(" #")[0]), _unquoted(fields["content"][2]), state[1], spot)

    def _read_items(self, source: str, offset: int) -> None:
        if (node := _compose(source)) is None or node.tag.endswith(":null"):
            return
        if not isinstance(node, yaml.SequenceNode):
            raise yaml.YAMLError
        for item in node.value:
            pairs = item.value if isinstance(item, yaml.MappingNode) else []
            fields = {str(key.value).lower(): value for key, value in pairs if isinstance(value.value, str)}
            texts = {key: value.value.strip() for key, value in fields.items()}
            start, end = item.start_mark.index, item.end_mark.index
            if not texts.get("id") and not texts.get("content"):
                self._read_typed_item(source[start:end], offset + start)
                continue
            if status := fields.get("status"):
                spot = _written_spot(status, source, offset)
            else:
                first = pairs[0][0].start_mark
                after = ", " if item.flow_style else self._newline + " " * first.column
                spot = Spot(offset + first.index, offset + first.index, "status: ", after)
            todo_id = texts.get("id") or str(len(self._found) + 1)
            self._add(todo_id, texts.get("content") or todo_id, texts.get("status") or "pending", spot)

    def _read_mark(self, line: re.Match[str]) -> bool:
        if not (start := _MARK_START.match(line[0])):
            return False
        if mark := next(filter(None, (shape.match(line[0], start.end()) for shape in _MARKS)), None):
            spot = Spot(line.start() + mark.start("state"), line.start() + mark.end("state"))
            self._add(mark["id"], _unquoted(mark["content"]), mark["state"], spot)
        else:
            self._fault(line.start(), tr("this MARK line is incomplete", "这一行 MARK 不完整"))
        return True

    def _read_boxes(self, lines: dict[int, re.Match[str]]) -> None:
        states = {mark.strip(): state for state, mark in BOX_MARKS.items()}
        for number, line in lines.items():
            if box := _BOX.match(line[0]):
                spot = Spot(line.start() + box.start(1), line.start() + box.end(1), box=True)
                state = states.get(box[1].strip(), "completed")
                self._add(str(len(self._found) + 1), box[2].strip(), state, spot)
                self.plan.body_todos[number] = self._found[-1]

    def _add(self, todo_id: str, content: str, word: str, spot: Spot) -> None:
        state = plain_state(_unquoted(word))
        if state not in TODO_STATES:
            self._fault(spot.start, tr(f"{word} is not a todo state", f"{word} 不是有效的待办状态"))
            state = "pending"
        self._found.append(Todo(_unquoted(todo_id), content, state, [spot]))

    def _merge_found(self) -> None:
        """One id is one todo. Its first place gives the state; a change rewrites every place."""
        by_id: dict[str, Todo] = {}
        for todo in sorted(self._found, key=lambda todo: todo.spots[0].start):
            if len(by_id) == _TODO_LIMIT and todo.id not in by_id:
                self._fault(todo.spots[0].start, tr("only 2,000 todos are read", "最多读取 2000 项待办"))
                break
            if (first := by_id.setdefault(todo.id, todo)) is not todo:
                first.spots += todo.spots
        self.plan.todos = list(by_id.values())
        in_body = self.plan.body_todos.items()
        self.plan.body_todos = {number: by_id[todo.id] for number, todo in in_body if todo.id in by_id}


def _written_spot(status: yaml.Node, source: str, offset: int) -> Spot:
    start, end, word = status.start_mark.index, status.end_mark.index, status.value.strip()
    if word and (at := source.rfind(word, start, end)) >= 0:
        return Spot(offset + at, offset + at + len(word))
    return Spot(offset + start, offset + end, " " if start == end else "")
