"""An MCP tool's name and schema, in a form that every provider accepts."""

import hashlib
import itertools
import re
from typing import Any

NAME_LIMIT = 64
DEPTH_LIMIT = 12
NODE_LIMIT = 1000  # references to references multiply
DESCRIPTION_LIMIT = 2000
_TYPES = ("object", "array", "string", "integer", "number", "boolean")


def safe_name(*parts: str) -> str:
    """A name that had to change ends in a digest of the original, so no two meet."""
    wanted = "__".join(parts)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    if name == wanted and len(name) <= NAME_LIMIT and not any("__" in f"{part}_" for part in parts[:-1]):
        return name
    return f"{name[: NAME_LIMIT - 9]}_{hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]}"


def tool_name(server: str, tool: str) -> str:
    return safe_name("mcp", server, tool)


def plain_schema(root: dict[str, Any]) -> dict[str, Any]:
    """No references, unions or untyped values. The server still checks what is lost."""
    nodes = itertools.count()

    def plain(schema: Any, above: tuple[int, ...]) -> dict[str, Any]:
        schema = _resolved(schema, root)
        kind = _type(schema) if above else "object"
        result: dict[str, Any] = {"type": kind}
        if isinstance(description := schema.get("description"), str) and above:
            result["description"] = description[:DESCRIPTION_LIMIT]
        if kind == "string" and (words := [each for each in _choices(schema) if isinstance(each, str)]):
            result["enum"] = words
        members = schema.get("items" if kind == "array" else "properties")
        if id(members) in above or len(above) >= DEPTH_LIMIT or next(nodes) >= NODE_LIMIT:
            members = None
        inside = (*above, id(members))
        if kind == "array":
            result["items"] = {"type": "string"} if members is None else plain(members, inside)
        elif kind == "object":
            named = members if isinstance(members, dict) else {}
            result["properties"] = {name: plain(each, inside) for name, each in named.items()}
            if required := [name for name in named if name in _listed(schema.get("required"))]:
                result["required"] = required
        return result

    return plain(root, ())


def _resolved(given: Any, root: dict[str, Any]) -> dict[str, Any]:
    """With its reference followed, or as the first of its alternatives."""
    schema: dict[str, Any] = dict(given) if isinstance(given, dict) else {}
    for _ in range(DEPTH_LIMIT):
        target: Any = None
        if isinstance(reference := schema.pop("$ref", None), str):
            target = root
            for part in reference.split("/")[1:]:
                key = part.replace("~1", "/").replace("~0", "~")
                target = target.get(key) if isinstance(target, dict) else None
        else:
            options = [each for key in ("allOf", "anyOf", "oneOf") for each in _listed(schema.pop(key, None))]
            target = next((o for o in options if isinstance(o, dict) and o.get("type") != "null"), None)
        if not isinstance(target, dict):
            break
        schema = target | schema
    return schema


def _type(schema: dict[str, Any]) -> str:
    declared = _listed(schema.get("type")) or [schema.get("type")]
    if kind := next((each for each in declared if each in _TYPES), None):
        return str(kind)
    if "properties" in schema or "items" in schema:
        return "object" if "properties" in schema else "array"
    example = next(iter(_choices(schema)), schema.get("default"))
    return {bool: "boolean", int: "integer", float: "number"}.get(type(example), "string")


def _choices(schema: dict[str, Any]) -> list[Any]:
    return [schema["const"]] if "const" in schema else _listed(schema.get("enum"))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
