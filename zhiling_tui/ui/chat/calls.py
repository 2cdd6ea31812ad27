"""Tool calls: one row each, or one for a run of reads, until they are unfolded."""

import re
from collections import Counter
from functools import cached_property
from typing import Any, Literal

import msgspec

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.plans.plan import status_label
from zhiling_tui.sessions.events import Call, ToolFinished
from zhiling_tui.ui.chat.entries import ChatEntry
from zhiling_tui.ui.chat.excerpts import edit_lines, error_lines
from zhiling_tui.ui.chat.parts import BAR, INDENT, LIVE_ROWS, Line, Part, Span, text_lines
from zhiling_tui.ui.text.pieces import Splitter

READS = ("read_file", "list_files", "search")
_PATCHED_FILE = re.compile(r"^\*\*\* \w+ File: *(.*\S)", re.MULTILINE)
_CHANGES = {"old": ("- ", "removed"), "new": ("+ ", "added"), "content": ("+ ", "added")}


def _wording(name: str) -> tuple[str, tuple[str, ...] | None]:
    """A tool's verb, and the arguments that follow it. None stands for the first one given."""
    return {
        "read_file": (tr("read", "读取"), ("path",)),
        "list_files": (tr("list", "列出"), ("path", "pattern")),
        "search": (tr("search", "搜索"), ("pattern",)),
        "write_file": (tr("write", "写入"), ("path",)),
        "edit_file": (tr("edit", "编辑"), ("path",)),
        "apply_patch": (tr("patch", "补丁"), ()),
        "delete_file": (tr("delete", "删除"), ("path",)),
        "move_file": (tr("move", "移动"), ("path", "to")),
        "run_shell": ("$", ("command",)),
        "own_command": ("!", ("command",)),
        "job": (tr("job", "任务"), ("command",)),
        "submit_job": (tr("submit", "提交作业"), ("script",)),
        "list_jobs": (tr("list jobs", "列出任务"), ()),
        "read_job": (tr("read job", "查看任务"), ("id",)),
        "stop_job": (tr("stop job", "停止任务"), ("id",)),
        "ask_user": (tr("ask", "提问"), ("question",)),
        "delegate_to_sub_session": (tr("delegate", "委派"), ("mode", "task")),
        "read_board": (tr("read the board", "查看看板"), ()),
        "update_board": (tr("board", "看板"), ("id", "state")),
        "wait_for_debugger_log": (tr("debug round", "调试"), ()),
        "use_skill": (tr("skill", "技能"), ("name", "file")),
        "write_plan": (tr("plan", "计划"), ("name",)),
        "write_todos": (tr("todos", "待办"), ()),
        "read_git": ("git", ("args",)),
        "update_todo": (tr("todo", "待办"), ("id", "status")),
        "convert_pdf": (tr("convert", "转换"), ("path",)),
        "search_library": (tr("search the library", "检索文库"), ("query",)),
        "check_citations": (tr("check citations", "核查引用"), ("path",)),
        "scholar_search": (tr("search papers", "检索文献"), ("query",)),
        "save_source": (tr("save source", "保存文献"), None),
        "web_search": (tr("search the web", "搜索网页"), ("query",)),
        "fetch_page": (tr("fetch", "获取网页"), ("url",)),
        "enable_web_access": (tr("ask for web access", "请求联网"), ()),
        "generate_image": (tr("generate", "生成图片"), ("path",)),
        "plot_data": (tr("plot", "绘图"), None),
        "show_media": (tr("show", "显示"), ("path",)),
        "delegate_image": (tr("image", "文生图"), ("task",)),
        "delegate_plot": (tr("chart", "绘制图表"), ("task",)),
    }.get(name, (one_line(name, 40), None))


class ToolCall:
    """One tool call as the transcript shows it, with its output and result so far."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.state: Literal["waiting", "running", "done", "failed", "stopped"] = "waiting"
        self.live = ""
        self.result: ToolFinished | None = None

    @cached_property
    def arguments(self) -> dict[str, str]:
        try:
            values = msgspec.json.decode(self.call.arguments or "{}", type=dict[str, Any])
            return {
                k: v if isinstance(v, str) else msgspec.json.encode(v).decode() for k, v in values.items()
            }
        except (ValueError, msgspec.DecodeError, RecursionError):
            return {tr("arguments", "参数"): self.call.arguments}

    @property
    def subject(self) -> str:
        if self.call.name == "apply_patch":
            return ", ".join(_PATCHED_FILE.findall(self.arguments.get("patch", "")))
        if (keys := _wording(self.call.name)[1]) is None:
            keys = tuple(self.arguments)[:1]
        given = ((key, self.arguments[key]) for key in keys if key in self.arguments)
        return " → ".join(
            status_label(value) if key in ("status", "state") else value for key, value in given
        )

    def heading(self, arrow: str) -> Line:
        verb = _wording(self.call.name)[0]
        verb += " " if verb in "$!" else "  "
        spans = ((verb if self.subject else verb.rstrip(), "muted"), (one_line(self.subject), "text"))
        if self.state == "failed":  # nothing of it may be cut off
            return Line(_mark([self], arrow), (*spans, *self._outcome()))
        return Line(_mark([self], arrow), spans, "clip", tuple(self._outcome()))

    def details(self) -> list[Line]:
        lines: list[Line] = []
        for key, value in self.arguments.items():
            if key in _CHANGES and self.call.name in ("edit_file", "write_file"):
                sign, role = _CHANGES[key]
                lines += [line._replace(spans=((sign, role), *line.spans)) for line in _body(value, role)]
            elif self.call.name == "apply_patch":
                for row in value.splitlines():
                    lines += _body(row, {"+": "added", "-": "removed"}.get(row[:1], "text"))
            elif self.call.name != "own_command":
                lines += _body(f"$ {value}" if key == "command" else f"{key}: {value}", "text")
        output = self.result.output if self.result else self.live
        if self.result and self.call.name == "own_command":
            output = output.rpartition("\n[")[0]  # the rest is for the model
        return lines + _body(output, "muted")

    def excerpt(self) -> list[Line]:
        if not self.result:
            return []
        name = self.call.name
        return edit_lines(name, self.arguments) if self.result.ok else error_lines(name, self.result)

    def report(self) -> list[Part]:
        """What the result has for the user, which is never folded."""
        splitter = Splitter()
        splitter.feed(self.result.markdown if self.result else "")
        return [piece._replace(indent=piece.indent + 2) for piece in splitter.pieces()]

    def _outcome(self) -> list[Span]:
        if not (result := self.result):
            return [(tr("  stopped", "  已停止"), "muted")] if self.state == "stopped" else []
        if not result.ok:
            summary = result.summary.partition(" · ")[0] if self.excerpt() else result.summary  # said below
            return [INDENT, (one_line(summary) or tr("failed", "失败"), "error")]
        spans = []
        if result.added:
            spans.append((f" +{result.added}", "added"))
        if result.removed:
            spans.append((f" −{result.removed}", "removed"))
        if result.summary and not spans:
            spans.append((f" {one_line(result.summary)}", "muted"))
        return [(" ", "text"), *spans] if spans else []


class Calls(ChatEntry):
    """A transcript entry for one tool call, or for a run of reads shown together."""

    foldable = compact = True

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []

    def build(self) -> list[Part]:
        return [*self._rows(), *(part for call in self.calls for part in call.report())]

    def _rows(self) -> list[Line]:
        first, *others = self.calls
        if not others:
            if self.unfolded:
                return [first.heading(self.arrow), *first.details()]
            # A progress bar redraws its line after a carriage return; only its last state is shown.
            live = [line.rstrip("\r").rpartition("\r")[2] for line in first.live.split("\n") if line.strip()]
            rows = (Line(BAR, ((line, "muted"),), "clip") for line in live[-LIVE_ROWS:])
            return [first.heading(self.arrow), *rows, *first.excerpt()]
        lines = [self._summary()]
        for call in self.calls:
            if self.unfolded:
                lines += [call.heading("  "), *call.details()]
            elif call.state == "failed":
                lines += [call.heading("  "), *call.excerpt()]
        return lines

    def source(self) -> str:
        texts = (text for call in self.calls for text in (call.subject, call.result and call.result.output))
        return "\n".join(text for text in texts if text)

    def _summary(self) -> Line:
        counts = Counter(call.call.name for call in self.calls)
        read = (call for call in self.calls if call.call.name == "read_file" and call.state != "failed")
        files = len({call.subject for call in read})
        searches, lists = counts["search"], counts["list_files"]
        words = (
            (files, tr("read ", "读取 ") + count_files(files)),
            (searches, tr(f"{searches} search{'es' if searches > 1 else ''}", f"搜索 {searches} 次")),
            (lists, tr(f"{lists} listing{'s' if lists > 1 else ''}", f"列出文件 {lists} 次")),
        )
        text = tr(", ", "，").join(word for count, word in words if count) or tr("read", "读取")
        failed = sum(call.state == "failed" for call in self.calls)
        tail = ((tr(f"  {failed} failed", f"  {failed} 项失败"), "error"),) if failed else ()
        return Line(_mark(self.calls, self.arrow), ((text, "muted"),), "clip", tail)


def _mark(calls: list[ToolCall], arrow: str) -> Span:
    states = {call.state for call in calls}
    if "running" in states:
        return "● ", "accent"
    if "waiting" in states:
        return "○ ", "muted"
    return ("✗ ", "error") if states == {"failed"} else (arrow, "muted")


def _body(text: str, role: str) -> list[Line]:
    return text_lines(text, role, BAR) if text else []
