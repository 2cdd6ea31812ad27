"""How much may be on its way to the terminal.

SSH and the network take megabytes without complaint, and then show them seconds late. So frames end with a
status query, whose answer tells that they have arrived, and frames are skipped while too much has not.
"""

from collections import deque

QUERY = "\x1b[5n"
_ASK_EVERY = 400  # bytes
_LEAST, _MOST = 2500, 1 << 20
_QUEUE_S = 0.06  # an answer this much slower than the quickest has waited behind our own bytes
PATIENCE_S = 10.0  # after this, an answer is taken for lost


class Pacing:
    """Flow control for the terminal: it holds back new frames until earlier ones have arrived."""

    def __init__(self) -> None:
        self.answers = False  # a terminal that never does is not waited for
        self._quickest, self._in_step = PATIENCE_S, True
        self._window = 2.0 * _LEAST
        self._sent = self._arrived = 0
        self._asked_at = -_ASK_EVERY
        self._asked: deque[tuple[float, int, int]] = deque(maxlen=1000)  # when, after what, with what ahead

    @property
    def open(self) -> bool:
        return not self.answers or self._sent - self._arrived < self._window

    @property
    def waiting(self) -> bool:
        return bool(self._asked)

    def sending(self, size: int, now: float) -> str:
        """Returns what is to follow these bytes."""
        self._sent += size
        if self._sent - self._asked_at < _ASK_EVERY:
            return ""
        self._asked_at = self._sent
        self._asked.append((now, self._sent, self._sent - self._arrived))
        return QUERY

    def answered(self, now: float) -> None:
        if self._asked:
            then, self._arrived, under_way = self._asked.popleft()
            self.answers = True
            if self._in_step:
                self._quickest = min(self._quickest, now - then)
            prompt = now - then < self._quickest + _QUEUE_S
            window = max(self._window, 1.3 * under_way) if prompt else self._window * 0.7
            self._window = min(max(window, _LEAST), _MOST)

    def forget(self) -> None:
        self._in_step &= not self._asked  # a late answer would seem a very quick one
        self._asked.clear()
        self._arrived = self._sent
