"""What an action is, and the list that they join."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.ui.workspace import Workspace

# Gets the text after the `/command`, and returns a line to flash, if any.
Run = Callable[[Workspace, str], Awaitable[str | None]]


@dataclass(frozen=True)
class Action:
    """Something the user can do, reached by a `/command`, a key or the palette."""

    name: str
    description: str
    keys: str
    run: Run
    takes: str  # a pattern for what may follow the `/command`

    async def run_typed(self, workspace: Workspace, text: str) -> str | None:
        if text and not re.fullmatch(self.takes, text, re.IGNORECASE):
            raise UserError(
                tr(
                    f"/{self.name} does not take that. To send it as a message, leave out the /.",
                    f"/{self.name} 不接受这样的参数。若要作为消息发送，请去掉开头的 /。",
                )
            )
        return await self.run(workspace, text)


ACTIONS: dict[str, Action] = {}
# The names that other agents have taught people, and ours for each.
ALIASES = {"clear": "new", "diff": "review", "exit": "quit", "cost": "usage", "config": "settings"}
ALIASES |= {"permissions": "sandbox", "hooks": "sandbox", "rewind": "back"}


def action(name: str, description: str, keys: str = "", takes: str = "") -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        ACTIONS[name] = Action(name, description, keys, run, takes)
        return run

    return register
