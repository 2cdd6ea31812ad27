"""Reading YAML or JSON that a person typed into typed values, with faults placed by file, line and key."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
import yaml

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, storable

QUICK_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
SIZE_LIMIT = 4 * 1024 * 1024
DEPTH_LIMIT = 32
ALIAS_LIMIT = 24  # aliases of aliases multiply
FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_LEADING_TABS = re.compile(r"^\t+", re.MULTILINE)
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*[]}])", re.DOTALL)
_WORDS = {"yes": "true", "on": "true", "是": "true", "开": "true"} | dict.fromkeys(
    ("no", "off", "否", "关"), "false"
)

S = TypeVar("S", bound=msgspec.Struct)
Key = Sequence[str | int]


def plain_key(key: object) -> str:
    """`baseURL`, `base_url` and `base-url` are one key."""
    return re.sub(r"[-_\s]", "", str(key)).lower()


def nearest(word: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(word[:80], list(known), 1, 0)[0]


def read_source(path: Path) -> str:
    try:
        return read_text(path, SIZE_LIMIT)
    except UserError as error:
        raise UsageError(str(error)) from None


class SettingsDocument:
    """The keys and values of one file, or of its front matter."""

    def __init__(self, path: Path, text: str, first_line: int = 1) -> None:
        self.path = path
        self.text = _LEADING_TABS.sub(lambda tabs: "  " * len(tabs[0]), text) if _uses_tabs(text) else text
        self.first_line = first_line
        self.warnings: list[str] = []
        self.data = self._parse()

    def _parse(self) -> dict[Any, Any]:
        try:
            if self.path.suffix.lower() == ".json":
                self.text = _strict_json(self.text)
                data = json.loads((self.text.strip() and self.text) or "{}", strict=False)
            else:
                try:
                    data = self._load(QUICK_LOADER)
                except yaml.YAMLError:
                    data = self._load(yaml.SafeLoader)  # which places a fault better
        except json.JSONDecodeError as error:
            raise self._unreadable(error.lineno - 1, error.msg) from None
        except yaml.MarkedYAMLError as error:
            mark = error.context_mark or error.problem_mark
            raise self._unreadable(mark.line if mark else 0, error.problem or "") from None
        except Exception as error:  # a value that does not fit its YAML tag raises any kind
            raise self._unreadable(0, one_line(str(error), 80)) from None
        if not isinstance(data, dict | None):
            problem = tr("expected lines of `key: value`", "应为“键: 值”，冒号用半角，后接空格")
            raise self._unreadable(0, problem)
        return data or {}

    def _load(self, loader: Any) -> Any:
        depth = aliases = 0
        for event in yaml.parse(self.text, loader):
            if isinstance(event, yaml.AliasEvent):
                aliases += 1
            if aliases > ALIAS_LIMIT:
                raise ValueError(tr(f"over {ALIAS_LIMIT} aliases", f"别名超过 {ALIAS_LIMIT} 个"))
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > DEPTH_LIMIT:
                raise ValueError(tr(f"nested over {DEPTH_LIMIT} deep", f"嵌套超过 {DEPTH_LIMIT} 层"))
        return yaml.load(self.text, loader)

    def _unreadable(self, line: int, problem: str) -> UsageError:
        place = f"{self.path}:{line + self.first_line}"
        return UsageError(
            tr(
                f"{place}: cannot be read ({problem}). Mend the file there.",
                f"{place}：无法解析（{problem}）。请修改此处。",
            )
        )

    def place(self, key: Key) -> str:
        """`file:line: a.b`, with the line of the deepest part of the key that exists."""
        line = 0
        try:
            node = yaml.compose(self.text.replace("\t", " "), yaml.SafeLoader)
        except (yaml.YAMLError, RecursionError):  # JSON, which YAML cannot always follow
            node = None
        for part in key:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                marker = node = node.value[part]
            elif isinstance(node, yaml.MappingNode):
                pairs = [pair for pair in node.value if plain_key(pair[0].value) == plain_key(part)]
                if not pairs:
                    break
                marker, node = pairs[-1]
            else:
                break
            line = marker.start_mark.line
        named = one_line(".".join(map(str, key)), 80)
        return f"{self.path}:{line + self.first_line}: {named}".removesuffix(": ")

    def read(self, kind: type[S], value: object, key: Key = ()) -> S:
        return kind(**self.fields(kind, value, key))

    def fields(self, kind: type[msgspec.Struct], value: object, key: Key = ()) -> dict[str, Any]:
        """The fields of `kind` that `value` sets. An unknown key only warns."""
        if not isinstance(value, dict):
            raise self.wrong(key, value, tr("keys and values", "一组键值"))
        every = msgspec.structs.fields(kind)
        known = {plain_key(name): field for field in every for name in (field.name, field.encode_name)}
        found = {}
        for name, item in value.items():
            if (field := known.get(plain_key(name))) is None:
                near = known[nearest(plain_key(name), known)].encode_name
                place = self.place([*key, name])
                self.warnings.append(
                    tr(
                        f"{place} is not a known key and is ignored. The nearest is {near}.",
                        f"{place} 无法识别，已忽略。最接近的是 {near}。",
                    )
                )
            elif item is not None:
                found[field.name] = self._convert(field.type, item, [*key, name])
        for field in known.values():
            if field.required and field.name not in found:
                place, name = self.place(key), field.encode_name
                raise UsageError(tr(f"{place} lacks {name}. Add it.", f"{place} 缺少 {name}，请补上。"))
        return found

    def _convert(self, kind: Any, value: Any, key: Key) -> Any:
        origin, inner = get_origin(kind), get_args(kind)
        value = storable(value) if isinstance(value, str) else value
        if origin in (Union, UnionType):
            is_listed = isinstance(value, list) and get_origin(inner[-1]) is list
            return self._convert(inner[-1 if is_listed else 0], value, key)
        if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
            return self.read(kind, value, key)
        if kind is Any:
            return value
        if origin is dict and isinstance(value, dict):
            return {
                str(name): self._convert(inner[1], item, [*key, name])
                for name, item in value.items()
                if item is not None
            }
        if origin is list and isinstance(value, list):
            return [self._convert(inner[0], item, [*key, index]) for index, item in enumerate(value)]
        if kind is str and type(value) in (int, float, date):
            return str(value)
        if isinstance(value, str) and kind is not str:
            value = value.strip().lower()
            value = _WORDS.get(value, value) if kind is bool else value
            value = re.split("[-_.]", value)[0] if "zh" in inner else value  # a locale such as zh_CN
        try:
            return msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError:
            raise self.wrong(key, value, _expected(kind)) from None

    def wrong(self, key: Key, value: object, expected: str) -> UsageError:
        shown = "…" if isinstance(value, list | dict) else one_line(str(value), 40)
        place = self.place(key)
        return UsageError(
            tr(f"{place} is {shown}; it must be {expected}.", f"{place} 的值是 {shown}，应为{expected}。")
        )


def _strict_json(text: str) -> str:
    """Without comments and trailing commas, and with every line where it was."""
    for loose in (_COMMENT, _LAST_COMMA):
        text = loose.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return text


def _uses_tabs(text: str) -> bool:
    """Indented with tabs alone, which YAML forbids but editors produce."""
    return "\n\t" in text and "\n " not in text


def _expected(kind: Any) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Literal:
        return tr(f"one of {', '.join(inner)}", f" {'、'.join(inner)} 之一")
    if hasattr(kind, "__metadata__"):
        return tr(f"a whole number of at least {inner[1].ge}", f"不小于 {inner[1].ge} 的整数")
    names = {
        bool: tr("true or false", " true 或 false"),
        str: tr("text", "文本"),
        list: tr("a list", "列表"),
    }
    return names.get(origin or kind, tr("keys and values", "一组键值"))


def split_front_matter(path: Path) -> tuple[SettingsDocument, str]:
    """A Markdown file's front matter, which may be absent, and its body."""
    text = read_source(path)
    if match := FRONT_MATTER.match(text):
        return SettingsDocument(path, match[1], text.count("\n", 0, match.start(1)) + 1), text[
            match.end() :
        ].strip()
    if stray := re.search(r"(?im)^\s*tool[-_ ]?policy\s*[:：]", text[:2000]):  # as a body, it would be lost
        place = f"{path}:{text.count(chr(10), 0, stray.end()) + 1}"
        raise UsageError(
            tr(
                f"{place}: toolPolicy is outside the front matter, which needs an opening and a closing ---.",
                f"{place}：toolPolicy 不在文件头中。文件头须以 --- 开始，并以 --- 结束。",
            )
        )
    return SettingsDocument(path, ""), text.strip()
