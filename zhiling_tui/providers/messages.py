"""What goes to a model and what comes back, in no provider's format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from zhiling_tui.base.errors import UserError
from zhiling_tui.sessions.events import Call, Reasoning, Text, Usage

OnPiece = Callable[[Text | Reasoning], None]


@dataclass
class UserSaid:
    """A message from the user, with its pictures."""

    text: str
    images: list[str] = field(default_factory=list)  # keys of `Request.images`


@dataclass
class ModelSaid:
    """A reply from the model: text, reasoning and tool calls."""

    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    model: str = ""
    opaque: dict[str, Any] = field(default_factory=dict)
    usage: Usage | None = None
    cut_short: bool = False  # by the output limit


@dataclass
class ToolSaid:
    """The result of a tool call, as the model gets it."""

    call: Call
    output: str
    ok: bool


Message = UserSaid | ModelSaid | ToolSaid


@dataclass(frozen=True)
class ToolSchema:
    """A tool as it is described to the model."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass
class Request:
    """Everything that is sent to the model for one reply."""

    system: str
    messages: list[Message]
    tools: list[ToolSchema]
    images: dict[str, tuple[str, bytes]] = field(default_factory=dict)  # media type and bytes; may lack some


class ProviderError(UserError):
    """A failed request to a model, and whether to try it again."""

    status = 0
    passing = False  # worth another try
    rate_limited = False
    body = ""  # the server's whole answer as JSON, followed by its codes as `<code>`
    sent: Mapping[str, Any] = {}  # the request that it answers
    wait: float | None = None  # the seconds that the server asked for

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(cause + advice)
        self.cause = cause


class TooLarge(ProviderError):
    """A request that is too large for the server or for the model's window."""

    window = 0  # the model's, if the error names it
