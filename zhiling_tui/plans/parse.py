"""Reading a plan in any of its shapes, noting where each state stands so it can be changed in place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from zhiling_tui.base.language import tr

TODO_STATES = ("pending", "in_progress", "completed", "cancelled")
BOX_MARKS = {"pending": " ", "in_progress": "~", "completed": "x", "cancelled": "-"}
GLYPHS = {"pending": "○", "in_progress": "▸", "completed": "✓", "cancelled": "✗"}
_SYNONYMS = {"done": "completed", "canceled": "cancelled", "inprogress": "in_progress"}
_NESTING_LIMIT = 32

_OPENING = re.compile(r"\s*---[ \t]*\r?\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*\r?$\n?", re.MULTILINE)
_LINE = re.compile(r"^.*$", re.MULTILINE)
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_BULLET = r"(?:[-*+]|\d+[.)])"
_MARK_START = re.compile(rf"""\s*(?:{_BULLET}\s*)?(?:\[.\]\s*)?["']?MARK\s*\[""", re.IGNORECASE)
_MARK = re.compile(
    r"""\s*id\s*[:：]\s*["'“]?(?P<id>[^,，"'”]+)["'”]?\s*[,，]
        \s*status\s*[:：]\s*["'“]?(?P<state>\w+(?:[ -]\w+)?)["'”]?\s*[,，]
        \s*content\s*[:：](?P<content>.*)\]""",
    re.IGNORECASE | re.VERBOSE,
)
_BOX = re.compile(rf"\s*{_BULLET}\s+\[([ xX~-])\]\s+(\S.*)")
_KEY = re.compile(r"^([A-Za-z_][\w-]*)[ \t]*[:：][ \t]*", re.MULTILINE)
_HEADING = re.compile(r"#\s+(\S.*)")


@dataclass(frozen=True)
class Spot:
    """Where a state is written: `text[start:end]`, to be replaced by `before + state + after`."""

    start: int
    end: int
    before: str = ""
    after: str = ""
    box: bool = False


@dataclass
class Todo:
    id: str
    content: str
    status: str
    spots: list[Spot] = field(default_factory=list)

    @property
    def open(self) -> bool:
        return self.status in ("pending", "in_progress")


@dataclass
class Plan:
    name: str = ""
    overview: str = ""
    status: str = ""
    session_id: str = ""
    body: str = ""
    todos: list[Todo] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    status_spot: Spot | None = None

    @property
    def closed(self) -> int:
        return sum(not todo.open for todo in self.todos)

    @property
    def progress(self) -> str:
        return f"{self.closed}/{len(self.todos)}" if self.todos else ""


def status_label(status: str) -> str:
    labels = {
        "draft": tr("draft", "草稿"),
        "in_progress": tr("in progress", "进行中"),
        "completed": tr("completed", "已完成"),
    }
    return labels.get(status, status)


def plain_state(word: str) -> str:
    state = re.sub(r"[ -]", "_", word.strip().lower())
    return _SYNONYMS.get(state, state)


def parse_plan(text: str) -> Plan:
    """Never fails: what cannot be read is listed in `faults`."""
    return _Reader(text).plan


def _compose(text: str) -> yaml.Node | None:
    if re.search(rf"[\[{{]{{{_NESTING_LIMIT}}}", text):
        raise yaml.YAMLError
    try:
        node: yaml.Node | None = yaml.compose(text.replace("\t", " "), yaml.SafeLoader)
    except RecursionError:
        raise yaml.YAMLError from None
    return node


def _unquoted(text: str) -> str:
    text = text.strip()
    if len(text) > 1 and text[0] + text[-1] in ('""', "''", "“”"):
        return text[1:-1].replace('\\"', '"')
    return text


def _prose_lines(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Lines outside fenced code, where a todo is only an example."""
    fence = ""
    for line in _LINE.finditer(text, start, end):
        marker = _FENCE.match(line[0])
        if marker and (not fence or (marker[1].startswith(fence) and marker[1] == line[0].strip())):
            fence = "" if fence else marker[1]
        elif not fence:
            yield line


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.plan = Plan()
        self._found: list[Todo] = []
        body = self._read_front_matter()
        lines = list(_prose_lines(text, body, len(text)))
        for line in lines:
            self._read_mark(line)
        self._merge_found()
        if not self.plan.todos:
            self._read_boxes(lines)
        headings = (match[1].strip() for line in lines if (match := _HEADING.match(line[0])))
        self.plan.name = self.plan.name or next(headings, "")
        self.plan.body = text[body:].replace("\r\n", "\n").strip()
        if not self.plan.status:
            states = {todo.status for todo in self.plan.todos} - {"cancelled"}
            finished = states == {"completed"}
            self.plan.status = (
                "completed" if finished else "draft" if states <= {"pending"} else "in_progress"
            )

    def _fault(self, offset: int, problem: str) -> None:
        line = self.text.count("\n", 0, offset) + 1
        self.plan.faults.append(tr(f"line {line}: {problem}", f"第 {line} 行：{problem}"))

    def _read_front_matter(self) -> int:
        """Returns where the body starts. Keys are read one by one, so a broken one spoils no other."""
        if not (opening := _OPENING.match(self.text)):
            return 0
        start = opening.end()
        if closing := _CLOSING.search(self.text, start):
            end, body = closing.span()
        else:
            self._fault(start - 1, tr("the front matter has no closing ---", "文件头缺少结尾的 ---"))
            heading = self.text.find("\n#", start)
            end = body = len(self.text) if heading < 0 else heading
        lines = _LINE.finditer(self.text, start, end)
        # Blanks stand in for all that is not YAML, so that offsets stay those of the file.
        front = "\n" * start + "\n".join(
            " " * len(line[0]) if self._read_mark(line) else line[0] for line in lines
        )
        keys = list(_KEY.finditer(front))
        for key, following in zip(keys, [*(key.start() for key in keys[1:]), end], strict=False):
            name = key[1].lower().replace("sessionid", "session_id")
            if name == "todos":
                self._read_yaml_todos(front[key.end() : following], key.end())
            elif name in ("name", "overview", "status", "session_id"):
                self._read_scalar(name, front[key.end() : following], key.end())
        return body

    def _read_scalar(self, name: str, source: str, offset: int) -> None:
        try:
            node = _compose(f"key: {source}")
            node = node.value[0][1] if node else None
        except yaml.YAMLError:
            node = None  # the desktop client does not quote text with a colon in it
        value = node.value.strip() if isinstance(node, yaml.ScalarNode) else " ".join(source.split())
        if name == "status" and (word := re.search(r"\w[\w-]*", source)):
            self.plan.status_spot = Spot(offset + word.start(), offset + word.end())
            value = plain_state(value)
        setattr(self.plan, name, value)

    def _read_yaml_todos(self, source: str, offset: int) -> None:
        try:
            return self._read_items(_compose(source), offset)
        except yaml.YAMLError:
            bullets = list(re.finditer(r"^[ \t]*- ", source, re.MULTILINE))
        starts = [bullet.start() for bullet in bullets if bullet[0] == bullets[0][0]] or [0]
        for start, end in zip(starts, [*starts[1:], len(source)], strict=True):
            try:
                self._read_items(_compose(source[start:end]), offset + start)
            except yaml.YAMLError:
                self._read_typed_item(source[start:end], offset + start)
        return None

    def _read_typed_item(self, source: str, offset: int) -> None:
        """A todo that is not YAML, most often for a colon in its text."""
        lines = re.finditer(r"^[ \t-]*(id|content|status)[:：][ \t]*(.*\S)", source, re.MULTILINE)
        fields = {line[1]: line for line in lines}
        state = re.search(r"\w[\w-]*", fields["status"][2]) if "status" in fields else None
        if state is None or len(fields) < 3:
            self._fault(offset, tr("this todo cannot be read", "无法解析这条待办"))
            return
        start = offset + fields["status"].start(2)
        spot = Spot(start + state.start(), start + state.end())
        self._add(_unquoted(fields["id"][2].split(" #")[0]), _unquoted(fields["content"][2]), state[0], spot)

    def _read_items(self, node: yaml.Node | None, offset: int) -> None:
        if node is not None and not isinstance(node, yaml.SequenceNode):
            raise yaml.YAMLError
        for item in node.value if node else []:
            start = offset + item.start_mark.index
            pairs = item.value if isinstance(item, yaml.MappingNode) else []
            fields = {str(key.value).lower(): value for key, value in pairs if isinstance(value.value, str)}
            if "id" not in fields:
                self._fault(start, tr("this todo has no id", "这条待办缺少 id"))
                continue
            if status := fields.get("status"):
                quote = int(status.style in ('"', "'"))
                first, last = offset + status.start_mark.index + quote, offset + status.end_mark.index - quote
                spot = Spot(first, last, " " if first == last and not quote else "")
            else:
                first = offset + pairs[0][0].start_mark.index
                newline = "\r\n" if "\r\n" in self.text else "\n"
                indent = " " * (first - self.text.rfind("\n", 0, first) - 1)
                spot = Spot(first, first, "status: ", ", " if item.flow_style else newline + indent)
            content = fields.get("content", fields["id"]).value.strip()
            self._add(fields["id"].value, content, (status and status.value) or "pending", spot)

    def _read_mark(self, line: re.Match[str]) -> bool:
        if not (start := _MARK_START.match(line[0])):
            return False
        if mark := _MARK.match(line[0], start.end()):
            spot = Spot(line.start() + mark.start("state"), line.start() + mark.end("state"))
            self._add(mark["id"], _unquoted(mark["content"]), mark["state"], spot)
        else:
            self._fault(line.start(), tr("this MARK line is incomplete", "这一行 MARK 不完整"))
        return True

    def _add(self, todo_id: str, content: str, word: str, spot: Spot) -> None:
        state = plain_state(word)
        if state not in TODO_STATES:
            self._fault(spot.start, tr(f"{word} is not a todo state", f"{word} 不是有效的待办状态"))
            state = "pending"
        self._found.append(Todo(todo_id.strip(), content, state, [spot]))

    def _merge_found(self) -> None:
        """One id is one todo. Its first place gives the state; a change rewrites every place."""
        by_id: dict[str, Todo] = {}
        for todo in sorted(self._found, key=lambda todo: todo.spots[0].start):
            if (first := by_id.setdefault(todo.id, todo)) is not todo:
                first.spots += todo.spots
        self.plan.todos = list(by_id.values())

    def _read_boxes(self, lines: list[re.Match[str]]) -> None:
        states = {mark: state for state, mark in BOX_MARKS.items()}
        for line in lines:
            if box := _BOX.match(line[0]):
                spot = Spot(line.start() + box.start(1), line.start() + box.end(1), box=True)
                number = str(len(self.plan.todos) + 1)
                self.plan.todos.append(Todo(number, box[2].strip(), states[box[1].lower()], [spot]))
