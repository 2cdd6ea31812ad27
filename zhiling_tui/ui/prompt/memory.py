"""What the user typed: earlier messages, and the draft that a dropped connection must not cost."""

import contextlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder, project_state
from zhiling_tui.base.text import storable
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.settings.redaction import HIDDEN_KEY

COMMAND_MARKS = ("!", "！")
_HISTORY_BYTES = 1024 * 1024  # of the file's end


class PromptText(NamedTuple):
    """The contents of the prompt. It is a shell `command` only if the user typed its `!`."""

    text: str
    command: bool = False


def read_history(project: Path) -> list[PromptText]:
    entries = []
    with contextlib.suppress(OSError), (project_state(project) / "history.jsonl").open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _HISTORY_BYTES))
        for line in file:
            with contextlib.suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                text = str(record["text"])
                # Version 1 does not say what was typed. Several lines were most likely pasted.
                command = record.get("command", text.startswith(COMMAND_MARKS) and "\n" not in text)
                entries.append(PromptText(text, command is True and HIDDEN_KEY not in text))
    return entries


def add_to_history(project: Path, entry: PromptText) -> None:
    with contextlib.suppress(OSError):
        path = private_folder(project_state(project)) / "history.jsonl"
        with path.open("a", encoding="ascii") as file:
            file.write(json.dumps({"version": 2, "text": entry.text, "command": entry.command}) + "\n")


def _draft_file(files: SessionFiles) -> Path:
    """A session with no message yet does not exist, so its draft belongs to the project."""
    return (files.folder if files.log.exists() else project_state(files.project)) / "draft.txt"


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


class Draft:
    """A session's unsent prompt text, saved to disk so that it outlives a dropped connection.

    Each screen has its own. Other screens, some long frozen, may save the same session's draft.
    """

    def __init__(self, files: SessionFiles) -> None:
        self.files = files
        self._path = _draft_file(files)
        self.text = _read(self._path)  # as this screen last read or saved it

    def save(self, text: str, typed_at: float) -> None:
        text, path = storable(text), _draft_file(self.files)
        with contextlib.suppress(OSError):
            if path != self._path:  # the session has come to exist, and takes its draft along
                if _read(self._path) == self.text:
                    self._path.unlink(missing_ok=True)
                self._path, self.text = path, ""
            if text == self.text:
                return
            ours = _read(path) in ("", self.text)
            if text and (ours or path.stat().st_mtime < typed_at):
                private_folder(path.parent)
                write_atomically(path, text.encode(), mode=0o600, durable=False)
            elif ours:
                path.unlink(missing_ok=True)
            self.text = text
