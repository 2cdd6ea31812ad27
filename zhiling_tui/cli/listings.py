"""`sessions` and `export`."""

from argparse import Namespace

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import printable
from zhiling_tui.cli.choose import required_session
from zhiling_tui.cli.output import print_json, print_table, say
from zhiling_tui.cli.renamed import name_left_behind, name_vanished
from zhiling_tui.sessions.export import as_markdown, search_sessions
from zhiling_tui.sessions.store import list_sessions


def sessions(arguments: Namespace) -> int:
    places = {summary.id: place for summary, place in search_sessions(arguments.project, arguments.search)}
    everything = list_sessions(arguments.project)
    summaries = [s for s in everything if s.id in places or not arguments.search]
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
                [
                    s.id,
                    states[s.state]
                    + (tr(f" on {s.elsewhere}", f"（在 {s.elsewhere} 上）") if s.elsewhere else ""),
                    s.mode,
                    count_files(s.pending) if s.pending else "",
                    s.title,
                    places.get(s.id, ""),
                ]
                for s in summaries
            ]
        )
    elif arguments.search:
        say(tr(f"No session mentions {arguments.search}.", f"没有会话提到 {arguments.search}。"))
    else:
        say(
            tr("No sessions here yet. Start one with `zhiling`.", "这里还没有会话。运行 `zhiling` 即可开始。")
        )
    if everything:
        name_left_behind(arguments.project, everything)
    else:
        name_vanished(arguments.project)
    return 0


def export(arguments: Namespace) -> int:
    print(printable(as_markdown(required_session(arguments))), end="")
    return 0
