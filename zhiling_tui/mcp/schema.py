"""An MCP tool's name and schema, in a form that every provider accepts."""

import hashlib
import itertools
import re
from typing import Any

NAME_LIMIT = 64
DEPTH_LIMIT = 12
NODE_LIMIT = 1000  # references to references multiply
DESCRIPTION_LIMIT = 2000
Schema = dict[str, Any]
_TYPES = {dict: "object", list: "array", str: "string", int: "integer", float: "number", bool: "boolean"}
# A value that may be anything. Some providers want a type on every property.
_OPEN: list[Schema] = [{"type": kind} for kind in ("string", "number", "boolean", "object")] + [
    {"type": "array", "items": {}}
]


def safe_name(*parts: str) -> str:
    """A name that had to change ends in a digest of the original, so no two meet."""
    wanted = "__".join(parts)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    if name == wanted and len(name) <= NAME_LIMIT and not any("__" in f"{part}_" for part in parts[:-1]):
        return name
    return f"{name[: NAME_LIMIT - 9]}_{hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]}"


def tool_name(server: str, tool: str) -> str:
    return safe_name("mcp", server, tool)


def with_safe_parameters(schema: Schema) -> tuple[Schema, dict[str, str]]:
    """Also returns the server's name for each parameter. Anthropic refuses a request over one like `$top`."""
    safe = {
        name: name if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) else safe_name(name) or "_"
        for name in schema["properties"]
    }
    renamed = schema | {"properties": {safe[name]: each for name, each in schema["properties"].items()}}
    if "required" in schema:
        renamed["required"] = [safe[name] for name in schema["required"]]
    return renamed, {shown: name for name, shown in safe.items()}


def plain_schema(root: Schema) -> Schema:
    """No references or combined parts, and `anyOf` only below the top. The server checks what is lost."""
    return _one_object(_Simplifier(root).objects())


class _Simplifier:
    """Turns each part of one schema into its forms: the plain schemas of which a value must fit one."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._nodes = itertools.count()

    def objects(self) -> list[Schema]:
        return [form for form in self._merged(self._flattened(self._root, 0), ()) if form["type"] == "object"]

    def _merged(self, flat: list[Schema], above: tuple[int, ...]) -> list[Schema]:
        forms = [form for schema in flat for form in self._typed(schema, above)]
        merged: list[Schema] = []
        for form in forms:
            alike = next((m for m in merged if "enum" in m and m["type"] == form["type"]), None)
            if alike and "enum" in form:
                alike["enum"] = list(dict.fromkeys(alike["enum"] + form["enum"]))
            elif form not in merged:
                merged.append(form)
        return merged

    def value(self, given: Any, above: tuple[int, ...]) -> Schema:
        """`above` holds the parts that this one lies in, to which a reference may lead back."""
        flat = self._flattened(given, 0)
        forms = self._merged(flat, above) or _OPEN
        plain: Schema = dict(forms[0]) if len(forms) == 1 else {"anyOf": forms}
        texts = [*(schema.get("description") for schema in flat), plain.get("description")]
        if text := " ".join(dict.fromkeys(each for each in texts if isinstance(each, str))):
            plain["description"] = text[:DESCRIPTION_LIMIT]
        return plain

    def _flattened(self, given: Any, depth: int) -> list[Schema]:
        """Its alternatives, each with its reference followed and its parts combined."""
        schema = dict(given) if isinstance(given, dict) else {}
        parts = [[each] for each in _listed(schema.pop("allOf", None))]
        parts += [options for key in ("anyOf", "oneOf") if (options := _listed(schema.pop(key, None)))]
        if target := self._target(schema):
            parts.append([target])
        schema.pop("$ref", None)
        flat = [schema]
        for options in parts:
            if depth >= DEPTH_LIMIT or next(self._nodes) >= NODE_LIMIT:
                break
            choices = [each for option in options for each in self._flattened(option, depth + 1)]
            pairs = itertools.islice(itertools.product(flat, choices), NODE_LIMIT)
            flat = [_combined(own, other) for own, other in pairs]
        return flat

    def _target(self, schema: Schema) -> Schema:
        if not isinstance(reference := schema.get("$ref"), str) or not reference.startswith("#"):
            return {}
        target: Any = self._root
        for part in reference.split("/")[1:]:
            key = part.replace("~1", "/").replace("~0", "~")
            if isinstance(target, list):
                target = {str(at): each for at, each in enumerate(target)}
            target = target.get(key) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else {}

    def _typed(self, schema: Schema, above: tuple[int, ...]) -> list[Schema]:
        declared = _listed(schema.get("type")) or [schema.get("type")]
        choices = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
        if declared == ["null"] or choices == [None]:
            return []
        kinds = [each for each in declared if each in _TYPES.values()]
        kinds = kinds or [
            kind for key, kind in (("properties", "object"), ("items", "array")) if key in schema
        ]
        kinds = kinds or list(dict.fromkeys(_TYPES[type(each)] for each in choices if each is not None))
        return [self._form(schema, kind, choices, above) for kind in kinds] or _OPEN

    def _form(self, schema: Schema, kind: str, choices: list[Any], above: tuple[int, ...]) -> Schema:
        form: Schema = {"type": kind}
        if kind == "string" and (words := [each for each in choices if isinstance(each, str)]):
            form["enum"] = words
        elif choices:  # Gemini takes only strings as an `enum`
            form["description"] = f"One of: {', '.join(map(str, choices))}"[:DESCRIPTION_LIMIT]
        if kind not in ("object", "array"):
            return form

        def inner(member: Any) -> Schema:
            if id(member) in above or len(above) >= DEPTH_LIMIT or next(self._nodes) >= NODE_LIMIT:
                return {}
            return self.value(member, (*above, id(member)))

        if kind == "array":
            return form | {"items": inner(schema.get("items"))}
        if named := _mapping(schema.get("properties")):
            form["properties"] = {name: inner(each) or {"anyOf": _OPEN} for name, each in named.items()}
        if required := [name for name in named if name in _listed(schema.get("required"))]:
            form["required"] = required
        if others := schema.get("additionalProperties"):
            form["additionalProperties"] = True if others is True else inner(others)
        return form


def _combined(own: Schema, other: Schema) -> Schema:
    """What fits both."""
    both = other | own
    if "properties" in own and "properties" in other:
        mine, theirs = _mapping(own["properties"]), _mapping(other["properties"])
        shared = {name: {"allOf": [mine[name], theirs[name]]} for name in mine if name in theirs}
        both["properties"] = mine | theirs | shared
    both["required"] = _listed(own.get("required")) + _listed(other.get("required"))
    return both


def _one_object(forms: list[Schema]) -> Schema:
    """One object with the properties of all: providers refuse alternatives at the top."""
    options: dict[str, list[Schema]] = {}
    for form in forms:
        for name, each in form.get("properties", {}).items():
            options.setdefault(name, []).append(each)
    properties = {
        name: found[0] if len(found) == 1 else _Simplifier({}).value({"anyOf": found}, ())
        for name, found in options.items()
    }
    merged: Schema = {"type": "object", "properties": properties}
    if required := [name for name in options if all(name in form.get("required", ()) for form in forms)]:
        merged["required"] = required
    if others := next(filter(None, (form.get("additionalProperties") for form in forms)), None):
        merged["additionalProperties"] = others
    return merged


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _mapping(value: object) -> Schema:
    return value if isinstance(value, dict) else {}


def prompt_command(server: str, prompt: str) -> str:
    """What the user types after the slash."""
    return re.sub(r"[\s/]+", "_", f"mcp__{server}__{prompt}")
