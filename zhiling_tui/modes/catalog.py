"""The modes on offer, in the order that Shift-Tab cycles them."""

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.modes.custom import CustomModes
from zhiling_tui.modes.mode import MAIN_IDS, SUB_SESSION_IDS, Mode, builtin, normalise


class Modes:
    """All the modes on offer, built-in and custom."""

    def __init__(self, custom: CustomModes) -> None:
        self.custom = custom
        *first, ask = map(builtin, MAIN_IDS)
        self.by_id = {mode.id: mode for mode in (*first, *custom.modes.values(), ask)}

    def named(self, mode_id: str) -> Mode:
        """A mode that the user asked for, by its id or its name in either language."""
        wanted = normalise(mode_id)
        by_name = (mode for mode in self.by_id.values() if wanted in map(normalise, mode.names))
        if mode := self.by_id.get(wanted) or next(by_name, None):
            return mode
        known = ", ".join(self.by_id)
        raise UsageError(
            tr(
                f"{mode_id} is not a mode to choose. Use one of: {known}.",
                f"没有可选的模式 {mode_id}。可用：{known}。",
            )
        )

    def stored(self, mode_id: str) -> Mode:
        """A mode from a log. One that is gone becomes `ask`, which can do no harm."""
        if mode_id in SUB_SESSION_IDS:
            return builtin(mode_id)
        return self.by_id.get(normalise(mode_id)) or self.by_id["ask"]

    def after(self, mode_id: str) -> Mode:
        order = list(self.by_id.values())
        now = self.by_id.get(mode_id, order[-1])
        return order[(order.index(now) + 1) % len(order)]
