"""Telling the user of sessions that may be this folder's under an earlier path, and moving them."""

import shlex
from pathlib import Path

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.cli.output import confirm, say
from zhiling_tui.sessions.store import Summary
from zhiling_tui.storage.moving import move_sessions
from zhiling_tui.storage.projects import StoredProject
from zhiling_tui.storage.renamed import Vanished, vanished_projects

_MOST_NAMED = 3


def count_sessions(sessions: list[Summary]) -> str:
    count, pending = len(sessions), sum(session.pending for session in sessions)
    text = tr(f"{count} session{'' if count == 1 else 's'}", f"{count} 个会话")
    files = count_files(pending)
    text += tr(f" with {files} pending", f"（{files}待审阅）") if pending else ""
    if live := sum(session.cluster_jobs for session in sessions):
        text += tr(f" (cluster jobs that may still run: {live})", f"（可能仍在运行的集群作业：{live} 个）")
    return text


def name_vanished(project: Path) -> None:
    """For a command that needs a session and found none."""
    vanished = vanished_projects(project)
    for each in ([each for each in vanished if each.likely] or vanished)[:_MOST_NAMED]:
        say(_suggestion(each))
    if len(vanished) > _MOST_NAMED:
        say(tr("`zhiling storage` lists all projects.", "`zhiling storage` 可列出所有项目。"))


def name_left_behind(project: Path, own: list[Summary]) -> None:
    """Where the user did not ask for earlier work, only pending changes are worth a word."""
    for each in _left_behind(project, own):
        say(_suggestion(each))


def offer_move(project: Path) -> bool:
    """Before the screen opens on a folder with no session. Returns whether it has some now."""
    for each in _left_behind(project, []):
        say(_suggestion(each))
        if confirm(tr("Move them here now?", "现在迁移到这里吗？")):
            move_here(each.stored, project)
            return True
    return False


def move_here(old: StoredProject, project: Path) -> None:
    sessions = count_sessions(old.sessions())
    had_permissions = any((old.state / name).exists() for name in ("trust.json", "allowed.json"))
    move_sessions(old, project)
    say(tr(f"Moved {sessions} to {project}.", f"已将 {sessions}迁移到 {project}。"))
    if had_permissions:
        say(
            tr(
                "Trust and allowed commands do not move, so you will be asked again.",
                "信任和已允许的命令不会迁移，需要时会重新询问。",
            )
        )


def _left_behind(project: Path, own: list[Summary]) -> list[Vanished]:
    """A project that was in use after this one began is another project."""
    return [
        each
        for each in vanished_projects(project)
        if each.likely and each.pending and all(session.last_active > each.last_active for session in own)
    ][:_MOST_NAMED]


def _suggestion(vanished: Vanished) -> str:
    path, sessions = vanished.path, count_sessions(vanished.sessions)
    command = f"zhiling storage --move-from {shlex.quote(str(path))}"
    return tr(
        f"{path} is no longer there, and has {sessions}. If it became this folder, run here:\n  {command}",
        f"{path} 已不存在，但还有 {sessions}。如果它就是现在这个文件夹，请在此运行：\n  {command}",
    )
