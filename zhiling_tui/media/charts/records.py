"""The usual shapes of JSON data, as rows of text."""

import json
from typing import Any

from zhiling_tui.base.errors import Refusal

MOST_COLUMNS = 5000


def json_rows(text: str, notes: list[str]) -> tuple[list[str], list[list[str]]]:
    """The columns' names, if there are any, and the rows."""
    try:
        names, rows = _table(_parse(text), notes)
    except json.JSONDecodeError as error:
        raise Refusal(f"The JSON is broken at line {error.lineno}: {error.msg}.") from None
    except RecursionError:
        raise Refusal("The JSON is nested too deeply to be a table.") from None
    return [str(name) for name in names], [[_text(cell) for cell in row] for row in rows]


def _parse(text: str) -> Any:
    """One value, or one on each line. Numbers stay as they were written."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
    values, end = [], 0
    while end < len(text):
        if text[end].isspace():
            end += 1
        else:
            value, end = decoder.raw_decode(text, end)
            values.append(value)
    return values[0] if len(values) == 1 else values


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else str(cell)[:40]


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _table(data: Any, notes: list[str]) -> tuple[list[Any], list[Any]]:
    if isinstance(data, dict):
        return _keyed(data, notes)
    if all(isinstance(row, dict) for row in data):
        records = [_flat(row) for row in data]
        names = list(dict.fromkeys(name for record in records for name in record))
        if len(names) > MOST_COLUMNS:
            raise Refusal(f"The records have over {MOST_COLUMNS} different keys.")
        return names, [[record.get(name) for name in names] for record in records]
    if any(isinstance(row, dict) for row in data):
        raise Refusal("The JSON list mixes objects with other values. Save the rows alone.")
    return [], [row if isinstance(row, list) else [row] for row in data]


def _keyed(data: dict[str, Any], notes: list[str]) -> tuple[list[Any], list[Any]]:
    lists = {key: value for key, value in _flat(data).items() if isinstance(value, list) and value}
    tables = [key for key, value in lists.items() if isinstance(value[0], dict | list)]
    if tables == ["data"] and "columns" in lists and isinstance(lists["data"][0], list):
        return lists["columns"], _table(lists["data"], notes)[1]
    if len(tables) > 1:
        raise Refusal(f"The JSON holds several tables ({', '.join(tables[:10])}). Save one of them alone.")
    if tables:
        notes.append(f"The rows are those under the key {tables[0]!r}.")
        return _table(lists[tables[0]], notes)
    if len({len(column) for column in lists.values()}) > 1:
        lengths = ", ".join(f"{key}: {len(column)}" for key, column in list(lists.items())[:10])
        raise Refusal(f"The JSON lists differ in length ({lengths}), so they do not form rows.")
    if lists:
        return list(lists), list(zip(*lists.values(), strict=True))
    if data and all(isinstance(value, dict) for value in data.values()):
        return _table([{"(key)": key} | value for key, value in data.items()], notes)
    return ["key", "value"], list(data.items())
