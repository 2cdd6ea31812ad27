"""What a tool is: a typed function whose signature is its schema and whose docstring is its description."""

import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal

import msgspec

from zhiling_tui.base.errors import Refusal
from zhiling_tui.mcp.schema import plain_schema
from zhiling_tui.providers.messages import ToolSchema


class Effect(Enum):
    """What a tool may do, which decides the modes that offer it and what may run beside it."""

    READ = auto()  # changes nothing; may run beside other reads
    ASK = auto()  # changes nothing
    WRITE = auto()
    RUN = auto()
    DELEGATE = auto()  # may run beside other sub-sessions


@dataclass
class Result:
    """What a tool call gives back: text for the model, and details for the screen."""

    output: str  # for the model; the rest is for the screen
    ok: bool = True
    summary: str = ""
    added: int = 0
    removed: int = 0
    markdown: str = ""
    images: list[str] = field(default_factory=list)


ToolFunction = Callable[..., Awaitable[Result]]
Switch = Literal["web", "no web", "board", "debug", "skills", "git", "cluster"] | None


class Tool:
    """A function that the model can call, with its schema and the conditions for offering it."""

    is_builtin = True
    foreign_name = ""  # what other agents call an MCP tool
    server_modes: object = None  # the `for_modes` of its MCP server, which its own cannot widen

    def __init__(
        self, function: ToolFunction, effect: Effect, for_modes: list[str] | None, needs: Switch
    ) -> None:
        self.name = function.__name__
        self.effect = effect
        self.for_modes = for_modes
        self.needs = needs
        self.function = function

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields: list[Any] = [
            (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)
            for p in parameters
        ]
        return msgspec.defstruct(self.name, fields, forbid_unknown_fields=True)

    @cached_property
    def schema(self) -> ToolSchema:
        schema = msgspec.json.schema(self._arguments)
        description = " ".join((self.function.__doc__ or "").split())
        return ToolSchema(self.name, description, _plain(schema, schema["$defs"]))

    @cached_property
    def accepted(self) -> dict[str, Any]:
        """The schema of all that `parse` takes, where `schema` shows the model one type for each argument."""
        return plain_schema(msgspec.json.schema(self._arguments))

    def parse(self, arguments: str) -> dict[str, Any]:
        """The model's JSON as keyword arguments for `function`, or a `Refusal` that shows the schema."""
        try:
            given = json.loads(arguments.strip() or "{}", strict=False)
            if isinstance(given, dict):
                given = {name: value for name, value in given.items() if value is not None}
            msgspec.json.encode(given)  # fails on a lone surrogate, which no file could hold
            return msgspec.structs.asdict(msgspec.convert(given, self._arguments, strict=False))
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            kind = "not valid JSON" if isinstance(error, json.JSONDecodeError) else "wrong"
            expected = json.dumps(self.schema.parameters, separators=(",", ":"))
            raise Refusal(
                f"The arguments are {kind}: {error}. Call {self.name} again with: {expected}"
            ) from None


def tool(
    effect: Effect, for_modes: list[str] | None = None, needs: Switch = None
) -> Callable[[ToolFunction], Tool]:
    return lambda function: Tool(function, effect, for_modes, needs)


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """No references, unions or untyped enums: some provider rejects each of them."""
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _plain(next(option for option in schema["anyOf"] if option.get("type") != "null"), definitions)
    plain = {"type": "string"} | {key: schema[key] for key in ("type", "enum", "required") if schema.get(key)}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _plain(item, definitions) for name, item in schema["properties"].items()}
    return plain
