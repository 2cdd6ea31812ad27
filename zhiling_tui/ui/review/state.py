"""The changes under review, what the user has seen of them, and their decisions. No widget in here."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Literal

from msgspec.structs import replace

from zhiling_tui.api import Session
from zhiling_tui.api import commands as do
from zhiling_tui.changes.decisions import Verdict
from zhiling_tui.changes.diffing.diff import WHOLE
from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.sessions.results import Result
from zhiling_tui.ui.review.document import DiffDocument

Progress = Literal["undecided", "partly", "accepted", "rejected", "mixed"]
_KEPT_DOCUMENTS = 8


class ReviewState:
    """The changes under review, which of them the user has seen, and what the user has decided.

    A decision shows at once, and decisions go to the worker in order. After the last one, the worker's record
    is read back.
    """

    def __init__(self, session: Session, on_change: Callable[[], None]) -> None:
        self.session = session
        self.changeset: Changeset | None = None
        self.changes: dict[str, Change] = {}  # a move is only here at its destination
        self.outputs: dict[str, OutputRow] = {}
        self.changed: set[str] = set()  # since the review opened, and not yet seen as they are now
        self._opened: dict[str, str] = {}
        self._recoded: set[str] = set()
        self._documents: OrderedDict[tuple[str, str], DiffDocument] = OrderedDict()
        self._expected = ""
        self._on_change = on_change
        self._requests: set[asyncio.Task[Result | None]] = set()
        self._in_order = asyncio.Lock()
        if session.pending.changeset:
            self._take(session.pending.changeset)

    def follow_session(self) -> None:
        if self.session.pending.changeset and not self._requests:
            self._take(self.session.pending.changeset)
            self._on_change()

    # What the user has seen

    def mark_opened(self, change: Change) -> None:
        if (now := self.changes.get(change.path)) and now.revision == change.revision:
            self._opened[change.path] = change.revision
            self.changed.discard(change.path)

    def is_opened(self, change: Change) -> bool:
        return self._opened.get(change.path) == change.revision

    def seen(self) -> dict[str, str]:
        """The revisions that a key for everything may act on."""
        return {path: change.revision for path, change in self.changes.items() if path not in self.changed}

    def progress(self, change: Change) -> Progress:
        decided = len(change.accepted) + len(change.rejected)
        if not decided:
            return "undecided"
        lines = change.added + change.removed
        modes = {version.mode for version in (change.base, change.proposed) if version}
        whole = not lines or change.moved_from or len(modes) > 1 or change.revision in self._recoded
        units = lines
        if whole or WHOLE in change.accepted or WHOLE in change.rejected:
            units += 1  # the row for the file as a whole
        if decided < units:
            return "partly"
        if change.accepted and change.rejected:
            return "mixed"
        return "accepted" if change.accepted else "rejected"

    def is_decided(self, change: Change) -> bool:
        return self.progress(change) not in ("undecided", "partly")

    async def document(self, change: Change, split: bool) -> DiffDocument:
        assert self.changeset
        key = change.path, change.revision
        if document := self._documents.get(key):
            await asyncio.to_thread(document.prepare, split)
        else:
            document = await asyncio.to_thread(
                DiffDocument, self.changeset, change, split, self.session.files.media
            )
        self._documents[key] = document
        self._documents.move_to_end(key)
        if len(self._documents) > _KEPT_DOCUMENTS:
            self._documents.popitem(last=False)
        if document.diff.recoded:
            self._recoded.add(change.revision)
        return document

    # Asking the worker

    def decide(self, change: Change, units: Iterable[int], verdict: Verdict) -> asyncio.Task[Result | None]:
        chosen = frozenset(units)
        self.changes[change.path] = replace(
            change,
            accepted=change.accepted | chosen if verdict == "accept" else change.accepted - chosen,
            rejected=change.rejected | chosen if verdict == "reject" else change.rejected - chosen,
        )
        self._on_change()
        return self.send(do.Decide(change.path, change.revision, sorted(chosen), verdict))

    def restore(self, earlier: list[Change]) -> asyncio.Task[Result | None]:
        """Put back the decisions that these files had, unless their content has changed since."""
        seen = self.seen()
        earlier = [change for change in earlier if seen.get(change.path) == change.revision]
        commands: list[do.Command] = [do.DecideFiles({c.path: c.revision for c in earlier}, "undecided")]
        for change in earlier:
            now = self.changes[change.path]
            self.changes[change.path] = replace(now, accepted=change.accepted, rejected=change.rejected)
            verdicts: dict[Verdict, frozenset[int]] = {"accept": change.accepted, "reject": change.rejected}
            commands += [
                do.Decide(change.path, change.revision, sorted(u), v) for v, u in verdicts.items() if u
            ]
        self._on_change()
        return self.send(*commands)

    def send(self, *commands: do.Command) -> asyncio.Task[Result | None]:
        """It goes on if the review closes. When it is done, `changes` shows what it did."""
        task = asyncio.create_task(self._send(commands))
        self._requests.add(task)
        return task

    async def revise(self, command: do.Command, path: str) -> None:
        """For a command by which the user gives a file a new version, which is then no news to them."""
        self._expected = path
        try:
            await self.send(command)
        finally:
            self._expected = ""

    async def settle(self) -> None:
        while self._requests:
            await asyncio.wait(self._requests)

    async def _send(self, commands: Iterable[do.Command]) -> Result | None:
        async with self._in_order:
            try:
                result = None
                for command in commands:
                    result = await self.session.request(command)
                return result
            finally:
                try:
                    await self._read_back()
                finally:
                    self._requests.discard(asyncio.current_task())

    async def _read_back(self) -> None:
        """The next key depends on it. While more requests wait, the last of them does this."""
        if len(self._requests) == 1:
            changeset = await self.session.pending.refresh()
            if len(self._requests) == 1:
                self._take(changeset)
                self._on_change()

    def _take(self, changeset: Changeset) -> None:
        before, first = self.changes, self.changeset is None
        self.changeset = changeset
        self.changes = {change.path: change for change in changeset.changes() if not change.moved_to}
        self.outputs = dict(sorted(changeset.outputs.items()))
        for path, change in self.changes.items():
            if first and (change.accepted or change.rejected):
                self._opened[path] = change.revision
            elif not first and (path not in before or before[path].revision != change.revision):
                self.changed |= {path} - {self._expected}
        self.changed &= self.changes.keys()
