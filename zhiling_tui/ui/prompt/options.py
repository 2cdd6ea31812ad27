"""A request's words on the screen, with its keys."""

from zhiling_tui.agent import request_wording
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.events import Asked
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.text.wrap import fit


def heading(asked: Asked) -> str:
    text = request_wording.heading(asked)
    return f"{fit(one_line(asked.asker), 14)} › {text}" if asked.asker else text


def keys(asked: Asked) -> str:
    choose = f"↑↓ {key_for('prompt.send')} {tr('choose', '选择')} · " if asked.options else ""
    if asked.kind == "debug":
        log = key_for("log")
        return choose + tr(f"type a note to go with it · {log} log", f"可输入附言 · {log} 日志")
    typed = (
        tr("type an answer", "直接输入回答")
        if asked.kind == "question"
        else tr("type why not", "输入拒绝的理由")
    )
    return f"{choose}{tr('or ', '或')}{typed}" if choose else typed


def options(asked: Asked, state: SessionState) -> dict[str, str]:
    labels, key = request_wording.options(asked, state), key_for("request.apply")
    if asked.kind == "command" and "apply" in labels:
        labels["apply"] += tr(f" ({key})", f"（{key}）")
    return labels
