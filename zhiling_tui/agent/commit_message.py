"""A draft of the message for a commit, written by the background model."""

import asyncio
import contextlib
import os

from zhiling_tui.agent.runtime import Runtime
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.changes.diffing.diff import diff_of
from zhiling_tui.changes.git import recent_subjects
from zhiling_tui.changes.store import Changeset

_PATIENCE_S, _MOST_CHARACTERS, _LONGEST = 8, 8000, 100
_INSTRUCTIONS = (
    "Write the subject line of a git commit for these changes, of at most 72 characters. Follow the language "
    "and the style of the earlier subjects, if there are any. Reply with the line alone."
)


async def draft_commit_message(runtime: Runtime, only_accepted: bool) -> str:
    """The session's title stands in if the model fails or is slow, since the user is waiting."""
    title = runtime.log.state.title
    with contextlib.suppress(UserError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            facts = await asyncio.to_thread(_describe, runtime.changes, only_accepted)
            reply = await runtime.ask_aside(_INSTRUCTIONS, f"The task: {title}\n\n{facts}")
        return one_line(reply.text.strip("`\n").partition("\n")[0], _LONGEST).strip('"“” ') or title
    return title


def _describe(changes: Changeset, only_accepted: bool) -> str:
    """Without what the user rejected, which the message must not claim."""
    text = f"Earlier subjects:\n{recent_subjects(changes.project)}"
    with changes.lock:
        for change in changes.changes():
            if change.moved_to or len(text) > _MOST_CHARACTERS:
                continue
            diff = diff_of(changes, change)
            if units := change.accepted if only_accepted else set(diff.units()) - change.rejected:
                names = (
                    change.moved_from or (change.path if change.base else os.devnull),
                    change.path if change.proposed else os.devnull,
                )
                text += f"\n--- {names[0]}\n+++ {names[1]}\n{diff.excerpt(units)}\n"
    return storable(text[:_MOST_CHARACTERS])
