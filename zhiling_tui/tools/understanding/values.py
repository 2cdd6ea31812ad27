"""Fitting a value to its schema, where it has one plain meaning there."""

import ast
import json
import re
import shlex
import warnings
from typing import Any

from zhiling_tui.mcp.schema import Schema
from zhiling_tui.tools.understanding.names import folded, own_names

_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NEVER_JSON = ("path", "to", "command", "args", "pattern", "glob", "url", "name", "id", "patch")


class _Decimal(float):
    """A number that remembers how it was written: as text, 3.10 is not 3.1."""

    def __init__(self, written: str) -> None:
        self.written = written


def loaded(text: str) -> Any:
    """The value of JSON, or of a dict or list written as in Python. None if it is neither."""
    text = text.strip()
    try:
        # Python joins neighbouring strings, which would swallow the quotes of an unescaped docstring.
        if re.match(r"[\[{\s]+'", text) and "'''" not in text:
            with warnings.catch_warnings(action="ignore"):
                text = json.dumps(ast.literal_eval(text))
        return json.loads(text, strict=False, parse_float=_Decimal)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def fitted_object(given: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """With the schema's names and types. What does not fit is left as it is, for the tool to refuse."""
    properties = schema.get("properties", {})
    return {
        name: _fitted(value, properties[name], name) if name in properties else value
        for name, value in own_names(given, schema).items()
    }


def _fitted(value: Any, schema: Schema, name: str) -> Any:
    forms = [form for form in schema.get("anyOf", [schema]) if "type" in form]
    if not (fitting := [form for form in forms if _is(value, form["type"])]):
        converted = ((_converted(value, form, name), form) for form in forms if value is not None)
        value, form = next((each for each in converted if each[0] is not None), (value, {}))
        fitting = [form]
    if len(fitting) > 1 or not (form := fitting[0]):
        return value
    if isinstance(value, list):
        return [_fitted(item, form["items"], "") for item in value]
    if isinstance(value, dict):
        return fitted_object(value, form)
    alike = [choice for choice in form.get("enum", ()) if folded(choice) == folded(value)]
    return alike[0] if len(alike) == 1 else value


def _is(value: Any, kind: str) -> bool:
    return isinstance(value, _TYPES[kind]) and isinstance(value, bool) == (kind == "boolean")


def _converted(value: Any, form: Schema, name: str) -> Any:
    """None if the value does not plainly mean one of that form."""
    kind = form["type"]
    if kind == "string":
        return _as_text(value, name)
    if kind == "boolean":
        return _TRUTHS.get(str(value).strip().lower())
    read = loaded(value) if isinstance(value, str) else value
    if kind == "integer" and isinstance(read, float) and read.is_integer():
        return int(read)
    if _is(read, kind):
        return read
    if kind == "array" and isinstance(read, dict):
        return [read]
    if kind == "array" and value != "" and not str(value).lstrip().startswith(("[", "{")):
        return [value]
    return None


def _as_text(value: Any, name: str) -> str | None:
    if isinstance(value, _Decimal):
        return value.written
    if not isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        if name in ("command", "args"):
            return _command_line(value, name == "command")
        return value[0] if len(value) == 1 and name != "content" else None  # lines, or a JSON list?
    return None if name in _NEVER_JSON else json.dumps(value, ensure_ascii=False, indent=2)


def _command_line(words: list[str], has_program: bool) -> str | None:
    if len(words) == 1:
        return words[0]
    if len(words) == 3 and re.fullmatch(r"(.*/)?(ba)?sh -l?c", " ".join(words[:2])):
        return words[2]
    if (has_program and " " in words[0]) or {"&&", "||", "|", ">", ">>", "<", "2>&1"} & set(words):
        return None  # these are not one program's arguments
    return shlex.join(words)
