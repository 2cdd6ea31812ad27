"""Which session a command means."""

from argparse import Namespace

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.sessions.store import SessionFiles, find_session, has_sessions, latest_session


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
    return (existing_session(arguments) if wanted else None) or SessionFiles.new(project)
