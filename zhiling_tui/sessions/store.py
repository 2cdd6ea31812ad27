"""A project's sessions on disk: finding them, reading their logs, and the summaries that list them."""

import contextlib
import os
import shutil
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
from zhiling_tui.sessions.state import SessionState, Status

_decode_event = msgspec.json.Decoder(ev.AnyEvent).decode


class Summary(msgspec.Struct):
    """One row of the session list. A cache: it is made again from the log when missing or broken."""

    id: str
    title: str
    mode: str
    state: Status
    parent: str | None
    pending: int
    last_active: float

    @classmethod
    def of(cls, state: SessionState) -> "Summary":
        return cls(
            state.id, state.title, state.mode, state.status, state.parent, state.pending, state.last_active
        )


class Owner(msgspec.Struct):
    """The worker that holds a session's lock."""

    host: str
    pid: int
    socket: str

    @property
    def here(self) -> bool:
        return self.host == os.uname().nodename


@dataclass
class LogContents:
    events: list[ev.AnyEvent]
    end: int  # the offset after the last whole line
    torn: bool  # part of a line follows it


@dataclass(frozen=True)
class SessionFiles:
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

    def owner(self) -> Owner | None:
        try:
            owner = msgspec.json.decode(self.owner_file.read_bytes(), type=Owner)
            if owner.here:
                os.kill(owner.pid, 0)
        except (OSError, msgspec.DecodeError):
            return None
        return owner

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
            except (msgspec.DecodeError, UnicodeDecodeError):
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
            summary = msgspec.json.decode(self.summary.read_bytes(), type=Summary)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            summary = Summary.of(self.fold(self.read().events))
            self.write_summary(summary)
        if summary.state == "running" and self.owner() is None:
            summary.state = "idle"
        return summary

    def delete(self) -> None:
        self.log.unlink(missing_ok=True)
        self.summary.unlink(missing_ok=True)
        if self.main is self:
            remove_layers(self.changes)
            for child in [id for id in _ids(self.project) if id.startswith(f"{self.id}-")]:
                SessionFiles(self.project, child).delete()
        shutil.rmtree(self.folder, ignore_errors=True)


def sessions_folder(project: Path) -> Path:
    return project_state(project) / "sessions"


def _ids(project: Path) -> list[str]:
    try:
        return [name[:-6] for name in os.listdir(sessions_folder(project)) if name.endswith(".jsonl")]
    except FileNotFoundError:
        return []


def list_sessions(project: Path) -> list[Summary]:
    """Newest first."""
    summaries = []
    for id in _ids(project):
        with contextlib.suppress(UserError, OSError):
            summaries.append(SessionFiles(project, id).read_summary())
    return sorted(summaries, key=lambda summary: summary.last_active, reverse=True)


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
