"""What the user typed: earlier messages, and the draft that a dropped connection must not cost."""

import contextlib
import json
import os
from pathlib import Path

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder, project_state
from zhiling_tui.base.text import storable
from zhiling_tui.sessions.store import SessionFiles

_HISTORY_BYTES = 1024 * 1024  # of the file's end


def read_history(project: Path) -> list[str]:
    entries = []
    with contextlib.suppress(OSError), (project_state(project) / "history.jsonl").open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _HISTORY_BYTES))
        for line in file:
            with contextlib.suppress(ValueError, KeyError, TypeError):
                entries.append(str(json.loads(line)["text"]))
    return entries


def add_to_history(project: Path, text: str) -> None:
    with contextlib.suppress(OSError):
        path = private_folder(project_state(project)) / "history.jsonl"
        with path.open("a", encoding="ascii") as file:
            file.write(json.dumps({"version": 1, "text": text}) + "\n")


def _draft_file(files: SessionFiles) -> Path:
    """A session with no message yet does not exist, so its draft belongs to the project."""
    return (files.folder if files.log.exists() else project_state(files.project)) / "draft.txt"


def read_draft(files: SessionFiles) -> str:
    try:
        return _draft_file(files).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def save_draft(files: SessionFiles, text: str) -> None:
    with contextlib.suppress(OSError):
        path = _draft_file(files)
        if text:
            private_folder(path.parent)
            write_atomically(path, storable(text).encode(), mode=0o600, durable=False)
        else:
            path.unlink(missing_ok=True)
