"""`diff`, `apply`, `discard`, `undo` and `redo`."""

import asyncio
import sys
from argparse import Namespace

from zhiling_tui.api import Session, describe, request_once
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import printable, storable
from zhiling_tui.cli.choose import existing_session
from zhiling_tui.cli.output import say
from zhiling_tui.cli.renamed import name_left_behind
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.results import Applied
from zhiling_tui.sessions.store import SessionFiles, list_sessions


def diff(arguments: Namespace) -> int:
    from zhiling_tui.changes.diffing.patch import patch, unsaid_by_patch

    if files := existing_session(arguments):
        _name_others(files)
        changes = Session(files).read_changeset()
        for line in unsaid_by_patch(changes):
            say(line)
        for piece in patch(changes):
            if sys.stdout.isatty():
                sys.stdout.write(printable(piece.decode("utf-8", "replace")))
            else:
                sys.stdout.buffer.write(piece)
    return 0


def apply(arguments: Namespace) -> int:
    if arguments.commit is not None and not arguments.commit.strip():
        raise UsageError(tr("--commit needs a message.", "--commit 需要提交说明。"))
    message = storable(arguments.commit or "")
    return _request(
        arguments, do.Apply(arguments.paths or None, without_undo=arguments.no_undo, commit=message)
    )


def discard(arguments: Namespace) -> int:
    return _request(arguments, do.Discard(arguments.paths or None))


def undo(arguments: Namespace) -> int:
    return _request(arguments, do.Undo())


def redo(arguments: Namespace) -> int:
    return _request(arguments, do.Redo())


def _name_others(files: SessionFiles) -> None:
    sessions = list_sessions(files.project)
    name_left_behind(files.project, sessions)
    for other in sessions:
        if other.pending and other.id != files.id and other.parent is None:
            held = count_files(other.pending)
            say(
                tr(
                    f"Also pending: {held} in --session {other.id} ({other.title})",
                    f"另有 {held}待审阅：--session {other.id}（{other.title}）",
                )
            )


def _request(arguments: Namespace, command: do.Command) -> int:
    if files := existing_session(arguments):
        if isinstance(command, do.Apply):
            _name_others(files)
        result = asyncio.run(request_once(files, command, _show_warning))
        if isinstance(result, Applied) and result.commit and result.commit.failure:
            result.commit = None  # it has been shown as a warning
            say(describe(result))
            return 1
        say(describe(result))
    else:
        say(tr("This folder has no session, so there is nothing to do.", "此文件夹没有会话，无需操作。"))
    return 0


def _show_warning(event: ev.Event) -> None:
    if isinstance(event, ev.Notice) and event.level != "info":
        say(event.text)
