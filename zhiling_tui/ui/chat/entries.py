"""The things that a transcript shows, other than tool calls."""

from collections.abc import Sequence

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.events import Answered, Asked
from zhiling_tui.ui.chat.parts import BAR, INDENT, Line, Part, PicturePart, Span, text_lines
from zhiling_tui.ui.pictures.picture import InlinePicture
from zhiling_tui.ui.text.pieces import Splitter

_USER_LINES = 12  # a longer message, usually a paste, is folded
_LIVE_CHARACTERS = 1000


class ChatEntry:
    """The base of everything that a transcript lists.

    `parts` is never empty, and is worked out only for entries that come into view.
    """

    foldable = False
    unfolded = False
    compact = False  # no empty row between two such entries
    gap = True
    _parts: Sequence[Part] | None = None

    @property
    def parts(self) -> Sequence[Part]:
        if self._parts is None:
            first, *others = self.build()
            self._parts = [first._replace(gap=self.gap), *others]
        return self._parts

    def changed(self) -> None:
        self._parts = None

    def build(self) -> Sequence[Part]:
        raise NotImplementedError

    def source(self) -> str:
        """The text to copy."""
        raise NotImplementedError

    @property
    def arrow(self) -> str:
        return "▾ " if self.unfolded else "▸ "


def marked(mark: Span, text: str, role: str) -> list[Line]:
    first, *others = text_lines(text, role)
    return [first._replace(mark=mark), *others]


class Said(ChatEntry):
    """A transcript entry for a message from the user, sent or still queued."""

    def __init__(self, text: str, mode: str, *, queued: bool = False) -> None:
        self.text, self.mode, self.queued = text, mode, queued
        self.foldable = text.strip("\n").count("\n") > _USER_LINES

    def build(self) -> list[Line]:
        role = "muted" if self.queued else f"mode.{self.mode}"
        lines = marked(("› ", f"bold {role}"), self.text, role)
        if self.foldable and not self.unfolded:
            more = len(lines) - _USER_LINES
            note = tr(f"▸ {more} more lines", f"▸ 还有 {more} 行")
            lines[_USER_LINES:] = text_lines(note, "muted")
        if self.queued:
            lines[-1] = lines[-1]._replace(
                spans=(*lines[-1].spans, (tr("  · queued", "  · 排队中"), "muted"))
            )
        return lines

    def source(self) -> str:
        return self.text


class Streamed(ChatEntry):
    """A transcript entry whose text arrives in pieces."""

    def __init__(self) -> None:
        self.chunks: list[str] = []

    def append(self, text: str) -> None:
        self.chunks.append(text)
        self._parts = None

    def source(self) -> str:
        return "".join(self.chunks).strip("\n")


class AnswerEntry(Streamed):
    """A transcript entry for the model's answer, drawn as Markdown."""

    _splitter: Splitter | None = None
    _fed = 0

    def build(self) -> Sequence[Part]:
        self._splitter = self._splitter or Splitter()
        self._splitter.feed("".join(self.chunks[self._fed :]))
        self._fed = len(self.chunks)
        return self._splitter.pieces() or text_lines("", "text")


class Thought(Streamed):
    """A transcript entry for the model's reasoning."""

    foldable = compact = True
    live = True

    def build(self) -> list[Line]:
        title = tr("thinking…", "思考中…") if self.live else tr("thought", "思考")
        text = self.source()
        heading = Line((self.arrow, "muted"), ((title, "muted"),), "clip")
        if self.unfolded:
            return [heading, *text_lines(text, "muted", BAR)]
        if not self.live:
            return [heading._replace(spans=((f"{title}  {one_line(text, 60)}", "muted"),))]
        # The start moves in large steps, so that the rows are not wrapped afresh at each word.
        start = max(0, len(text) // _LIVE_CHARACTERS - 1) * _LIVE_CHARACTERS
        return [heading, Line(BAR, ((text[start:], "muted"),), "end")]


class RequestEntry(ChatEntry):
    """A transcript entry for a request to the user, and its answer."""

    compact = True

    def __init__(self, asked: Asked) -> None:
        self.asked = asked
        self.answered: Answered | None = None
        self.waiting = True

    def build(self) -> list[Line]:
        mark = ("? ", "warning" if self.waiting else "muted")
        if self.answered:
            answer = " · ".join(filter(None, (self._answer(self.answered.answer), self.answered.note)))
        else:
            answer = tr("waiting for you", "等待你的答复") if self.waiting else tr("no answer", "未答复")
        role = "accent" if self.answered else "muted"
        if self.asked.kind == "question" or self.asked.asker:
            text = f"{self.asked.asker} › {self.asked.text}" if self.asked.asker else self.asked.text
            first, *others = text_lines(answer, role, ("    ", "text"))
            return [*marked(mark, text, "text"), first._replace(mark=("  ↳ ", "muted")), *others]
        return [Line(("  ↳ ", "muted"), ((one_line(answer), role),), "clip")]

    def _answer(self, answer: str) -> str:
        known = {"proceed": tr("proceed", "继续"), "mark_as_fixed": tr("marked as fixed", "已修复")}
        known |= {
            "apply": tr("apply, then run", "先应用再运行"),
            "allow": tr("allowed", "已允许"),
            "session": tr("allowed for this session", "本会话内允许"),
            "always": tr("allowed from now on", "始终允许"),
            "deny": tr("denied", "已拒绝"),
        }
        return answer if self.asked.kind == "question" else known.get(answer, answer)

    def source(self) -> str:
        return f"{self.asked.text}\n{self.answered.answer}" if self.answered else self.asked.text


class Shown(ChatEntry):
    """A transcript entry for a picture. Its name is below it, where it stays in view longest."""

    def __init__(self, picture: InlinePicture) -> None:
        self.picture = picture

    def build(self) -> list[Part]:
        hint = tr(" · /picture enlarges", " · /picture 放大"), "muted"
        return [PicturePart(self.picture), Line(INDENT, ((self.picture.name, "text"),), "clip", (hint,))]

    def source(self) -> str:
        return self.picture.name


class Remark(ChatEntry):
    """A transcript entry for a notice, or for how a turn ended."""

    _LOOKS = {"info": ("· ", "muted"), "warning": ("! ", "warning"), "error": ("✗ ", "error")}

    def __init__(self, text: str, level: str, diff: str = "") -> None:
        self.text, self.level, self.diff = text, level, diff

    def build(self) -> list[Line]:
        mark, role = self._LOOKS[self.level]
        lines = marked((mark, role), self.text, role)
        for line in self.diff.splitlines():
            lines += text_lines(line, {"+ ": "added", "- ": "removed"}.get(f"{line} "[:2], "text"), BAR)
        return lines

    def source(self) -> str:
        return self.text
