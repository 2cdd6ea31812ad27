"""Commands that only list."""

from argparse import Namespace

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.cli.output import print_json, print_table, say
from zhiling_tui.sessions.store import list_sessions


def sessions(arguments: Namespace) -> int:
    summaries = list_sessions(arguments.project)
    states = {
        "running": tr("running", "运行中"),
        "waiting": tr("waiting", "待答复"),
        "idle": tr("idle", "空闲"),
    }
    if arguments.json:
        keys = ("id", "title", "mode", "state", "parent", "pending")
        print_json([{key: getattr(summary, key) for key in keys} for summary in summaries])
    elif summaries:
        print_table(
            [
                [s.id, states[s.state], s.mode, count_files(s.pending) if s.pending else "", s.title]
                for s in summaries
            ]
        )
    else:
        say(
            tr("No sessions here yet. Start one with `zhiling`.", "这里还没有会话。运行 `zhiling` 即可开始。")
        )
    return 0
