"""Changing files. Everything goes into the pending changeset; nothing here touches the project."""

import asyncio
from collections.abc import Callable, Iterator

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.diffing.lines import compare, split_lines
from zhiling_tui.changes.operations import edit
from zhiling_tui.changes.operations.patch import FilePatch, parse_patch
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.hidden_keys import keeping_keys, refuse_edit_inside_key
from zhiling_tui.tools.temporary_files import (
    change_temporary,
    delete_temporary,
    move_temporary,
    temporary_file,
)
from zhiling_tui.tools.tool import Effect, Result, tool

_STAGED = "pending the user's review"


def file_exists(context: ToolContext, path: str) -> bool:
    try:
        return bool(context.changes.source(path))
    except Refusal:
        return False


def _current_bytes(context: ToolContext, path: str) -> bytes:
    source = context.changes.source(path)
    if source.stat().st_size > edit.EDIT_LIMIT:
        raise Refusal(f"{path} is over {edit.EDIT_LIMIT >> 20} MB, too large to edit. Use a command.")
    return source.read_bytes()


def _stage(
    context: ToolContext, verb: str, path: str, before: bytes | None, after: bytes
) -> tuple[Result, bytes]:
    """Also returns the bytes that were staged."""
    if context.planning and context.changes.writable(path).startswith(".zhiling/plans/"):
        raise Refusal("Revise a plan with write_plan, under the same name.")
    remark = ""
    for check in context.write_checks:
        after, said = check(path, before or b"", after)
        remark += said
    if before == after:
        return Result(f"{path} already has that content."), after
    context.changes.write(path, after, context.label)
    blocks = compare(*(split_lines(data.decode("latin-1")) for data in (before or b"", after)))
    added = sum(block.new_end - block.new_start for block in blocks)
    removed = sum(block.old_end - block.old_start for block in blocks)
    if note := edit.written_encoding_note(before or b"", after):
        remark += f"\n{note}"
    return Result(f"{verb} {path}; {_STAGED}.{remark}", added=added, removed=removed), after


def _write(context: ToolContext, path: str, content: str) -> Result:
    place = context.project / context.changes.writable(path)
    before = _current_bytes(context, path) if file_exists(context, path) else None
    if before:
        contested = context.shared and context.changes.get(context.changes.writable(path)) is not None
        context.read_tracker.require_known(place, path, before, contested)
    verb = "Created" if before is None else "Replaced all of the existing"
    after, remark = keeping_keys(
        context, path, before or b"", [content], lambda data: edit.rewrite(path, data, content)
    )
    result, after = _stage(context, verb, path, before, after)
    result.output += remark
    context.read_tracker.rewrote(place, after)
    return result


def _edit(context: ToolContext, path: str, old: str, new: str, change: Callable[[bytes], bytes]) -> Result:
    place = context.project / context.changes.writable(path)
    before = _current_bytes(context, path)
    after, remark = keeping_keys(context, path, before, [old, new], change)
    refuse_edit_inside_key(context, path, before, after, old)
    result, after = _stage(context, "Changed", path, before, after)
    result.output += remark
    context.read_tracker.edited(place, before, after)
    return result


def _delete(context: ToolContext, path: str) -> Result:
    change = context.changes.delete(path, context.label)
    return Result(f"Deleted {path}; {_STAGED}.", removed=change.removed if change else 0)


def _move(context: ToolContext, path: str, to: str) -> Result:
    context.changes.move(path, to, context.label)
    return Result(f"Moved {path} to {to}; {_STAGED}.")


def _patch(context: ToolContext, file: FilePatch) -> Iterator[Result]:
    changes, path = context.changes, file.path
    if file.action == "Add":
        yield _write(context, path, file.content)
    elif file.action == "Delete":
        if file_exists(context, path) and changes.source(path).is_relative_to(changes.outputs_folder):
            # That takes effect at once, and so could not be taken back if a later part failed.
            raise Refusal(f"{path} is git-ignored output of a command. Delete it with delete_file.")
        yield _delete(context, path)
    elif file.hunks:
        old, new = map("".join, zip(*(hunk.texts for hunk in file.hunks), strict=True))
        yield _edit(context, path, old, new, lambda data: edit.apply_hunks(path, data, file.hunks))
    if file.move_to not in ("", path):
        yield _move(context, path, file.move_to)


async def _locked(context: ToolContext, work: Callable[[], Result]) -> Result:
    def run() -> Result:
        with context.changes.lock:
            return work()

    return await asyncio.to_thread(run)


@tool(Effect.WRITE)
async def write_file(context: ToolContext, path: str, content: str) -> Result:
    """Create a file, or replace all of one, with `content`."""
    if file := await temporary_file(context, path):
        return await change_temporary(
            context, path, file, [content], lambda data: edit.rewrite(path, data, content)
        )

    return await _locked(context, lambda: _write(context, path, content))


@tool(Effect.WRITE)
async def edit_file(context: ToolContext, path: str, old: str, new: str, all: bool = False) -> Result:
    """Replace the text `old` with `new` in a file. `old` must stand there once, unless `all` is set."""
    if file := await temporary_file(context, path):
        if not await asyncio.to_thread(file.exists):
            raise Refusal(f"{path} does not exist.")
        return await change_temporary(
            context, path, file, [old, new], lambda data: edit.edit(path, data, old, new, all)
        )

    def change(data: bytes) -> bytes:
        return edit.edit(path, data, old, new, all)

    return await _locked(context, lambda: _edit(context, path, old, new, change))


@tool(Effect.WRITE)
async def delete_file(context: ToolContext, path: str) -> Result:
    """Delete one file."""
    if result := await delete_temporary(context, path):
        return result
    return await _locked(context, lambda: _delete(context, path))


@tool(Effect.WRITE)
async def move_file(context: ToolContext, path: str, to: str) -> Result:
    """Move or rename one file."""
    if result := await move_temporary(context, path, to):
        return result
    return await _locked(context, lambda: _move(context, path, to))


@tool(Effect.WRITE)
async def apply_patch(context: ToolContext, patch: str) -> Result:
    """Change files with a patch from `*** Begin Patch` to `*** End Patch`, with `*** Add File: path`,
    `*** Delete File: path` and `*** Update File: path` (`@@` hunks). All of it applies, or none."""

    def stage_all() -> Result:
        try:
            with context.read_tracker.transaction(), context.changes.transaction():
                results = [result for file in parse_patch(patch) for result in _patch(context, file)]
        except Refusal as refusal:
            raise Refusal(f"No file was changed. {refusal}") from None
        return Result(
            "\n".join(result.output for result in results),
            added=sum(result.added for result in results),
            removed=sum(result.removed for result in results),
        )

    return await _locked(context, stage_all)
