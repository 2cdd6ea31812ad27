"""Writing several project files, all or none.

The journal names every file that may be touched before any is. The work takes effect when the
changeset's index is replaced by one that carries the journal's id; until then it is rolled back.
"""

import contextlib
import errno
import fcntl
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder, project_state
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.attributes import attributes_of
from zhiling_tui.changes.reconcile import listed
from zhiling_tui.changes.records import Attributes, Entry, Name, Step, damaged, dump, load
from zhiling_tui.changes.store import Changeset, parents_of
from zhiling_tui.changes.writing import Job, Writer
from zhiling_tui.sessions.owner import live_owner


class Journal(msgspec.Struct):
    id: str
    jobs: list[Job]
    new_folders: list[Name]  # outermost first
    stale_folders: list[Name]  # to go at the end, if they are empty
    started: bool = False


@contextlib.contextmanager
def exclusively(changeset: Changeset) -> Iterator[str | None]:
    """Keep other sessions from writing to the project. Yields what `recover` says."""
    lock_file = private_folder(project_state(changeset.project)) / "apply.lock"
    with changeset.lock, lock_file.open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError as error:  # without locks, the check before each write still guards the files
            if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP):
                raise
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
    if not (changeset.folder.is_dir() or _abandoned(changeset)):
        return None
    with exclusively(changeset) as news:
        return news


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


def carry_out(
    changeset: Changeset, steps: list[Step], note: Callable[[Entry], None], reversing: Entry | None = None
) -> None:
    """Write the steps, inside `exclusively`. What `note` changes in the changeset takes effect with them."""
    emptied = sorted(folder for folder in changeset.removed_folders if _goes_with(folder, changeset, steps))
    journal = _plan(changeset, steps, reversing.made_folders if reversing else emptied)
    try:
        entry = _write(changeset, journal, reversing.attributes if reversing else {})
        with changeset.transaction():
            note(entry)
            changeset.committed = journal.id
            for folder in emptied:
                del changeset.removed_folders[folder]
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


def _goes_with(folder: str, changeset: Changeset, steps: list[Step]) -> bool:
    """Whether these steps delete files of a folder that a command removed, or of one above it."""
    top = next(name for name in (*parents_of(folder), folder) if name in changeset.removed_folders)
    return any(step.path.startswith(f"{top}/") and not step.after for step in steps)


def _plan(changeset: Changeset, steps: list[Step], stale_folders: list[str]) -> Journal:
    journal = Journal(os.urandom(6).hex(), [], [], stale_folders)
    touched = {step.path for step in steps}
    new_folders: set[str] = set()
    for number, step in enumerate(sorted(steps, key=lambda step: step.after is not None)):
        # The hidden files go in the nearest folder that is there now and will stay.
        home, parents = "", parents_of(step.path)
        while parents and parents[0] not in touched and (changeset.project / parents[0]).is_dir():
            home = parents.pop(0) + "/"
        if step.after:
            new_folders.update(parents)
        journal.jobs.append(Job(step, f"{home}.zhiling-{journal.id}-{number}"))
    journal.new_folders = sorted(new_folders)
    return journal


def _write(changeset: Changeset, journal: Journal, remembered: dict[str, Attributes]) -> Entry:
    project = changeset.project
    writers = [Writer(changeset, job) for job in journal.jobs]
    steps = [job.step for job in journal.jobs]
    existing = {step.path: step for step in steps if step.before and not step.before.link}
    attributes = {path: attributes_of(project / path) for path in existing}
    inodes = {path: (project / path).stat()[1:3] for path in existing}
    wishes = defaultdict(set)  # two names of one file that are to differ must part
    for path, step in existing.items():
        wishes[inodes[path]].add(step.after)

    _last_writer(changeset).unlink(missing_ok=True)
    _last_writer(changeset).symlink_to(changeset.folder)
    _save(changeset, journal)
    for writer, step in zip(writers, steps, strict=True):
        wanted = attributes.get(step.moved_from or step.path) or remembered.get(step.path)
        writer.prepare(wanted, may_overwrite=step.path in inodes and len(wishes[inodes[step.path]]) == 1)
    journal.started = True
    _save(changeset, journal)

    staying = {step.after.blob for step in steps if step.after}
    for writer, step in zip(writers, steps, strict=True):
        if step.before and step.before.large and step.before.blob not in staying:
            changeset.blobs.retain(step.before, writer.file)
        writer.perform()
    for folder in {writer.file.parent for writer in writers} | {writer.new.parent for writer in writers}:
        _flush(folder)
    removed = {path: attributes[path] for path, step in existing.items() if not step.after}
    return Entry([job.step for job in journal.jobs], journal.new_folders, removed)


def _settle(changeset: Changeset) -> str | None:
    if not changeset.journal_file.exists():
        return None
    if (journal := load(changeset.journal_file, Journal)) is None:
        raise damaged(changeset.journal_file)
    writers = [Writer(changeset, job) for job in journal.jobs]
    done = changeset.committed == journal.id
    spared = _roll_back(changeset, journal, writers) if journal.started and not done else []
    _flush(changeset.folder)  # the index must outlive the old files
    for writer in writers:
        writer.tidy()
        if done and (after := writer.job.step.after) and after.large:
            changeset.blobs.point_at(after, writer.file)  # or the store would hold its room for good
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


def _roll_back(changeset: Changeset, journal: Journal, writers: list[Writer]) -> list[str]:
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
