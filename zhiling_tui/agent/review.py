"""The user's verdicts on the pending changes, carried out and told to both the user and the model."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import count_hooks, tr
from zhiling_tui.base.text import storable
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.applying.apply_outputs import apply_rows
from zhiling_tui.changes.applying.journal import recover
from zhiling_tui.changes.applying.undo import Did, Outcome
from zhiling_tui.changes.committing.commit import commit
from zhiling_tui.changes.decisions import comments_on
from zhiling_tui.changes.diffing.diff import stale
from zhiling_tui.changes.follow import News, follow
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.changes.wording import describe, describe_commit, listed, storable_paths, worth_naming
from zhiling_tui.debug.cleanup import SessionHooks
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.sessions.results import Applied, Commit, Discarded, Result, Reversed

T = TypeVar("T")
_FIX_LINES = 60


class Review:
    """Changes a session's changeset on the user's word, and tells the clients and the model what it holds."""

    def __init__(self, changes: Changeset, log: SessionLog) -> None:
        self.changes = changes
        self.sub_session_logs: list[SessionLog] = []  # of those at work, which must hear of the disk too
        self._log = log
        self._announced: tuple[list[Change], object, object] = [], None, None
        self._hooks = SessionHooks(changes)
        self._in_order = asyncio.Lock()
        self._writing = asyncio.Lock()  # a commit holds it too, since git's hooks may stash the files
        self._committing = False
        self._cannot_follow = False

    async def announce(self, *, comments_told: bool = False) -> None:
        """Follow the disk, and tell the clients if the changeset is not what they last heard."""
        await asyncio.shield(self._announce(comments_told))

    async def _announce(self, comments_told: bool) -> None:
        async with self._in_order:
            news, now = await asyncio.to_thread(self._look)
        self._tell_of_disk(news)
        changes, built, hooks = now
        kept = {comment.id for change in changes for comment in change.comments}
        for was in () if comments_told else self._announced[0]:
            if was.comments and was.comments[0].id not in kept:
                self._log.record(
                    ev.Note(f"The user had commented on a change that is gone:\n{comments_on(was)}")
                )
        state = self._log.state
        if now != self._announced and (
            changes or built or hooks[0] or state.pending or state.outputs or state.hooks
        ):
            self._log.record(
                ev.PendingChanged(sum(not change.moved_to for change in changes), len(built), *hooks)
            )
        self._announced = now

    def _look(self) -> tuple[News | OSError, tuple[list[Change], list[OutputRow], tuple[int, int]]]:
        with self.changes.lock:
            try:
                news: News | OSError = follow(self.changes)
            except OSError as error:  # reading must go on while the state's disk is full
                news = error
            return news, (self.changes.changes(), list(self.changes.outputs.values()), self._hooks.counts())

    def _tell_of_disk(self, news: News | OSError) -> None:
        told_before, self._cannot_follow = self._cannot_follow, isinstance(news, OSError)
        if isinstance(news, News):
            notices, note = news.for_user(), news.for_model()
        elif told_before:
            return
        else:
            behind = tr("The pending changes cannot follow the disk: ", "待审阅的更改无法与磁盘同步：")
            notices = [(behind + explain(news), True)]
            note = "Your pending files could not be checked against the disk, so they may be out of date."
        for text, is_warning in notices:
            self._log.record(ev.Notice(text, "warning" if is_warning else "info"))
        for log in (self._log, *self.sub_session_logs) if note else ():
            log.record(ev.Note(note))

    async def change(self, work: Callable[[Changeset], T], *, comments_told: bool = True) -> T:
        try:
            return await asyncio.to_thread(work, self.changes)
        finally:
            await self.announce(comments_told=comments_told)

    async def write(self, work: Callable[[Changeset], Outcome[Did]]) -> Did:
        """Apply, undo or redo. It is seen through even if the turn is interrupted meanwhile."""

        async def write_and_tell() -> Did:
            async with self._writing:
                outcome = await self.change(work)
            if outcome.result.paths:
                self._log.record(_written(outcome.result))
            if outcome.for_model:
                self._tell(outcome.result, outcome.for_model)
            return outcome.result

        return await asyncio.shield(write_and_tell())

    async def apply(
        self,
        paths: list[str] | None,
        seen: dict[str, str] | None,
        only_accepted: bool,
        without_undo: bool = False,
    ) -> Applied:
        """What commands built is applied only when its row is named."""

        def work(changes: Changeset) -> Outcome[Applied]:
            with changes.lock:
                rows, others = outputs.rows_named(changes, paths or [])
                if not rows:
                    return apply(
                        changes, paths, seen=seen, only_accepted=only_accepted, without_undo=without_undo
                    )
                if others:
                    changes.select(others)  # a wrong name is refused before anything moves
                if stale_row := next(
                    (r for r in rows if seen and seen.get(r) != changes.outputs[r].revision), None
                ):
                    raise stale(stale_row)
                return apply_rows(changes, rows, others, without_undo)

        applied = await self.write(work)
        applied.job_running = any(job.sandboxed for job in self._log.state.jobs.values())
        return applied

    async def commit(self, applied: Applied, message: str, environment: dict[str, str]) -> Commit:
        """Commit the apply that has just been made."""

        def work() -> Commit:
            with self.changes.lock:
                history = [self.changes.entry(stored) for stored in self.changes.undoable]
            if storable_paths(step.path for step in worth_naming(history[-1].steps)) != applied.paths:
                return Commit(
                    failure=tr("The agent wrote other files meanwhile.", "智能体在此期间写入了其他文件。")
                )
            return commit(self.changes, history, message, environment)

        async with self._writing:
            self._committing = True
            try:
                made = await asyncio.to_thread(work)
            finally:
                self._committing = False
        self._log.record(ev.Notice(describe_commit(made), "warning" if made.failure else "info"))
        if made.id:
            self._log.record(ev.Note(f"The user committed what they applied, as {made.id}."))
        elif made.failure:
            self._log.record(ev.Note(f"The user's commit of what they applied failed: {made.failure}"))
        return made

    def refuse_while_committing(self) -> None:
        """For the user's commands, which would hold up all others if they waited for a slow hook."""
        if self._committing:
            raise UserError(
                tr(
                    "Git is still making the commit, or running its hooks. Try again when it has ended.",
                    "git 仍在提交或运行钩子，请等它结束后再试。",
                )
            )

    async def apply_automatically(self) -> None:
        await self.announce()
        if self._log.state.pending:
            await self.write(lambda changes: apply(changes, automatic=True))

    async def discard(self, paths: list[str] | None) -> Discarded:
        def work(changes: Changeset) -> list[str]:
            with changes.transaction():
                rows, others = (
                    (list(changes.outputs), None) if paths is None else outputs.rows_named(changes, paths)
                )
                moved_away = {change.path for change in changes.changes() if change.moved_to}
                dropped = [path for path in changes.discard(others) if path not in moved_away] + rows
                outputs.drop(changes, rows)
            changes.collect()
            return dropped

        dropped = await self.change(work, comments_told=False)
        discarded = Discarded(storable_paths(dropped))
        if dropped:
            self._tell(discarded, f"The user discarded your changes to: {', '.join(dropped[:50])}.")
        return discarded

    async def remove_hooks(self, everywhere: bool = False) -> str:
        """Stage the removal, tell the user, and return what the model should hear."""
        cleaned = await self.change(lambda _: self._hooks.clean(everywhere), comments_told=False)
        line = "" if cleaned.doubtful else tr("No debug hook is left to remove.", "没有需要移除的调试钩子。")
        if cleaned.hooks:
            hooks = count_hooks(cleaned.hooks)
            line = tr(f"Took {hooks} out of the pending changes.", f"已从待审阅的更改中去掉 {hooks}。")
            if self._log.state.hooks or everywhere:
                line = tr(
                    f"The removal of {hooks} waits for review. Apply it, then rebuild: what was built "
                    "with hooks in it still holds them.",
                    f"移除 {hooks}的更改正等待审阅。应用后请重新构建：带着钩子构建出的文件里仍有钩子。",
                )
        if cleaned.doubtful:
            names = listed(cleaned.doubtful)
            line += tr(
                f" A hook could not be told from real code; check what is left at {names}.",
                f"有的钩子无法与正式代码区分，请检查 {names} 处的残留。",
            )
        fix = (
            storable("\n".join(cleaned.fix.splitlines()[:_FIX_LINES]))
            if cleaned.hooks and not everywhere
            else ""
        )
        line += tr(" What remains is the fix:", "保留下来的修复：") if fix else ""
        self._log.record(ev.Notice(line.strip(), "warning" if cleaned.doubtful else "info", fix))
        left = f" Check what is left at {', '.join(cleaned.doubtful)}." if cleaned.doubtful else ""
        return f"Zhiling staged the removal of {cleaned.hooks} hooks.{left or ' Do not remove any yourself.'}"

    async def recover(self) -> None:
        if report := await self.change(recover):
            self._log.record(ev.Notice(report, "warning"))

    def _tell(self, result: Result, for_model: str) -> None:
        self._log.record(ev.Notice(describe(result)))
        self._log.record(ev.Note(for_model))


def _written(result: Applied | Reversed) -> ev.Written:
    paths, total = result.paths[: ev.MOST_PATHS], len(result.paths)
    if isinstance(result, Applied):
        return ev.Written("apply", paths, total)
    return ev.Written("undo" if result.undone else "redo", paths, total)
