"""Which session a command means."""

import os
from argparse import Namespace

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.store import SessionFiles, find_session, has_sessions, latest_session
from zhiling_tui.settings.folders import remember_folder


def existing_session(arguments: Namespace) -> SessionFiles | None:
    if not has_sessions(arguments.project):
        from zhiling_tui.cli.renamed import name_vanished

        name_vanished(arguments.project)
    if arguments.session is not None:
        return find_session(arguments.project, arguments.session)
    return latest_session(arguments.project)


def required_session(arguments: Namespace) -> SessionFiles:
    if files := existing_session(arguments):
        return files
    raise UsageError(
        tr(
            "This folder has no session yet. Start one with `zhiling` or `zhiling run`.",
            "此文件夹还没有会话。请先运行 `zhiling` 或 `zhiling run`。",
        )
    )


def session_to_open(arguments: Namespace, *, may_ask: bool = False) -> SessionFiles:
    project, wanted = arguments.project, arguments.resume or arguments.session is not None
    if not has_sessions(project):
        from zhiling_tui.cli.renamed import name_left_behind, offer_move  # an ordinary start is spared it

        if may_ask:
            wanted = offer_move(project) or wanted
        elif not wanted:
            name_left_behind(project, [])
    folders = [_added_folder(name) for name in arguments.add_dir]
    files = (existing_session(arguments) if wanted else None) or SessionFiles.new(project)
    for folder in folders:
        remember_folder(files.main.folder, folder)
    return files


def _added_folder(name: str) -> str:
    if not os.path.isdir(folder := os.path.expanduser(name)):
        raise UsageError(
            tr(
                f"--add-dir: {one_line(name)} is not a folder. Check the path.",
                f"--add-dir：{one_line(name)} 不是文件夹，请检查路径。",
            )
        )
    return os.path.realpath(folder)
