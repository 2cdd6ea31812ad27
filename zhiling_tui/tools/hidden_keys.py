"""Editing a file whose keys the model sees only as a placeholder."""

from collections import defaultdict
from collections.abc import Callable

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.sessions.events import ToolFinished
from zhiling_tui.settings.redaction import HIDDEN_KEY
from zhiling_tui.tools.context import ToolContext

_WAY_ON = (
    "Use edit_file on text that has no placeholder, use move_file or a command such as cp to carry a "
    "key elsewhere, or ask the user."
)


def keeping_keys(
    context: ToolContext, path: str, before: bytes, given: list[str], change: Callable[[bytes], bytes]
) -> tuple[bytes, str]:
    """The result of `change`, and a remark. `given` is the model's text for it.

    If that has the placeholder, the file is changed as the model saw it, and then gets its keys back.
    """
    old = decode(before) if any(HIDDEN_KEY in text for text in given) else None
    if not old or not _may_have_hidden(context):
        return change(before), ""
    seen = old.encode(context.redact(old.text))
    after = change(seen)
    if after == seen:
        return before, ""
    new = decode(after)
    if not new:
        raise Refusal(f"Not changed: {path} would no longer be text.")
    text, literal = _with_keys(context, path, old.text, new.text)
    remark = f" {HIDDEN_KEY} was written as that very text, not as a key." if literal else ""
    return new.encode(text), remark


def refuse_edit_inside_key(context: ToolContext, path: str, before: bytes, after: bytes, old: str) -> None:
    """The model cannot have meant text that it does not see, and an altered key would be hidden no more."""
    if HIDDEN_KEY in old or not context.keys or not (was := decode(before)) or not (now := decode(after)):
        return
    if any(now.text.count(key) < was.text.count(key) and key not in old for key in context.keys):
        raise Refusal(
            f"Not changed: this would alter a hidden key in {path}. Add neighbouring text to `old`."
        )


def _may_have_hidden(context: ToolContext) -> bool:
    """An earlier process of this session may have known keys that this one does not."""
    return bool(context.keys) or any(
        isinstance(event, ToolFinished) and HIDDEN_KEY in event.output for event in context.log.events
    )


def _with_keys(context: ToolContext, path: str, old: str, new: str) -> tuple[str, bool]:
    """`new` with its keys, and whether it has new placeholders that are plain text.

    A key returns only to the very line that held it. Anything looser could put it under another's name.
    """
    originals: dict[str, list[str]] = defaultdict(list)
    for line in old.splitlines():
        if HIDDEN_KEY in (seen := context.redact(line.strip())):
            originals[seen].append(line.strip())
    lines, unknown = new.splitlines(keepends=True), []
    for index, line in enumerate(lines):
        if HIDDEN_KEY not in line:
            continue
        candidates = originals[line.strip()]
        if len(set(candidates)) > 1:
            raise Refusal(
                f"Not changed: several lines of {path} read `{line.strip()[:120]}` but hold different keys, "
                f"which could be mixed up. {_WAY_ON}"
            )
        if candidates:
            lines[index] = line.replace(line.strip(), candidates.pop(), 1)
        else:
            unknown.append(line.strip())
    key_left_out = any(line != seen for seen, rest in originals.items() for line in rest)
    if unknown and (HIDDEN_KEY not in old or key_left_out):
        raise Refusal(
            f"Not changed: {HIDDEN_KEY} only stands for a key that you may not see, and `{unknown[0][:120]}` "
            f"would be written without it. Only a line that {path} already has keeps its key. {_WAY_ON}"
        )
    return "".join(lines), bool(unknown)
