"""Telling the model that a background job has ended."""

from zhiling_tui.agent.permissions import Allowed, Permissions
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog


class JobNews:
    """The reports of one conversation's ended jobs, until the model has heard them."""

    def __init__(self, log: SessionLog, permissions: Permissions) -> None:
        self.unheard = False  # the log holds a report that the model should act on
        self._log = log
        self._permissions = permissions
        self._held: list[tuple[ev.Note, Allowed]] = []

    def add(self, text: str, allowed: Allowed, wakes: bool) -> None:
        """Report a job that was started with `allowed`. With `wakes`, the model should act on it."""
        state, turn, note = self._log.state, self._permissions.turn, ev.Note(text)
        if wakes and state.turn_started is not None and turn.anything and allowed is not turn:
            self._held.append((note, allowed))  # what the model does about it must not get this turn's flags
        else:
            self._log.record(note)
            self.unheard |= wakes

    def release_held(self) -> Allowed:
        """Report what waited for the turn's end. Returns the permissions for a turn that acts on the news."""
        held, self._held = self._held, []
        if not held:
            return self._permissions.turn
        for note, _ in held:
            self._log.record(note)
        self.unheard = True
        return held[0][1] if len(held) == 1 else Allowed()
