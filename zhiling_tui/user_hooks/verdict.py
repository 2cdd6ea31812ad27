"""What hooks' exit statuses and output ask for."""

import contextlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from zhiling_tui.base.text import storable
from zhiling_tui.user_hooks.process import Ran

LONGEST_TEXT = 10_000
_OUTPUT_IS_CONTEXT = ("UserPromptSubmit", "SessionStart")
_DECIDES = re.compile(r'^\{\s*"(?:hookSpecificOutput|decision|permissionDecision|continue)"', re.MULTILINE)
_BY_WEIGHT = ["", "allow", "ask"]


@dataclass
class Verdict:
    """What all the hooks of one event said."""

    objections: list[str] = field(default_factory=list)  # each blocks what the event is about
    context: list[str] = field(default_factory=list)  # for the model
    messages: list[str] = field(default_factory=list)  # for the user
    changed: list[str] = field(default_factory=list)
    permission: str = ""  # "allow" or "ask"
    updated_input: dict[str, Any] | None = None
    updated_output: str | None = None
    ends_turn: str | None = None  # the reason

    def add(self, event: str, ran: Ran) -> bool:
        """Returns whether the hook gave a verdict. If not, it has failed."""
        self.changed += ran.changed
        if ran.status is None:
            return False
        said: Any = None
        with contextlib.suppress(ValueError, RecursionError):
            said = json.loads(ran.output) if ran.output.startswith("{") else None
        if ran.status == 2:
            self.objections.append(_text(ran.errors or (ran.output if said is None else "") or "No reason."))
        if said is not None:
            self._obey(said)
        elif ran.status == 0 and _DECIDES.search(ran.output):
            return False  # a guard whose quoting slipped, or whose JSON follows other output
        elif ran.status == 0 and ran.output and event in _OUTPUT_IS_CONTEXT:
            self.context.append(_text(ran.output))
        return ran.status in (0, 2) or said is not None

    def _obey(self, said: dict[str, Any]) -> None:
        specific = said.get("hookSpecificOutput")
        said = said | (specific if isinstance(specific, dict) else {})
        decision = str(said.get("permissionDecision") or said.get("decision"))
        if decision in ("deny", "block"):
            self.objections.append(
                _text(said.get("permissionDecisionReason") or said.get("reason") or "No reason.")
            )
        permission = {"approve": "allow", "allow": "allow", "ask": "ask", "defer": "ask"}.get(decision, "")
        self.permission = max(self.permission, permission, key=_BY_WEIGHT.index)
        if said.get("continue") is False:
            self.ends_turn = _text(said.get("stopReason") or "")
        if context := said.get("additionalContext"):
            self.context.append(_text(context))
        if message := said.get("systemMessage"):
            self.messages.append(_text(message))
        if isinstance(said.get("updatedInput"), dict):
            self.updated_input = said["updatedInput"]
        if (output := said.get("updatedToolOutput")) is not None:
            self.updated_output = _text(output)


def _text(value: object) -> str:
    text = storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}\n[Cut here.]"
