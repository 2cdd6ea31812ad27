"""Changing one value in a settings file while its comments and layout stay."""

import contextlib
import json
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import config_home, private_folder
from zhiling_tui.settings.document import (
    FRONT_MATTER,
    SettingsDocument,
    plain_key,
    read_source,
    split_front_matter,
)
from zhiling_tui.settings.load import settings_file

_PLAIN: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": 2**30}


def save_setting(key: Sequence[str], value: object) -> None:
    """Set a key, such as `["providers", "lab"]`, in the user's settings."""
    save_value(settings_file(private_folder(config_home())), key, value)


def save_value(path: Path, key: Sequence[str | int], value: object, mode: int | None = None) -> None:
    source = read_source(path) if path.exists() else ""
    document = split_front_matter(path)[0] if path.suffix.lower() == ".md" else SettingsDocument(path, source)
    expected = _with(document.data, key, value)
    if path.suffix.lower() == ".json":
        text = json.dumps(expected, ensure_ascii=False, indent=2) + "\n"
    else:
        text = _spliced(document.text, key, value)
        _require_only_that(path, text, expected)
    if path.suffix.lower() == ".md":
        body = source[front.end() :] if (front := FRONT_MATTER.match(source)) else source
        text = f"---\n{text}---\n{body}"
    before = decode(path.read_bytes()) if path.exists() else None
    if before and "\r\n" in before.text:
        text = text.replace("\n", "\r\n")
    write_atomically(path, before.encode(text) if before else text.encode(), mode=mode)


def _require_only_that(path: Path, text: str, expected: object) -> None:
    with contextlib.suppress(yaml.YAMLError):
        if yaml.safe_load(text) == expected:
            return
    raise UserError(
        tr(
            f"{path} is laid out so that this cannot be saved safely. Change it in the file.",
            f"{path} 的写法使此项无法安全保存，请直接修改文件。",
        )
    )


def _with(data: Any, key: Sequence[str | int], value: object) -> Any:
    if not key:
        return value
    if isinstance(data, list):
        return [_with(item, key[1:], value) if index == key[0] else item for index, item in enumerate(data)]
    data = data if isinstance(data, dict) else {}
    name = next((name for name in data if plain_key(name) == plain_key(key[0])), key[0])
    return data | {name: _with(data.get(name), key[1:], value)}


def _flow(value: object) -> str:
    """One line of YAML, which is valid at any depth."""
    style = '"' if "\\n" in json.dumps(value) else None
    return str(yaml.safe_dump([value], default_flow_style=True, default_style=style, **_PLAIN)).strip()[1:-1]


def _spliced(text: str, key: Sequence[str | int], value: object) -> str:
    node: Any = yaml.compose(text, yaml.SafeLoader)
    for depth, part in enumerate(key):
        if isinstance(node, yaml.SequenceNode):
            node = node.value[part]
            continue
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        if found := [child for name, child in pairs if plain_key(name.value) == plain_key(part)]:
            node = found[-1]
            continue
        entry = f"{_flow(part)}: {_flow(_with(None, key[depth + 1 :], value))}"
        if depth == 0 and not getattr(node, "flow_style", False):
            block = yaml.safe_dump(_with(None, key, value), **_PLAIN)
            return f"{text.rstrip()}\n{block}".lstrip("\n")
        if pairs:
            first = pairs[0][0].start_mark
            separator = ", " if node.flow_style else "\n" + " " * first.column
            return f"{text[: first.index]}{entry}{separator}{text[first.index :]}"
        value = _with(None, key[depth:], value)
        break
    start, end = node.start_mark.index, _end(node)
    end = start + len(text[start:end].rstrip())
    if getattr(node, "style", "") in ("|", ">") and isinstance(value, str) and value.strip():
        header, _, old = text[start:end].partition("\n")  # it may carry a comment
        indent = old[: len(old) - len(old.lstrip(" "))]
        block = textwrap.indent(value.rstrip("\n"), indent)
        keeps = "|" if value.endswith("\n") else "|-"
        return f"{text[:start]}{keeps}{header.lstrip('|>+-123456789')}\n{block}{text[end:]}"
    indented = isinstance(node, yaml.CollectionNode) and not node.flow_style
    return f"{text[:start]}{' ' if start == end or indented else ''}{_flow(value)}{text[end:]}"


def _end(node: yaml.Node) -> int:
    """A block's own end mark lies past the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end(last[1] if isinstance(last, tuple) else last)
    return int(node.end_mark.index)
