"""The review screen: the keys that decide, comment and apply."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen

from zhiling_tui.api import Session
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.changes.decisions import Verdict
from zhiling_tui.changes.git import repository_top
from zhiling_tui.changes.store.changeset import Change
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.panels.outputs import decide_on_output
from zhiling_tui.ui.review import flows
from zhiling_tui.ui.review.browser import Browser
from zhiling_tui.ui.review.checks import CheckHeader
from zhiling_tui.ui.review.document import DiffDocument, DiffRow
from zhiling_tui.ui.review.recheck import recheck
from zhiling_tui.ui.widgets.bars import Flash, Footer


class _Earlier(NamedTuple):
    """How files stood before a decision, and where it was made."""

    changes: list[Change]
    path: str
    row: DiffRow


class ReviewScreen(Screen[str | None], inherit_bindings=False):
    """The screen on which the user accepts, rejects, comments on and applies pending changes."""

    AUTO_FOCUS = "DiffView"
    BINDINGS = [
        Binding("m", "resolve", tr("resolve", "解决冲突"), id="review.resolve"),
        Binding("y", "decide('accept')", tr("accept", "接受"), id="review.accept"),
        Binding("n", "decide('reject')", tr("reject", "拒绝"), id="review.reject"),
        Binding("enter", "apply", tr("apply", "应用"), id="review.apply"),
        Binding("C", "commit", tr("apply and commit", "应用并提交"), id="review.commit"),
        Binding("enter,d", "output", tr("apply or drop", "应用或丢弃"), id="review.output"),
        Binding("s", "send", tr("send comments", "发送评论"), id="review.send"),
        Binding("u", "take_back", tr("take back", "撤回"), id="review.take_back"),
        Binding("c", "comment", tr("comment", "评论"), id="review.comment"),
        Binding("e", "edit", tr("edit", "编辑"), id="review.edit"),
        Binding("r", "recheck(False)", tr("check", "检查"), id="review.check"),
        Binding(
            "exclamation_mark",
            "recheck(True)",
            tr("choose a check to run", "选择要运行的检查"),
            False,
            id="review.choose_check",
        ),
        Binding("Y", "file('accept')", tr("accept the file", "接受整个文件"), False, id="review.accept_file"),
        Binding("N", "file('reject')", tr("reject the file", "拒绝整个文件"), False, id="review.reject_file"),
        Binding(
            "U",
            "file('undecided')",
            tr("clear the file's decisions", "将此文件重置为未处理"),
            False,
            id="review.clear",
        ),
        Binding("A", "all('accept')", tr("accept everything", "全部接受"), False, id="review.accept_all"),
        Binding("R", "all('reject')", tr("reject everything", "全部拒绝"), False, id="review.reject_all"),
        Binding("x", "uncomment", tr("remove the comment", "删除评论"), False, id="review.uncomment"),
        Binding(
            "d", "discard", tr("discard the file's changes", "放弃此文件的更改"), False, id="review.discard"
        ),
        Binding(
            "less_than_sign",
            "history(True)",
            tr("undo the last apply", "撤销上次应用的更改"),
            False,
            id="review.undo",
        ),
        Binding(
            "greater_than_sign",
            "history(False)",
            tr("redo the apply", "恢复已撤销的更改"),
            False,
            id="review.redo",
        ),
        Binding("escape", "back", show=False),
        Binding("q,ctrl+r", "dismiss", tr("back to the chat", "返回对话"), False, id="review.close"),
    ]

    def __init__(self, session: Session, path: str = "") -> None:
        super().__init__()
        self.flash = Flash()
        self.browser = Browser(session, path, self.flash)
        self.header = CheckHeader(session)
        self.review, self.view = self.browser.review, self.browser.view
        self._earlier: list[_Earlier] = []
        self._left_at: tuple[DiffDocument | None, int] | None = None  # the cursor after the last decision
        self._busy = False
        self._in_repository = repository_top(session.files.project) is not None

    def compose(self) -> ComposeResult:
        yield self.header
        yield self.browser
        yield self.flash
        yield Footer(self._moving_keys)

    def _moving_keys(self) -> list[tuple[str, str]]:
        next_file = (key_for("review.next_file"), tr("next file", "下一个文件"))
        if not self.browser.change:
            return [next_file] if self.browser.output else []
        return [
            (key_for("review.next_hunk"), tr("next hunk", "下一处")),
            next_file,
            (key_for("review.select"), tr("select", "选择")),
            (key_for("review.unfold"), tr("unfold", "展开")),
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        change = self.browser.change
        if action == "resolve":
            return bool(change and change.conflict)
        if action == "commit":
            return bool(change) and self._in_repository
        if action == "output":
            return bool(self.browser.output)
        if action == "send":
            return any(each.comments for each in self.review.changes.values())
        return bool(change) or action in ("history", "back", "dismiss")

    def action_back(self) -> None:
        if self.view.anchor_row is not None:
            self.view.action_select()
        elif self.view.search:
            self.view.search = None
            self.view.redraw()
        else:
            self.dismiss()

    def _in_view(self) -> DiffDocument | None:
        """The file that a key is meant for, if that is certain."""
        if not self.browser.trusted:
            english = "The view has just changed, so that key did nothing. Look, and press it again."
            self.flash.show(tr(english, "显示的内容刚刚变化，这次按键未生效。请查看后再按。"), "warning")
        return self.browser.document if self.browser.trusted and not self._busy else None

    # Deciding

    async def action_decide(self, verdict: Verdict) -> None:
        if not (document := self._in_view()):
            return
        units, last = self._target(document)
        if self.view.anchor_row is None:  # lines of the hunk that were decided one by one stay so
            units = document.undecided(units) or units
        if units:
            self._decide(document, units, verdict)
        await self._move_on(document, last + 1)

    async def action_file(self, verdict: Verdict) -> None:
        if document := self._in_view():
            self._decide(document, document.diff.units(), verdict)
            if verdict != "undecided":
                await self._move_on(document, len(document.rows))

    def action_all(self, verdict: Verdict) -> None:
        async def decide() -> str:
            await request
            files = count_files(len(seen))
            key = key_for("review.apply")
            if verdict == "accept":
                return tr(f"Accepted {files}. Press {key} to apply.", f"已接受 {files}，按 {key} 应用。")
            return tr(f"Rejected {files}. Press {key} to drop them.", f"已拒绝 {files}，按 {key} 丢弃。")

        if document := self._in_view():
            seen = self.review.seen()
            self._remember(document, [self.review.changes[path] for path in seen])
            request = self.review.send(do.DecideFiles(seen, verdict))
            self.flash.attempt(decide())

    async def action_take_back(self) -> None:
        """The last decision; or, once the cursor has been moved to a decided place, the one there."""
        if not (document := self._in_view()):
            return
        units, _ = self._target(document)
        just_decided = self._earlier and self._left_at == (document, self.view.cursor)
        if not just_decided and document.undecided(units) != units:
            self.flash.attempt(self.review.decide(document.change, units, "undecided"))
            self.view.go(self.view.cursor)
        elif self._earlier:
            changes, path, row = self._earlier.pop()
            self.flash.show("")
            self.flash.attempt(self.review.restore(changes))
            if path in self.review.changes and (document := await self.browser.opened(path)):
                self.view.go(document.index_of(row))
            self._left_at = self.browser.document, self.view.cursor

    def _target(self, document: DiffDocument) -> tuple[list[int], int]:
        """The units of the selection, or else of the hunk at the cursor, and their last row."""
        if self.view.anchor_row is not None:
            rows = self.view.selection
            return [unit for index in rows for unit in document.rows[index].units], rows[-1]
        hunk = document.hunk_at(self.view.cursor)
        return (hunk.units, hunk.last) if hunk else ([], self.view.cursor)

    def _decide(self, document: DiffDocument, units: list[int], verdict: Verdict) -> None:
        self._remember(document, [document.change])
        self.flash.attempt(self.review.decide(document.change, units, verdict))

    def _remember(self, document: DiffDocument, changes: list[Change]) -> None:
        self._earlier.append(_Earlier(changes, document.change.path, document.rows[self.view.cursor]))
        self._left_at = document, self.view.cursor

    async def _move_on(self, document: DiffDocument, start: int) -> None:
        """To the next undecided line, going round through all the files."""
        changes = self.review.changes
        open_files = (p for p in self.browser.paths_after(1) if not self.review.is_decided(changes[p]))
        index = document.next_undecided(start)
        if index is None and (path := next(open_files, None)):
            await self.browser.open(path)
        elif index is not None or (index := document.next_undecided(0)) is not None:
            self.view.go(index)
        else:
            self.view.go(self.view.cursor)
            key = key_for("review.apply")
            self.flash.show(
                tr(f"Everything is decided. Press {key} to apply.", f"已全部处理，按 {key} 应用。"), "success"
            )
        self._left_at = self.browser.document, self.view.cursor

    # With a question on the way

    def _ask(self, flow: Callable[[DiffDocument], Awaitable[str | None]]) -> None:
        if document := self._in_view():
            self._run(flow(document))

    def _ask_even_if_unreadable(self, flow: Callable[[Change], Awaitable[str | None]]) -> None:
        if (
            (change := self.browser.change)
            and not self._busy
            and (self.browser.unreadable or self._in_view())
        ):
            self._run(flow(change))

    def _run(self, flow: Awaitable[str | None]) -> None:
        """Until it ends, keys that were typed ahead decide nothing."""

        async def run() -> str | None:
            try:
                return await flow
            finally:
                self._busy = False

        self._busy = True
        self.flash.show("")
        self.flash.attempt(run())

    def _leave(self, line: str | None) -> None:
        if self.app.screen is self:
            self.dismiss(line)

    def action_commit(self) -> None:
        self.action_apply(commit=True)

    def action_apply(self, commit: bool = False) -> None:
        seen = self.review.seen()

        async def apply(_: Change) -> str | None:
            try:
                line = await flows.apply(self.app, self.review, seen, commit, self.flash.show)
            except UserError:
                if path := next((path for path, c in self.review.changes.items() if c.conflict), None):
                    await self.browser.opened(path)
                raise
            if not self.review.changes:
                self._leave(line)
            return line

        self._ask_even_if_unreadable(apply)

    def action_recheck(self, choose: bool) -> None:
        if not self._busy:
            self._run(recheck(self.app, self.review, self.header.checks, choose=choose))

    def action_output(self) -> None:
        if (output := self.browser.output) and not self._busy:
            self._run(decide_on_output(self.app, self.review.session, output))

    def action_discard(self) -> None:
        self._ask_even_if_unreadable(lambda change: flows.discard(self.app, self.review, change))

    def action_edit(self) -> None:
        self._ask(lambda document: flows.edit(self.app, self.review, document.diff, document.change))

    def action_comment(self) -> None:
        async def comment(document: DiffDocument) -> None:
            lines = [line for index in self.view.selection for line in document.rows[index].lines if line]
            here = document.comments_at(self.view.cursor) if self.view.anchor_row is None else []
            await flows.comment(self.app, self.review, document.change, lines, here[-1] if here else None)
            if self.view.anchor_row is not None:
                self.view.action_select()

        self._ask(comment)

    def action_uncomment(self) -> None:
        if (document := self._in_view()) and (here := document.comments_at(self.view.cursor)):
            self.flash.attempt(self.review.send(do.RemoveComment(document.change.path, here[-1].id)))

    def action_send(self) -> None:
        async def send() -> None:
            await self.review.send(do.SendComments())
            self._leave(None)

        self.flash.attempt(send())

    def action_resolve(self) -> None:
        async def resolve(document: DiffDocument) -> None:
            if await flows.resolve(self.app, self.review, document.change):
                self._leave(None)

        self._ask(resolve)

    def action_history(self, back: bool) -> None:
        self.flash.attempt(flows.step_history(self.app, self.review, back))
