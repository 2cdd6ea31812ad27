"""The few lines that a folded call shows: the start of an edit, or its error."""

import difflib
from itertools import groupby, islice

from zhiling_tui.base.language import tr
from zhiling_tui.sessions.events import ToolFinished
from zhiling_tui.ui.chat.parts import BAR, Line
from zhiling_tui.ui.text.highlight import highlighted_spans

EDIT_ROWS, ERROR_ROWS = 6, 5
_COMPARED_LINES, _LONGEST_LINE, _LONGEST_ERROR = 200, 300, 400
_COMMANDS = ("run_shell", "job")


def edit_lines(name: str, arguments: dict[str, str]) -> list[Line]:
    """An edit's first changed lines, each under its sign. Unfolding shows the rest."""
    path = arguments.get("path", "")
    if name == "apply_patch":
        rows = arguments.get("patch", "").split("\n", _COMPARED_LINES)[:_COMPARED_LINES]
        changed = [row for row in rows if row.startswith(("+", "-"))]
        path = next((row for row in rows if " File: " in row), "").rpartition(" ")[2].strip()
    elif name in ("edit_file", "write_file"):
        texts = arguments.get("old", ""), arguments.get("new", arguments.get("content", ""))
        old, new = (text.split("\n", _COMPARED_LINES)[:_COMPARED_LINES] for text in texts)
        compared = islice(difflib.unified_diff(old, new, n=0, lineterm=""), 2, None)
        changed = [row for row in compared if not row.startswith("@@")]
    else:
        return []
    changed = [row[:_LONGEST_LINE].rstrip() for row in changed if row[1:].strip()]
    removed = [at for at, row in enumerate(changed) if row[0] == "-"]
    hidden = set(removed[max(EDIT_ROWS // 2, EDIT_ROWS - len(changed) + len(removed)) :])  # room for the new
    shown = [row for at, row in enumerate(changed) if at not in hidden][:EDIT_ROWS]
    lines = []
    for sign, group in groupby(shown, lambda row: row[0]):
        role = "added" if sign == "+" else "removed"
        for spans in highlighted_spans("\n".join(row[1:] for row in group), path):
            code = spans if sign == "+" else [(text, role) for text, _ in spans]
            lines.append(Line(BAR, ((f"{sign} ", f"bold {role}"), *code), "clip"))
    if len(changed) > len(shown):
        lines[-1] = lines[-1]._replace(tail=(("  …", "muted"),))
    return lines


def error_lines(name: str, result: ToolFinished) -> list[Line]:
    """The end of a failed command's output, or the start of another call's error."""
    if name in _COMMANDS and result.output.endswith("]"):
        output = result.output.rpartition("\n[")[0]  # the rest is for the model
        rows = [row.rpartition("\r")[2] for row in output.rsplit("\n", 50)[-50:] if row.strip()]
        more = [tr("… unfold for the rest", "… 展开可看全部")] * (len(rows) > ERROR_ROWS)
        return [Line(BAR, ((row[:_LONGEST_LINE], "muted"),)) for row in more + rows[-ERROR_ROWS:]]
    if result.summary:  # it was worded for the user
        return []
    text = result.output[:_LONGEST_ERROR] + "…" * (len(result.output) > _LONGEST_ERROR)
    return [Line(BAR, ((row, "error"),)) for row in text.split("\n")[:ERROR_ROWS] if row.strip()]
