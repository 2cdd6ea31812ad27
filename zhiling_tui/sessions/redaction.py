"""Keeping API keys out of events. The log does this to each one, so nothing that records an event has to."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.redaction import StreamRedactor, holds_key, redact

# Things are looked up by these fields, so they stay as they are. Every other text is redacted.
_IDENTIFIERS = {
    *("id", "call", "wire_id", "session", "parent", "checkpoint", "key", "images"),
    *("mode", "kind", "level", "outcome", "model", "project", "path", "goal"),
}
_ENDS_A_STREAM = (ev.Replied, ev.Retrying, ev.Requested, ev.TurnEnded)


class EventRedactor:
    """Redacts one log's events in order, so that it also finds a key split across streamed pieces."""

    def __init__(self) -> None:
        self._stream = StreamRedactor()
        self._kind: type[ev.Text | ev.Reasoning] = ev.Text

    def feed(self, event: ev.Event, keys: set[str]) -> list[ev.Event]:
        """The events to record in its place. The event itself is left unchanged."""
        if isinstance(event, ev.Text | ev.Reasoning):
            events = [] if isinstance(event, self._kind) else self.finish(keys)
            self._kind = type(event)
            if text := self._stream.feed(event.text, keys):
                events.append(self._kind(text))
            return events
        events = self.finish(keys) if isinstance(event, _ENDS_A_STREAM) else []
        return [*events, _redacted(event, keys) if keys else event]

    def finish(self, keys: set[str]) -> list[ev.Event]:
        """The last piece of the stream, if any was held back."""
        text = self._stream.finish(keys)
        return [self._kind(text)] if text else []


def _redacted(value: Any, keys: set[str]) -> Any:
    match value:
        case str():
            return redact(value, keys)
        case list() | tuple():
            return type(value)(_redacted(item, keys) for item in value)
        case dict():  # a provider's own data is signed, so it can be left out but not altered
            return {} if holds_key(str(value), keys) else value
        case Struct():
            if isinstance(value, ev.Call) and holds_key(value.arguments, keys):
                value = replace(value, redacted=True)
            names = [name for name in value.__struct_fields__ if name not in _IDENTIFIERS]
            return replace(value, **{name: _redacted(getattr(value, name), keys) for name in names})
    return value
