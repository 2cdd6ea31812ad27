"""Holding a call against the user's permission rules, before it runs."""

import contextlib
import glob
import json
import re
from itertools import islice
from typing import Any

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.store import Changeset
from zhiling_tui.settings.closed_paths import Denied
from zhiling_tui.settings.command_rules import words_of
from zhiling_tui.settings.rules import deciding_rule
from zhiling_tui.tools.context import ALLOW, DENY, ToolContext
from zhiling_tui.tools.foreign import ForeignCall, foreign_calls
from zhiling_tui.tools.tool import Effect, Tool

_MOST_WORDS = 500
_ASK_THEMSELVES = ("run_shell", "submit_job")


def judged(tool: Tool, context: ToolContext, arguments: dict[str, Any]) -> list[ForeignCall]:
    """The call's parts. Raises if a rule denies one, or sets `context.ruling`. Call it from a thread."""
    calls = foreign_calls(tool, arguments, context.changes)
    rules = [deciding_rule(context.rules, call.use) for call in calls]
    for call, rule in zip(calls, rules, strict=True):
        if rule and rule.kind == "deny":
            raise Denied(call.use.paths[0] if rule.path else "This call", str(rule))
        for path in call.use.paths:
            context.changes.require_open(path, editing=tool.effect is Effect.WRITE)
        if not tool.is_builtin:
            refuse_closed_words(context.changes, json.dumps(call.input, ensure_ascii=False))
        elif "Bash" in call.use.names:  # git reads a committed file from its own store, past any cover
            stored = re.findall(r"\bgit\b[^;&|\n]*?\S*:(\S+)", call.use.subject)
            refuse_closed_words(context.changes, " ".join(stored))
    kinds = {rule and rule.kind for rule in rules}
    context.ruling = "ask" if "ask" in kinds else "allow" if kinds == {"allow"} else None
    return calls


def refuse_closed_words(changes: Changeset, text: str) -> None:
    """For what no sandbox confines. It sees only what is spelled out, and so guards against slips."""
    for word in words_of(text)[:_MOST_WORDS] if changes.closed else ():
        matched = islice(glob.iglob(word, root_dir=changes.project), _MOST_WORDS) if "\0" not in word else ()
        for path in (word, *matched):
            try:
                changes.require_open(path)
            except Denied:
                raise
            except Refusal:  # it is no path
                continue


async def ask_if_ruled(tool: Tool, context: ToolContext) -> None:
    """A command and an MCP tool ask later, so that one question covers this and where they run."""
    if context.ruling == "ask" and tool.is_builtin and tool.name not in _ASK_THEMSELVES:
        shown = context.call.arguments
        with contextlib.suppress(ValueError):
            shown = json.dumps(json.loads(shown), ensure_ascii=False, indent=2)
        await context.request("tool", f"{tool.name}\n{shown}", [ALLOW, DENY])
        context.requests.resumed.pop(context.call.id, None)
        context.ruling = None
