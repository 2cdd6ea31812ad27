"""Reading and updating the task board."""

import asyncio
import textwrap
from typing import Literal

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.board import store
from zhiling_tui.board.document import STATES, Board, Card, State
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

_ABOUT = "## Task board\n\nAll sessions of this project share a task board. "
INSTRUCTIONS = _ABOUT + (
    "Call read_board before work that may be on it, and change it only with update_board. Move a card to "
    "in_progress when you start on it and to done once it is finished and checked; if you cannot finish, say "
    "in its notes what is left. Leave cards that another session holds alone. Add a card for follow-up work "
    "that you find and do not do, not for each small step."
)
READONLY_INSTRUCTIONS = _ABOUT + (
    "Call read_board when asked about tasks or progress. You cannot change the board in this mode."
)


@tool(Effect.READ, needs="board")
async def read_board(context: ToolContext) -> Result:
    """List the task board's cards: id, title, notes, and the session working on each."""
    cards = await asyncio.to_thread(store.read_cards, context.project)
    lines = []
    for state in STATES:
        found = [_describe(card, context.log.state.id) for card in cards if card.state == state]
        lines += [f"{state}:", *found] if found else []
    done = sum(card.state == "done" for card in cards)
    return Result(storable("\n".join(lines)) or "The board is empty.", summary=f"{done}/{len(cards)}")


def _describe(card: Card, session: str) -> str:
    holder = " (this session)" if card.session == session else card.session and f" (session {card.session})"
    return f"- [{card.id}] {card.title}{holder}\n{textwrap.indent(card.notes, '    ')}".rstrip()


@tool(Effect.WRITE, needs="board")
async def update_board(
    context: ToolContext,
    action: Literal["add", "change", "move", "remove"],
    id: str | int = "",
    title: str = "",
    notes: str | None = None,
    state: State | None = None,
    take_over: bool = False,
) -> Result:
    """Add a card (title, notes?, state?), change one (id, title?, notes? which replace the old), move one
    (id, state) or remove one (id). in_progress records this session on the card. Set take_over only if the
    user wants you to move or remove a card that another session holds."""
    session, parent = context.log.state.id, context.log.state.parent
    title, notes = context.redact(title.strip()), notes and context.redact(notes)
    if action == "add" and not title:
        raise Refusal("A new card needs a title.")
    if action != "add" and id == "":
        raise Refusal("Give the card's id. read_board lists them.")
    if action in ("change", "move") and not title and notes is None and state is None:
        raise Refusal("Give the new state, title or notes.")

    def edit(board: Board) -> Result:
        card = board.add(title) if action == "add" else board.card(str(id))
        holder = card.session if card.state == "in_progress" else ""
        remark = ""
        if holder not in ("", session, parent):
            if (state or action == "remove") and not take_over:
                raise Refusal(
                    f"Session {holder} is working on {card.id}, so nothing was changed. "
                    "Choose another card, or set take_over if the user wants that."
                )
            remark = f" Session {holder} was working on it."
        if action == "remove":
            return Result(f"Removed {board.remove(card.id).id}.{remark}", summary=one_line(card.title))
        board.change(card.id, title or None, notes)
        if state:  # a sub-session leaves the card with its parent
            board.move(card.id, state, session if state == "in_progress" and holder != parent else "")
        return Result(f"Saved {card.id}, which is {card.state}.{remark}", summary=one_line(card.title))

    return await asyncio.to_thread(store.update, context.project, edit)
