"""What the user can ask of the workspace. Keys, the palette, help and `/commands` all read `ACTIONS`."""

from zhiling_tui.ui.actions import changes, history, jobs, modes, sessions, view
from zhiling_tui.ui.actions.action import ACTIONS

# Lists begin with the commands that a newcomer needs.
_FIRST = ("review", "mode", "model", "new", "plan", "implement", "undo", "settings")
for _name in [*_FIRST, *(name for name in ACTIONS if name not in _FIRST)]:
    ACTIONS[_name] = ACTIONS.pop(_name)

__all__ = ["ACTIONS", "changes", "history", "jobs", "modes", "sessions", "view"]
