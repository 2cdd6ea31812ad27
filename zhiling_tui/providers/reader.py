"""Reading one reply off the wire, in any format, within limits of time and size."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, contextmanager

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import storable
from zhiling_tui.providers.errors import cut_off
from zhiling_tui.providers.http import post_for_events
from zhiling_tui.providers.messages import ModelSaid, OnPiece, ProviderError
from zhiling_tui.providers.replay import Json
from zhiling_tui.sessions.events import Call, Reasoning, Text
from zhiling_tui.settings.endpoint import Endpoint

MOST_CHARACTERS, MOST_PIECES = 4_000_000, 500_000  # in one reply
LINGER_S = 3.0  # how long the token counts and the end of the stream may follow a finished answer


class Reader:
    """The base of the stream readers: sends a request, collects the reply and passes on each piece."""

    wire_format: str

    def __init__(self, endpoint: Endpoint, on_piece: OnPiece) -> None:
        self.endpoint, self.reply = endpoint, ModelSaid(model=endpoint.model)
        self.finished = False  # the model has stopped, though the token counts may follow
        self.ended = False  # nothing follows
        self._on_piece = on_piece
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._characters = self._pieces = 0

    def read(self, event: Json) -> None:
        raise NotImplementedError

    def read_done(self) -> None:
        """Called on `[DONE]`, which only some formats send."""

    def flush(self) -> None:
        """Pass on what was held back. Called however the stream ends."""

    def finish(self) -> ModelSaid:
        """The reply, complete but for its text and reasoning. Raises if the stream stopped too soon."""
        raise NotImplementedError

    async def exchange(self, path: str, body: Json) -> ModelSaid:
        for parameter in self.endpoint.omitted:
            body = _without(body, parameter)
        try:
            await self._follow(path, body)
        except ProviderError as error:
            error.sent = body
            raise
        finally:
            self.flush()
        with self._expecting_format():
            reply = self.finish()
        reply.text, reply.reasoning = "".join(self._text), "".join(self._reasoning)
        return reply

    async def _follow(self, path: str, body: Json) -> None:
        events = post_for_events(self.endpoint, path, body, lambda: self._pieces)
        try:
            async with asyncio.timeout(None) as lingering, aclosing(events):
                async for event in events:
                    pieces, had_finished = self._pieces, self.finished
                    if event == "[DONE]":
                        self.read_done()
                    elif isinstance(event, dict):
                        with self._expecting_format():
                            self.read(event)
                    if self.ended:
                        return
                    if self._characters > MOST_CHARACTERS or self._pieces > MOST_PIECES:
                        raise _endless()
                    if self.finished and not had_finished:
                        lingering.reschedule(asyncio.get_running_loop().time() + LINGER_S)
                    elif had_finished and self._pieces > pieces:
                        lingering.reschedule(None)  # its word was no good, so a pause proves nothing
        except TimeoutError:
            pass  # the answer is whole, and the server has left the connection open

    @contextmanager
    def _expecting_format(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, TypeError, LookupError, ValueError, OverflowError, RecursionError):
            name = self.wire_format
            raise cut_off(tr(f"it is not in the {name} format", f"不是 {name} 格式")) from None

    @property
    def has_spoken(self) -> bool:
        return bool(self._text)

    def count(self, content: str | None) -> None:
        """Note a piece of content. Nothing else is progress, or counts against the limits."""
        if content:
            self._characters += len(content)
            self._pieces += 1

    def say(self, text: str | None) -> None:
        if text:
            self.count(text)
            self._text.append(storable(text))
            self._on_piece(Text(self._text[-1]))

    def think(self, text: str | None) -> None:
        if text:
            self.count(text)
            self._reasoning.append(storable(text))
            self._on_piece(Reasoning(self._reasoning[-1]))

    def call(self, wire_id: str | None, name: str, arguments: str) -> None:
        self.reply.calls.append(Call("", storable(name), storable(arguments), storable(wire_id or "")))


def _without(body: Json, path: str) -> Json:
    name, _, inner = path.partition(".")
    rest = _without(body[name], inner) if inner and name in body else None
    return body | {name: rest} if rest else {key: value for key, value in body.items() if key != name}


def _endless() -> ProviderError:
    return ProviderError(
        tr(
            f"The reply passed the limit of {MOST_CHARACTERS:,} characters or {MOST_PIECES:,} pieces. "
            "The model may be repeating itself: set maxOutputTokens, or choose another model.",
            f"回复超过 {MOST_CHARACTERS:,} 个字符或 {MOST_PIECES:,} 个片段的上限，已停止。"
            "模型可能在重复输出：请设置 maxOutputTokens，或换一个模型。",
        )
    )
