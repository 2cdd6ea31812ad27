"""The pending changes as a patch that `git apply` takes."""

import base64
import hashlib
import io
import os
import shlex
import zlib
from collections.abc import Iterator

from zhiling_tui.base.language import tr
from zhiling_tui.changes.applying.reconcile import intents_of
from zhiling_tui.changes.diffing.lines import compare, hunks, split_lines
from zhiling_tui.changes.git import hash_kind, repository_top
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import TEXT_LIMIT, Content, is_folder
from zhiling_tui.changes.wording import listed

_CONTEXT = 3
_BINARY_ROW = 52
_ROW_LENGTHS = b"?ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def patch(changeset: Changeset, paths: list[str] | None = None) -> Iterator[bytes]:
    """From each change's base to what apply would write. A patch has no way to say anything of folders."""
    # Git reads a patch's paths from the top of its repository, and silently skips any that lie elsewhere.
    top = repository_top(changeset.project) or changeset.project
    prefix = "".join(f"{name}/" for name in changeset.project.relative_to(top).parts)
    kind = hash_kind(changeset.project)
    for change in changeset.select(paths):
        if change.moved_to:
            continue
        intents = intents_of(changeset, change)
        source, path = prefix + intents[0].path, prefix + intents[-1].path
        old, new = (None if c and c.version.folder else c for c in (intents[0].base, intents[-1].wanted))
        if old and new and old.version.link != new.version.link:
            yield from _file(source, source, old, None, kind)
            yield from _file(path, path, None, new, kind)
        else:
            yield from _file(source, path, old, new, kind)


def unsaid_by_patch(changeset: Changeset) -> Iterator[str]:
    """What the user should know of the pending changes that their patch does not show."""
    changes = changeset.changes()
    if names := listed([change.path for change in changes if change.conflict], 20):
        yield tr(
            f"In conflict with the disk, and shown against the older file: {names}",
            f"与磁盘上的文件冲突，以下按较早的版本显示：{names}",
        )
    if names := listed([f"{c.path}/" for c in changes if is_folder(c.base) or is_folder(c.proposed)], 20):
        yield tr(
            f"Folders change too, which a patch cannot show: {names}",
            f"文件夹也有更改，但补丁无法表示：{names}",
        )
    if rows := " ".join(map(shlex.quote, sorted(changeset.outputs))):
        yield tr(
            f"Built by commands, and applied only by name: {rows}",
            f"命令生成的文件（指定路径才会应用）：{rows}",
        )


def _file(source: str, path: str, old: Content | None, new: Content | None, kind: str) -> Iterator[bytes]:
    header = []
    if old and new:
        if _mode(old) != _mode(new):
            header += [f"old mode {_mode(old)}", f"new mode {_mode(new)}"]
        if source != path:
            header += [f"rename from {_quoted(source)}", f"rename to {_quoted(path)}"]
    elif old or new:
        header.append(f"{'new' if new else 'deleted'} file mode {_mode(new or old)}")
    differs = _blob(old) != _blob(new)
    if not header and not differs:
        return
    old_name, new_name = _quoted(f"a/{source}"), _quoted(f"b/{path}")
    yield _rows(f"diff --git {old_name} {new_name}", *header)
    if not differs:
        return
    old_lines, new_lines = _lines(old), _lines(new)
    if old_lines is None or new_lines is None:
        yield _rows(f"index {_object_id(old, kind)}..{_object_id(new, kind)}", "GIT binary patch")
        yield from _literal(new)
        return
    if old and new and old.version.link:
        yield _rows(f"index {_object_id(old, kind)}..{_object_id(new, kind)} {_mode(old)}")
    yield _rows(f"--- {old_name if old else '/dev/null'}", f"+++ {new_name if new else '/dev/null'}")
    yield from _hunks(old_lines, new_lines)


def _blob(content: Content | None) -> str | None:
    return content.version.blob if content and content.version.size else None


def _rows(*rows: str) -> bytes:
    return "".join(f"{row}\n" for row in rows).encode()


def _mode(content: Content | None) -> str:
    if content and content.version.link:
        return "120000"
    return "100755" if content and content.version.mode & 0o100 else "100644"


def _quoted(path: str) -> str:
    spelled = "".join(
        character
        if character.isprintable() and character not in '"\\'
        else "".join(f"\\{byte:03o}" for byte in os.fsencode(character))
        for character in path
    )
    return path if spelled == path and " " not in path else f'"{spelled}"'


def _lines(content: Content | None) -> list[str] | None:
    """Git knows only bytes, and Latin-1 spells each as one character."""
    if content and content.version.size > TEXT_LIMIT:
        return None
    data = content.read() if content else b""
    return None if b"\0" in data else split_lines(data.decode("latin-1"))


def _hunks(old: list[str], new: list[str]) -> Iterator[bytes]:
    for blocks in hunks(compare(old, new), _CONTEXT):
        first, last = blocks[0], blocks[-1]
        lead, trail = min(_CONTEXT, first.old_start), min(_CONTEXT, len(old) - last.old_end)
        old_range = _range(first.old_start - lead, last.old_end + trail)
        rows = [f"@@ -{old_range} +{_range(first.new_start - lead, last.new_end + trail)} @@\n"]
        done = first.old_start - lead
        for block in blocks:
            rows += [" " + line for line in old[done : block.old_start]]
            rows += ["-" + line for line in old[block.old_start : block.old_end]]
            rows += ["+" + line for line in new[block.new_start : block.new_end]]
            done = block.old_end
        rows += [" " + line for line in old[done : done + trail]]
        text = "".join(row if row[-1] == "\n" else row + "\n\\ No newline at end of file\n" for row in rows)
        yield text.encode("latin-1")


def _range(start: int, end: int) -> str:
    first = start + 1 if end > start else start  # an empty range names the line before it
    return f"{first},{end - start}"


def _chunks(content: Content | None) -> Iterator[bytes]:
    with content.open() if content else io.BytesIO() as file:
        while chunk := file.read(2**20):
            yield chunk


def _object_id(content: Content | None, kind: str) -> str:
    digest = hashlib.new(kind, usedforsecurity=False)
    if content is None:
        return "00" * digest.digest_size
    digest.update(b"blob %d\0" % content.version.size)
    for chunk in _chunks(content):
        digest.update(chunk)
    return digest.hexdigest()


def _literal(content: Content | None) -> Iterator[bytes]:
    yield _rows(f"literal {content.version.size if content else 0}")
    compressor, waiting = zlib.compressobj(), b""
    for chunk in _chunks(content):
        waiting += compressor.compress(chunk)
        whole = len(waiting) - len(waiting) % _BINARY_ROW
        yield _base85(waiting[:whole])
        waiting = waiting[whole:]
    yield _base85(waiting + compressor.flush()) + b"\n"


def _base85(data: bytes) -> bytes:
    rows = (data[at : at + _BINARY_ROW] for at in range(0, len(data), _BINARY_ROW))
    return b"".join(b"%c%s\n" % (_ROW_LENGTHS[len(row)], base64.b85encode(row, pad=True)) for row in rows)
