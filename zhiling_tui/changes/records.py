"""What a changeset stores, and how it is written down."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.blobs import Version

FORMAT = 1
T = TypeVar("T")
# A relative path, of characters that a file name can have. It is checked when a record is loaded.
Name = Annotated[str, msgspec.Meta(pattern=r"\A(?!/)[^\0\ud800-\udc7f\udd00-\udfff]+\Z")]


class Comment(msgspec.Struct, frozen=True):
    """`first` and `last` are lines numbered as decision units are, or 0 for the file as a whole."""

    id: str
    first: int
    last: int
    excerpt: str
    text: str


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    """One path's net change. A move is two: a deletion with `moved_to`, a creation with `moved_from`."""

    path: Name
    base: Version | None
    proposed: Version | None
    moved_from: Name | None = None
    moved_to: Name | None = None
    label: str = ""
    added: int = 0
    removed: int = 0
    revision: str = ""
    accepted: frozenset[int] = frozenset()
    rejected: frozenset[int] = frozenset()
    comments: tuple[Comment, ...] = ()
    user_edits: str = ""  # as the model will hear of them
    conflict: bool = False
    marked: bool = False  # it was given conflict markers, so it is never applied unseen

    @property
    def edited(self) -> bool:
        return bool(self.user_edits)

    @property
    def other_half(self) -> str | None:
        return self.moved_from or self.moved_to


class Step(msgspec.Struct, frozen=True):
    """One file on disk going from one state to another."""

    path: Name
    before: Version | None
    after: Version | None
    moved_from: Name | None = None  # another step removes that file


class Attributes(msgspec.Struct, frozen=True):
    owner: int
    group: int
    extended: dict[str, bytes]


class Entry(msgspec.Struct, frozen=True):
    """One apply, undo or command, with what it takes to reverse it."""

    steps: list[Step]
    made_folders: list[Name] = []
    attributes: dict[str, Attributes] = {}  # of the files that it removed
    unsaved: list[str] = []  # files that it changed and of which there is no copy


class Checkpoint(msgspec.Struct, frozen=True):
    changes: list[Change]
    last_applied: Version | None  # the newest undoable entry


class Output(msgspec.Struct, frozen=True):
    """A folded row of what commands built: `target/` for a whole folder, `src/*` for the files in one."""

    name: str
    files: int
    size: int
    removed: int
    revision: str


class Index(msgspec.Struct):
    format: int = FORMAT
    changes: list[Change] = []
    undoable: list[Version] = []  # blobs that each hold an Entry, oldest first
    redoable: list[Version] = []
    committed: str = ""  # the id of the last journal that took effect
    outputs: dict[str, Output] = {}
    removed_folders: dict[Name, int] = {}  # by commands, each with the number of deletions that stand for it
    checkpoints: list[Version] = []  # blobs that each hold a Checkpoint, oldest first


def revision_of(base: Version | None, proposed: Version | None, other_half: str | None) -> str:
    return hashlib.sha256(dump([base, proposed, other_half])).hexdigest()[:16]


# Through the standard library, because msgspec's JSON cannot hold a file name that is not UTF-8.
def dump(record: object) -> bytes:
    return json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode()


def load(file: Path, kind: type[T]) -> T | None:
    """None if the file is missing or damaged."""
    try:
        return msgspec.convert(json.loads(file.read_bytes()), kind)
    except (FileNotFoundError, ValueError, RecursionError, msgspec.ValidationError):
        return None


def damaged(file: Path) -> UserError:
    return UserError(
        tr(
            f"{file} is damaged, or from a newer Zhiling. Upgrade, or move it away to start afresh.",
            f"{file} 已损坏，或来自更新版本的智灵。请升级，或将它移走后重新开始。",
        )
    )
