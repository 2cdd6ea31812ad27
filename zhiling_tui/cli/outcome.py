"""The last line of `--json`: what a script wants to know of the whole run."""

import msgspec

from zhiling_tui.api import Session
from zhiling_tui.sessions import events as ev


class Outcome:
    """The answer and the usage of one invocation, gathered from its events."""

    def __init__(self) -> None:
        self._answer = self._reply = ""
        self._usages: list[ev.Usage] = []

    def note(self, event: ev.Event) -> None:
        if isinstance(event, ev.Text):
            self._answer = self._reply = self._reply + event.text
        elif isinstance(event, ev.Replied):
            self._reply = ""
            self._usages += filter(None, [event.usage])

    async def as_event(self, session: Session, ending: ev.TurnEnded | None) -> dict[str, object]:
        state, usages = session.state, self._usages
        costs = [usage.cost for usage in usages if usage.cost is not None]
        tokens = {
            kind: sum(getattr(usage, kind) for usage in usages) for kind in ("input", "output", "cached")
        }
        return {
            "type": "result",
            "session": session.id,
            "outcome": "waiting" if state.requests else ending.outcome if ending else "done",
            "error": ending.error if ending else "",
            "answer": self._answer,
            "usage": tokens | {"cost": sum(costs) if costs else None},
            "pending": [change.path for change in await session.changes()] if state.pending else [],
            "requests": msgspec.to_builtins(list(state.requests.values())),
        }
