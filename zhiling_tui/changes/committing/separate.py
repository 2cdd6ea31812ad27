"""Separating an apply's change from the user's uncommitted work in the same files."""

import contextlib
import stat
from dataclasses import dataclass

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.committing.repository import Entry, Repository
from zhiling_tui.changes.diffing.merge import Clash, merge
from zhiling_tui.changes.store.blobs import Content
from zhiling_tui.changes.wording import listed

_PLAIN, _EXECUTABLE, _LINK = "100644", "100755", "120000"


@dataclass(frozen=True)
class Edit:
    """What an apply did to one path: it was `before`, at `source` if it was moved, and is now `after`."""

    path: str
    source: str
    before: Content | None
    after: Content | None
    earlier: tuple["Edit", ...] = ()  # by earlier applies to the file, committed or not; oldest first


class Separator:
    """Makes an edit on the version that git has, in place of the one that was on disk."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._modes_count = repository.is_on("core.fileMode")

    def onto(self, edit: Edit, known: Entry | None) -> tuple[Entry | None, bool]:
        """The result, and whether it took earlier edits too. It takes as few as it can.

        `known` is git's version of the source. Raises `UserError` if the user's work would come along.
        """
        try:
            return self._alone(edit, known), False
        except UserError:
            for start in reversed(range(len(edit.earlier))):
                if known and edit.earlier[start].before is None:
                    break  # making the file anew would take back what has been committed since
                with contextlib.suppress(UserError):
                    entry = known
                    for each in (*edit.earlier[start:], edit):
                        entry = self._alone(each, entry)
                    return entry, True
            raise

    def _alone(self, edit: Edit, known: Entry | None) -> Entry | None:
        if edit.after is None:
            return None
        if edit.before is None:
            return Entry(self._mode(edit.after), self._store(edit.after, edit.path))
        name = listed([edit.source])
        if known is None:
            raise UserError(
                tr(
                    f"{name} has never been committed, so the commit would hold what was in it before.",
                    f"{name} 从未提交过，提交它会带上其中原有的内容。",
                )
            )
        keeps_mode = self._mode(edit.before) == self._mode(edit.after)
        mode = known.mode if keeps_mode else self._mode(edit.after)
        if edit.before.version.blob == edit.after.version.blob:  # only moved, or given a new mode
            return Entry(mode, known.blob)
        try:
            if keeps_mode and (known.mode == _LINK) != edit.before.version.link:
                raise Clash
            return Entry(mode, self._merged(edit, edit.before, edit.after, known))
        except Clash:
            raise UserError(
                tr(
                    f"The change to {name} cannot be separated from the uncommitted work in it.",
                    f"对 {name} 的更改无法与其中未提交的内容分开。",
                )
            ) from None

    def _merged(self, edit: Edit, before: Content, after: Content, known: Entry) -> str:
        old, new = self._store(before, edit.source), self._store(after, edit.path)
        if known.blob in (old, new):
            return new
        if before.version.large or after.version.large:
            raise Clash
        base, mine, proposal = (self._repository.read(blob) for blob in (old, known.blob, new))
        if b"\r\n" in mine and base == before.read().replace(b"\r\n", b"\n"):
            base, proposal = before.read(), after.read()  # git does not convert a file that it has with CRLF
        merged = merge(Content.of(base, 0), Content.of(mine, 0), Content.of(proposal, 0))
        assert merged
        return self._repository.store(merged.read())

    def _store(self, content: Content, path: str) -> str:
        if content.version.link or isinstance(content.place, bytes):
            return self._repository.store(content.read(), "" if content.version.link else path)
        with content.open() as file:
            return self._repository.store(file, path)

    def _mode(self, content: Content) -> str:
        if content.version.link:
            return _LINK
        return _EXECUTABLE if self._modes_count and content.version.mode & stat.S_IXUSR else _PLAIN
