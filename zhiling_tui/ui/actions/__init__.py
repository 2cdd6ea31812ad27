"""What the user can ask of the workspace. Keys, the palette, help and `/commands` all read `ACTIONS`."""

from zhiling_tui.ui.actions import changes, history, modes, sessions, view
from zhiling_tui.ui.actions.action import ACTIONS

__all__ = ["ACTIONS", "changes", "history", "modes", "sessions", "view"]
