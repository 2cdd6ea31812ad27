"""`storage`: show what the state folder holds, clean it, and forget or move a project."""

import dataclasses
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import project_state, state_home
from zhiling_tui.base.text import printable, size_in_words
from zhiling_tui.cli.output import confirm, print_json, print_table, say
from zhiling_tui.cli.renamed import count_sessions, move_here
from zhiling_tui.storage.clean import FreedSpace, clean, forget
from zhiling_tui.storage.projects import StoredProject, find_project
from zhiling_tui.storage.usage import DiskUsage, measure_state


def storage(arguments: Namespace) -> int:
    cleaned = FreedSpace()
    if arguments.forget is not None:
        _forget(find_project(arguments.forget), arguments.yes)
    elif arguments.move_from is not None:
        _move(find_project(arguments.move_from), arguments.yes)
    elif arguments.clean:
        _report(cleaned := clean())
    if arguments.json:
        print_json(_as_json(measure_state(), cleaned))
    elif arguments.forget is None and arguments.move_from is None:
        _show(measure_state())
    return 1 if cleaned.failures else 0


def _name(project: StoredProject) -> str:
    return str(project.path or project.state.name)


def _as_json(usage: DiskUsage, cleaned: FreedSpace) -> dict[str, object]:
    projects = []
    for project, sizes in usage.projects:
        sessions = project.sessions()
        projects.append(
            {
                "path": project.path and str(project.path),
                "state": str(project.state),
                "exists": project.exists if project.path else None,
                "sessions": len(sessions),
                "pending": sum(session.pending for session in sessions),
                "bytes": dataclasses.asdict(sizes) | {"total": sizes.total},
            }
        )
    return {
        "folder": str(state_home()),
        "projects": projects,
        "orphaned": usage.orphaned,
        "other": usage.other,
        "total": usage.total,
        "freed": sum(cleaned.freed.values()),
    }


def _show(usage: DiskUsage) -> None:
    headings = [
        tr("total", "合计"),
        tr("conversations", "对话"),
        tr("pending", "待审阅"),
        tr("undo", "撤销数据"),
        tr("build output", "构建产物"),
        tr("scratch", "沙箱临时文件"),
    ]
    for project, sizes in usage.projects:
        if project.path is None:
            facts = tr("its path is not recorded", "未记录路径")
        else:
            facts = count_sessions(project.sessions())
            facts += "" if project.exists else tr("; the folder is gone", "；文件夹已不存在")
        print(printable(f"{_name(project)}{tr(': ', '：')}{facts}"))
        amounts = map(size_in_words, (sizes.total, *dataclasses.astuple(sizes)))
        print_table([["", *headings], ["", *amounts]])
        print()
    total, other, orphaned, folder = (
        size_in_words(usage.total),
        size_in_words(usage.other),
        size_in_words(usage.orphaned),
        state_home(),
    )
    if usage.orphaned:
        print(tr(f"Sandbox files of no session: {orphaned}", f"不属于任何会话的沙箱文件：{orphaned}"))
    print(tr(f"Logs and caches: {other}", f"日志和缓存：{other}"))
    print(printable(tr(f"In all: {total}, for {folder}", f"总计：{total}（{folder}）")), flush=True)
    if gone := [project for project, _ in usage.projects if project.path and not project.exists]:
        path = shlex.quote(_name(gone[0])) if len(gone) == 1 else "PATH"
        move, remove = f"zhiling storage --move-from {path}", f"zhiling storage --forget {path}"
        say(
            tr(
                "\nA folder that is gone may be on a disk that is not mounted, so its sessions are kept.\n"
                f"If it was renamed, run in the new folder: {move}\nIf it was deleted: {remove}",
                "\n不存在的文件夹可能位于未挂载的磁盘上，因此保留了它的会话。\n"
                f"如果改了名，请在新文件夹中运行：{move}\n如果已删除：{remove}",
            )
        )


def _report(cleaned: FreedSpace) -> None:
    for place, freed in cleaned.freed.items():
        size = size_in_words(freed)
        say(tr(f"Freed {size}: {place}", f"已释放 {size}：{place}"))
    if not cleaned.freed:
        say(tr("Nothing was freed.", "没有释放任何空间。"))
    if ids := " ".join(cleaned.in_use):
        say(tr(f"Left alone, as open or working: {ids}", f"以下会话已打开或仍在运行，未作处理：{ids}"))
    for failure in cleaned.failures:
        say(failure)
    say("")


def _require_consent(warning: str, given: bool) -> None:
    if given:
        return
    if not sys.stdin.isatty():
        raise UsageError(warning + tr(" Add --yes to go on.", "如要继续，请加上 --yes。"))
    say(warning)
    if not confirm(tr("Go on?", "继续吗？")):
        raise UserError(tr("Nothing was changed.", "未作任何更改。"))


def _forget(project: StoredProject, yes: bool) -> None:
    name = _name(project)
    sessions = count_sessions(project.sessions()) if project.path else tr("any sessions", "所有会话")
    _require_consent(
        tr(
            f"This deletes for good what is stored for {name}: {sessions}, and all undo data.",
            f"这将永久删除为 {name} 保存的数据：{sessions}以及全部撤销数据。",
        ),
        yes,
    )
    size = size_in_words(forget(project))
    say(tr(f"Forgot {name}, and freed {size}.", f"已删除 {name} 的数据，释放了 {size}。"))


def _move(old: StoredProject, yes: bool) -> None:
    project, name = Path.cwd(), _name(old)
    if old.state == project_state(project):
        raise UsageError(
            tr(
                f"{name} is this folder. Name the path that it had before.",
                f"{name} 就是当前文件夹。请给出它原来的路径。",
            )
        )
    if old.exists:
        _require_consent(
            tr(
                f"{name} still exists, so this folder may be a copy. Its sessions would be taken from it.",
                f"{name} 仍然存在，当前文件夹可能只是副本。迁移后它将不再有这些会话。",
            ),
            yes,
        )
    move_here(old, project)
