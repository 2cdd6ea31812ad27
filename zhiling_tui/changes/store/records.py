"""What a changeset stores, and how it is written down."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.git import Head
from zhiling_tui.changes.store.blobs import Version

FORMAT = 2
T = TypeVar("T")
# A relative path, of characters that a file name can have. It is checked when a record is loaded.
Name = Annotated[str, msgspec.Meta(pattern=r"\A(?!/)[^\0\ud800-\udc7f\udd00-\udfff]+\Z")]


class Comment(msgspec.Struct, frozen=True):
    """A review comment on some lines of a change.

    `first` and `last` are lines, numbered as decision units are, or 0 for the file as a whole.
    """

    id: str
    first: int
    last: int
    excerpt: str
    text: str


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    """One path's net change, from `base` on disk to `proposed`. Either may be a folder, or nothing.

    `came_from` names the change whose base content arrives here. The two are applied or dropped together.
    Where that is a plain rename, the ledger also sets `moved_from` and `moved_to`, and review shows one row.
    """

    path: Name
    base: Version | None
    proposed: Version | None
    came_from: Name | None = None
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
    no_undo: bool = False  # an apply found no room to keep the large file that this removes

    @property
    def edited(self) -> bool:
        return bool(self.user_edits)

    @property
    def other_half(self) -> str | None:
        return self.moved_from or self.moved_to


class Step(msgspec.Struct, frozen=True):
    """One path's change on disk, from the version `before` to the version `after`."""

    path: Name
    before: Version | None
    after: Version | None
    moved_from: Name | None = None  # the step whose old content arrives here


class Attributes(msgspec.Struct, frozen=True):
    """A file's owner, group and extended attributes, kept so that undo can restore them."""

    owner: int
    group: int
    extended: dict[str, bytes]


class HistoryEntry(msgspec.Struct, frozen=True):
    """One apply, undo or command, with what it takes to reverse it."""

    steps: list[Step]
    attributes: dict[str, Attributes] = {}  # of the files and folders that it removed
    unsaved: list[str] = []  # files that it changed and of which there is no copy
    head: Head | None = None  # what was checked out before it
    moved_head: bool = False  # it was a checkout, a pull or the like
    made_folders: list[Name] = []  # format 1 had no steps for folders
    is_apply: bool = False  # a command's steps may hold the user's own work


class Checkpoint(msgspec.Struct, frozen=True):
    """The pending changes and the latest apply at one point of a conversation, to go back to."""

    changes: list[Change]
    last_applied: Version | None  # the newest undoable entry


class OutputRow(msgspec.Struct, frozen=True):
    """A group of build output, reviewed as one row: `target/` for a folder, `src/*` for its files."""

    name: str
    files: int
    size: int
    removed: int
    revision: str


class Index(msgspec.Struct):
    """A changeset's stored record: its changes, undo history, build output and checkpoints."""

    format: int = FORMAT
    changes: list[Change] = []
    undoable: list[Version] = []  # blobs that each hold an Entry, oldest first
    redoable: list[Version] = []
    committed: str = ""  # the id of the last journal that took effect
    outputs: dict[str, OutputRow] = {}
    checkpoints: list[Version] = []  # blobs that each hold a Checkpoint, oldest first
    removed_folders: dict[Name, int] = {}  # format 1 had no changes for folders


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
