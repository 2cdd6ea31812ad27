"""Writing several project files, all or none.

The journal names every file that may be touched before any is. The work takes effect when the
changeset's index is replaced by one that carries the journal's id; until then it is rolled back.
"""

import contextlib
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.locks import exclusive_lock
from zhiling_tui.base.paths import private_folder, project_state
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.applying.attributes import attributes_of
from zhiling_tui.changes.applying.file_writer import FileWriter, JournalStep
from zhiling_tui.changes.applying.folder_writer import FolderWriter
from zhiling_tui.changes.git import head_of
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import is_folder
from zhiling_tui.changes.store.paths import parents_of
from zhiling_tui.changes.store.records import Attributes, HistoryEntry, Name, Step, damaged, dump, load
from zhiling_tui.changes.wording import listed
from zhiling_tui.sessions.owner import live_owner


class Journal(msgspec.Struct):
    """The record of an apply in progress, kept so that one that is cut short can be recovered.

    Its jobs first remove things, innermost first, and then make things.
    """

    id: str
    jobs: list[JournalStep]
    started: bool = False
    # Format 1 had no jobs for folders.
    new_folders: list[Name] = []
    stale_folders: list[Name] = []


class NoRoomForUndo(Exception):
    """Raised when large files would be lost for good, as neither a link nor a copy can be kept."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


@contextlib.contextmanager
def exclusively(changeset: Changeset) -> Iterator[str | None]:
    """Keep other sessions from writing to the project. Yields what `recover` says."""
    lock_file = private_folder(project_state(changeset.project)) / "apply.lock"
    # Where the file system has no locks, the check before each write still guards the files.
    with changeset.lock, exclusive_lock(lock_file):
        try:
            news = None
            with contextlib.suppress(UserError, OSError):  # that session says so, when it is opened
                if folder := _abandoned(changeset):
                    news = _settle(Changeset(changeset.project, folder))
            yield _settle(changeset) or news
        finally:
            changeset.collect()


def recover(changeset: Changeset) -> str | None:
    """Finish or roll back a write that was cut short, and tell the user which."""
    if changeset.journal_file.exists() or _abandoned(changeset):
        with exclusively(changeset) as news:
            return news
    if changeset.folder.is_dir():
        changeset.collect()
    return None


def _last_writer(changeset: Changeset) -> Path:
    return project_state(changeset.project) / "last-writer"


def _abandoned(changeset: Changeset) -> Path | None:
    """The changeset of another session that was killed while it wrote, and may never be opened again."""
    with contextlib.suppress(OSError):
        folder = _last_writer(changeset).readlink()
        cut_short = folder != changeset.folder and (folder / changeset.journal_file.name).exists()
        if cut_short and not live_owner(folder.with_name("owner.json")):
            return folder
    return None


def dispatch(
    changeset: Changeset,
    steps: list[Step],
    note: Callable[[HistoryEntry], None],
    *,
    remembered: dict[str, Attributes] | None = None,
    without_undo: bool = False,
) -> None:
    """Write the steps, inside `exclusively`. What `note` changes in the changeset takes effect with them.

    `remembered` has the attributes of files that come back.
    """
    journal = _plan(changeset, steps)
    try:
        attributes = _write(changeset, journal, remembered or {}, without_undo)
        with changeset.transaction():
            note(HistoryEntry(steps, attributes, head=head_of(changeset.project)))
            changeset.committed = journal.id
    except BaseException as error:
        try:
            changeset.reload()
            _settle(changeset)
        except OSError:
            raise UserError(
                tr(
                    f"Writing stopped half-way ({_cause(changeset, error)}). Mend that and start Zhiling "
                    "again: it will put the files in order.",
                    f"写入中途停止（{_cause(changeset, error)}）。请解决后重新启动智灵，文件会自动恢复。",
                )
            ) from error
        if not isinstance(error, OSError):
            raise
        if changeset.committed != journal.id:
            raise UserError(
                tr(
                    f"Nothing was written ({_cause(changeset, error)}). Mend that and try again.",
                    f"未写入任何文件（{_cause(changeset, error)}）。请解决后重试。",
                )
            ) from error
    with contextlib.suppress(OSError):  # the work is done, and the next start tidies up
        _settle(changeset)


def _plan(changeset: Changeset, steps: list[Step]) -> Journal:
    removals, arrivals = [], []
    for step in sorted(steps, key=lambda step: step.path):
        if step.before and step.after and step.before.folder != step.after.folder:
            removals.append(Step(step.path, step.before, None))
            arrivals.append(Step(step.path, None, step.after, step.moved_from))
        elif step.after:
            arrivals.append(step)
        else:
            removals.append(step)
    journal = Journal(os.urandom(6).hex(), [])
    passing = {step.path for step in removals + arrivals if not (step.before and step.after)}
    for number, step in enumerate(removals[::-1] + arrivals):
        # The hidden files go in the nearest folder that is there now and will stay.
        staying = list(itertools.takewhile(lambda parent: parent not in passing, parents_of(step.path)))
        journal.jobs.append(JournalStep(step, os.path.join(*staying[-1:], f".zhiling-{journal.id}-{number}")))
    return journal


def _writers(changeset: Changeset, journal: Journal) -> list[FileWriter | FolderWriter]:
    return [
        FolderWriter(changeset, job)
        if is_folder(job.step.before or job.step.after)
        else FileWriter(changeset, job)
        for job in journal.jobs
    ]


def _write(
    changeset: Changeset, journal: Journal, remembered: dict[str, Attributes], without_undo: bool
) -> dict[str, Attributes]:
    """Returns the attributes of what it removed or replaced."""
    writers = _writers(changeset, journal)
    files = [writer for writer in writers if isinstance(writer, FileWriter)]
    old = {w.job.step.path: w for w in writers if w.job.step.before and not w.job.step.before.link}
    attributes = {path: attributes_of(writer.file) for path, writer in old.items()}
    for writer in writers:
        step = writer.job.step
        if isinstance(writer, FileWriter):
            writer.note_stamp()
        elif step.before:
            writer.job.attributes = attributes[step.path]
        else:
            writer.job.attributes = attributes.get(step.moved_from or "") or remembered.get(step.path)

    _last_writer(changeset).unlink(missing_ok=True)
    _last_writer(changeset).symlink_to(changeset.folder)
    _save(changeset, journal)
    _unlock(writers)
    _prepare(files, attributes, remembered)
    arriving = {writer.job.step.after.blob for writer in files if writer.job.step.after}
    unkept = []
    for writer in files:
        before = writer.job.step.before
        if before and before.large and before.blob not in arriving:
            unkept += [] if changeset.blobs.retain(before, writer.file) else [writer.job.step.path]
    if unkept and not without_undo:
        raise NoRoomForUndo(sorted(unkept))
    journal.started = True
    _save(changeset, journal)

    for writer in writers:
        writer.perform()
    for folder in {writer.file.parent for writer in writers} | {writer.new.parent for writer in files}:
        _flush(folder)
    removed = {writer.job.step.path for writer in writers if not writer.job.step.after}
    return {path: attributes[path] for path in removed & attributes.keys()}


def _prepare(
    files: list[FileWriter], attributes: dict[str, Attributes], remembered: dict[str, Attributes]
) -> None:
    old = {w.job.step.path: w for w in files if w.job.step.before and not w.job.step.before.link}
    inodes = {path: writer.file.stat()[1:3] for path, writer in old.items()}
    wishes = defaultdict(set)  # two names of one file that are to differ must part
    leaving: dict[tuple[str, str | None], FileWriter] = {}  # by content, and by content and path
    for path, writer in old.items():
        before, after = writer.job.step.before, writer.job.step.after
        wishes[inodes[path]].add(after)
        if before and not (after and after.blob == before.blob):
            leaving[before.blob, path] = writer
            if before.large:  # there is no other copy, so it is found even where no move was recorded
                leaving[before.blob, None] = writer
    moving = {writer.job.step.moved_from for writer in files}
    for writer in files:
        step = writer.job.step
        blob = step.after.blob if step.after else ""
        source = leaving.get((blob, step.moved_from)) or leaving.get((blob, None))
        own = attributes.get(step.path) if step.before else None
        alone = step.path in inodes and len(wishes[inodes[step.path]]) == 1
        writer.prepare(
            attributes.get(step.moved_from or "") or own or remembered.get(step.path),
            source,
            may_overwrite=alone and not step.moved_from and step.path not in moving,
        )


def _unlock(writers: list[FileWriter | FolderWriter]) -> None:
    for writer in sorted(writers, key=lambda writer: writer.file):
        if isinstance(writer, FolderWriter):
            writer.unlock()


def _settle(changeset: Changeset) -> str | None:
    if not changeset.journal_file.exists():
        return None
    if (journal := load(changeset.journal_file, Journal)) is None:
        raise damaged(changeset.journal_file)
    writers = _writers(changeset, journal)
    done = changeset.committed == journal.id
    spared = _roll_back(changeset, journal, writers) if journal.started and not done else []
    _flush(changeset.folder)  # the index must outlive the old files
    for writer in writers:
        if isinstance(writer, FileWriter):
            writer.tidy()
    for writer in sorted(writers, key=lambda writer: writer.file, reverse=True):
        writer.finish(done)
    if done:
        _remove_empty(changeset, journal.stale_folders)
    changeset.journal_file.unlink()
    if done:
        return tr("Finished an apply or undo that had been cut short.", "已完成上次中断的应用或撤销。")
    news = tr("Rolled back an apply or undo that had been cut short.", "已回滚上次中断的应用或撤销。")
    if spared:
        news += tr(
            f" Left alone, as changed since: {listed(spared)}.", f"{listed(spared)} 后来被改过，未作处理。"
        )
    return news


def _roll_back(changeset: Changeset, journal: Journal, writers: list[FileWriter | FolderWriter]) -> list[str]:
    """In the reverse order of the work. Returns the files that somebody has changed since."""
    spared = [w.job.step.path for w in reversed(writers) if w.job.step.after and not w.take_back()]
    _remove_empty(changeset, journal.new_folders)
    return spared + [w.job.step.path for w in reversed(writers) if not w.job.step.after and not w.take_back()]


def _remove_empty(changeset: Changeset, folders: list[str]) -> None:
    for folder in (changeset.project / name for name in reversed(folders)):
        if os.path.realpath(folder) == str(folder):
            with contextlib.suppress(OSError):
                folder.rmdir()


def _save(changeset: Changeset, journal: Journal) -> None:
    private_folder(changeset.folder)
    write_atomically(changeset.journal_file, dump(journal), mode=0o600)
    _flush(changeset.blobs.folder)
    _flush(changeset.folder)


def _flush(folder: Path) -> None:
    """Make renames survive a power cut, on the file systems that can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _cause(changeset: Changeset, error: BaseException) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return one_line(str(error) or type(error).__name__)
    if not isinstance(name := error.filename2 or error.filename, str | Path):
        return error.strerror
    file = Path(name).parent if Path(name).name.startswith(".zhiling-") else Path(name)
    inside = file.is_relative_to(changeset.project) and file != changeset.project
    return f"{one_line(str(file.relative_to(changeset.project) if inside else file))}: {error.strerror}"
