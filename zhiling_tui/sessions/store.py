"""A project's sessions on disk: finding them, reading their logs, and the summaries that list them."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.base.files import remove_layers, write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import project_state
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.owner import STALE_S, Owner, live_owner, release
from zhiling_tui.sessions.state import SessionState, Status

_decode_event = msgspec.json.Decoder(ev.AnyEvent).decode


class Summary(msgspec.Struct, omit_defaults=True):
    """One row of the session list. A cache: it is made again from the log when missing or broken."""

    id: str
    title: str
    mode: str
    state: Status
    parent: str | None
    pending: int
    last_active: float
    requests: tuple[str, ...] = ()  # the ids of those that wait
    elsewhere: str = ""  # the other host on which it is live; never stored
    cluster_jobs: int = 0  # that had not ended when last seen

    @classmethod
    def of(cls, state: SessionState, elsewhere: str = "") -> "Summary":
        row = state.id, state.title, state.mode, state.status, state.parent, state.pending, state.last_active
        return cls(*row, tuple(state.requests), elsewhere, len(state.followed))


_decode_summary = msgspec.json.Decoder(Summary).decode


@dataclass
class LogContents:
    """The events read from a log, and where the reading ended."""

    events: list[ev.Event]
    end: int  # the offset after the last whole line
    torn: bool  # part of a line follows it


@dataclass(frozen=True)
class SessionFiles:
    """A session's identity, and the places of its files in the state folder."""

    project: Path
    id: str

    @classmethod
    def new(cls, project: Path) -> "SessionFiles":
        return cls(project, os.urandom(4).hex())

    @cached_property
    def folder(self) -> Path:
        return sessions_folder(self.project) / self.id

    @property
    def main(self) -> "SessionFiles":
        """A sub-session's id is its parent's and a number. It shares the parent's worker and changes."""
        return SessionFiles(self.project, self.id.partition("-")[0]) if "-" in self.id else self

    @property
    def log(self) -> Path:
        return self.folder.with_suffix(".jsonl")

    @property
    def summary(self) -> Path:
        return self.folder.with_suffix(".json")

    @property
    def changes(self) -> Path:
        return self.main.folder / "changes"

    @property
    def media(self) -> Path:
        return self.main.folder / "media"

    @property
    def owner_file(self) -> Path:
        return self.main.folder / "owner.json"

    @property
    def wanted_file(self) -> Path:
        """Written again and again by a screen on another host, for as long as it wants the session."""
        return self.main.folder / "wanted"

    def ask_for_hand_over(self) -> None:
        with contextlib.suppress(OSError):
            self.wanted_file.write_text(f"{os.uname().nodename} {time.time()}")

    def owner(self) -> Owner | None:
        return live_owner(self.owner_file)

    def read(self, offset: int = 0) -> LogContents:
        try:
            with self.log.open("rb") as log:
                log.seek(offset)
                data = log.read()
        except FileNotFoundError:
            data = b""
        contents = LogContents([], offset + data.rfind(b"\n") + 1, data[-1:] not in b"\n")
        for line in data.split(b"\n")[:-1]:
            try:  # noqa: SIM105 (a context manager for each line would double the time)
                contents.events.append(_decode_event(line))
            except ev.DAMAGE:
                pass
        header = contents.events[0] if contents.events else None
        if isinstance(header, ev.Session) and header.version > ev.LOG_VERSION:
            raise UserError(
                tr(
                    f"Session {self.id} was written by a newer Zhiling. Upgrade to open it.",
                    f"会话 {self.id} 由更新版本的智灵写入，请升级后再打开。",
                )
            )
        return contents

    def fold(self, events: Iterable[ev.Event]) -> SessionState:
        state = SessionState(self.id)
        for event in events:
            state.apply(event)
        return state

    def write_summary(self, summary: Summary) -> None:
        with contextlib.suppress(OSError):
            write_atomically(self.summary, msgspec.json.encode(summary), mode=0o600, durable=False)

    def read_summary(self) -> Summary:
        try:
            summary = _decode_summary(self.summary.read_bytes())
        except (OSError, *ev.DAMAGE):
            summary = Summary.of(self.fold(self.read().events))
            self.write_summary(summary)
        if owner := self.owner():
            summary.elsewhere = "" if owner.here else owner.host
        elif summary.state == "running" and not summary.cluster_jobs:
            summary.state = "idle"
        return summary

    def delete(self) -> None:
        self.log.unlink(missing_ok=True)
        self.summary.unlink(missing_ok=True)
        if self.main is self:
            remove_layers(self.changes)
            for child in [id for id in _ids(self.project) if id.startswith(f"{self.id}-")]:
                SessionFiles(self.project, child).delete()
            release(self.owner_file)
        shutil.rmtree(self.folder, ignore_errors=True)


def sessions_folder(project: Path) -> Path:
    return project_state(project) / "sessions"


def recent_folder(project: Path) -> Path:
    """An empty file for each session that has a worker, or had one in the last minute."""
    return project_state(project) / "recent"


def _ids(project: Path) -> list[str]:
    try:
        return [name[:-6] for name in os.listdir(sessions_folder(project)) if name.endswith(".jsonl")]
    except FileNotFoundError:
        return []


def has_sessions(project: Path) -> bool:
    """Without listing them all."""
    with contextlib.suppress(FileNotFoundError), os.scandir(sessions_folder(project)) as entries:
        return any(entry.name.endswith(".jsonl") for entry in entries)
    return False


class Catalog:
    """A project's summaries. Only workers change them, so a second look reads just the recent sessions'."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._folder, self._recent = sessions_folder(project), recent_folder(project)
        self._summaries: dict[str, Summary] = {}
        self._ids: list[str] = []
        self._stamp = self._read_at = 0.0

    def read(self) -> list[Summary]:
        now, recent = time.time(), set()
        with contextlib.suppress(FileNotFoundError):
            # A second change within the same tick of the file system's clock would leave the stamp as it is.
            if (stamp := self._folder.stat().st_mtime) != self._stamp or abs(self._read_at - stamp) < 2:
                self._stamp, self._ids = stamp, _ids(self._project)
            recent = set(os.listdir(self._recent))
        known = self._summaries if now - self._read_at < STALE_S / 2 else {}  # after a ctrl+z, say
        self._summaries, self._read_at = {}, now
        for id in self._ids:
            summary = known.get(id) or self._stored(id)
            if (
                not summary
                or summary.state == "running"
                or summary.elsewhere
                or id.partition("-")[0] in recent
            ):
                summary = self._current(id)
            if summary:
                self._summaries[id] = summary
        return list(self._summaries.values())

    def _stored(self, id: str) -> Summary | None:
        """Without `Path` or a file object, which would take most of the time."""
        try:
            descriptor = os.open(f"{self._folder}/{id}.json", os.O_RDONLY)
            try:
                return _decode_summary(os.read(descriptor, 4096))
            finally:
                os.close(descriptor)
        except (OSError, *ev.DAMAGE):
            return None

    def _current(self, id: str) -> Summary | None:
        with contextlib.suppress(UserError, OSError):
            if (files := SessionFiles(self._project, id)).log.exists():
                return files.read_summary()
        return None


def list_sessions(project: Path) -> list[Summary]:
    """Newest first."""
    return sorted(Catalog(project).read(), key=lambda summary: summary.last_active, reverse=True)


def latest_session(project: Path) -> SessionFiles | None:
    main = (summary for summary in list_sessions(project) if summary.parent is None)
    return next((SessionFiles(project, summary.id) for summary in main), None)


def find_session(project: Path, wanted: str) -> SessionFiles:
    """By its id, or by a start of it that fits only one."""
    wanted = wanted.strip().lower()
    matches = [
        id for id in _ids(project) if id == wanted or (wanted and id.startswith(wanted) and "-" not in id)
    ]
    if len(matches) != 1:
        raise UsageError(
            tr(
                f"No single session here matches {wanted}. `zhiling sessions` lists them.",
                f"本项目中没有唯一匹配 {wanted} 的会话。可用 `zhiling sessions` 查看。",
            )
        )
    return SessionFiles(project, matches[0])
