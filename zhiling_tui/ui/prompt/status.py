"""The words on the prompt's borders."""

import time

from rich.segment import Segment
from rich.style import Style

from zhiling_tui.base.language import count_hooks, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.modes.mode import Mode
from zhiling_tui.sessions.events import SandboxProbed
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.text.wrap import Row, fit
from zhiling_tui.ui.theme import style


def mode_label(state: SessionState, selected: Mode, turn: Mode) -> Row:
    row = [Segment(one_line(selected.name, 30).lower(), style(f"mode.{selected.id}") + Style(bold=True))]
    if state.turn_started is not None and turn != selected:
        row.append(Segment(tr(" · this turn: ", " · 本轮："), style("muted")))
        row.append(Segment(one_line(turn.name, 30).lower(), style(f"mode.{turn.id}")))
    if state.sandbox and not selected.readonly:
        row.append(Segment(f" · {_sandbox_label(state.sandbox)}", style("muted")))
    if state.hooks:
        row += [Segment(" · ", style("muted")), Segment(count_hooks(state.hooks), style("mode.debug"))]
    if state.auto_apply:
        row += [Segment(" · ", style("muted")), Segment(tr("auto-apply", "自动应用"), style("warning"))]
    return row


def _sandbox_label(probed: SandboxProbed) -> str:
    if not probed.on:
        return tr("no sandbox: commands ask", "无沙箱：命令需确认")
    if not probed.backend:
        return tr("sandbox", "沙箱")
    return tr(f"sandbox: {probed.backend}", f"沙箱：{probed.backend}")


def sandbox_reason(state: SessionState, selected: Mode, room: int) -> Row:
    """Why commands run as they do. It is long, so it gives way at the first message; `/sandbox` has it."""
    if state.messages or selected.readonly or not (state.sandbox and state.sandbox.reason) or room < 30:
        return []
    pointer = " · /sandbox"
    return [Segment(fit(one_line(state.sandbox.reason), room - len(pointer) - 2) + pointer, style("muted"))]


def activity_label(state: SessionState, elsewhere: str) -> Row:
    stop = f" · {key_for('interrupt')} " + tr("stops", "中断")
    if elsewhere:
        glyph, host = {"running": "● ", "waiting": "? ", "idle": ""}[state.status], one_line(elsewhere, 24)
        return [Segment(glyph + tr(f"on {host} · read-only", f"在 {host} 上 · 只读"), style("warning"))]
    if any(job.by_user for job in state.jobs.values()):
        return [Segment(tr("● your command", "● 你的命令") + stop, style("accent"))]
    if state.requests:
        return [Segment(tr("waiting for you", "等待你的答复"), style("warning"))]
    if state.turn_started is not None:
        minutes, seconds = divmod(max(0, int(time.time() - state.turn_started)), 60)
        elapsed = f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"
        elapsed = "" if state.activity else f" {elapsed}"
        doing = Segment(f"● {state.activity or tr('working', '运行中')}", style(f"mode.{state.turn_mode}"))
        return [doing, Segment(elapsed + stop, style("muted"))]
    if count := len(state.jobs) + len(state.followed):
        return [
            Segment(
                tr(f"● {count} in the background · /jobs", f"● {count} 个后台任务 · /jobs"), style("accent")
            )
        ]
    if state.last_turn and state.last_turn.outcome == "failed":
        key = key_for("prompt.send")
        return [Segment(tr(f"failed · {key} retries", f"失败 · {key} 重试"), style("error"))]
    if state.pending:
        waiting = tr(f"{state.pending} to review", f"{state.pending} 个待审阅")
        return [Segment(f"{waiting} · {key_for('review')}", style("warning"))]
    return []


def model_label(state: SessionState, model: str) -> Row:
    """`model` is the screen's own choice, which stands until the worker has named the one that it uses."""
    model = state.model_in_use.model if state.model_in_use else model
    if not model:
        return [Segment(tr("no model · /model", "未配置模型 · /model"), style("warning"))]
    row = [Segment(one_line(model.rpartition("/")[2].removesuffix(".gguf"), 24), style("muted"))]
    if usage := state.usage:
        used = usage.input + usage.output
        share = 100 * used // usage.window if usage.window else 0
        amount = f"{used / 1000:.1f}k" if used >= 1000 else used
        text = (
            tr(f"{share}% of context", f"上下文 {share}%")
            if usage.window
            else tr(f"{amount} tokens", f"{amount} 个 token")
        )
        row.append(Segment(f" · {text}", style("warning" if share >= 80 else "muted")))
    if state.total.cost is not None:
        row.append(Segment(tr(" · cost ", " · 费用 ") + f"{state.total.cost:.2f}", style("muted")))
    return row


def usage_report(state: SessionState) -> str:
    total, last = state.total, state.usage
    if last is None:
        return tr("The provider has reported no usage yet.", "服务商还没有报告用量。")
    used = f"{last.input + last.output:,}" + (f" / {last.window:,}" if last.window else "")
    hits = 100 * total.cached // max(total.input, 1)
    cost = "" if total.cost is None else tr(f" Cost: {total.cost:.4f}.", f"费用 {total.cost:.4f}。")
    return tr(
        f"Context: {used} tokens. In all: {total.input:,} in ({hits}% cached), {total.output:,} out.{cost}",
        f"上下文 {used} token。累计输入 {total.input:,}（缓存命中 {hits}%），输出 {total.output:,}。{cost}",
    )
