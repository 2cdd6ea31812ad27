"""The command line's grammar. A `handler` names a function in this package as `module.function`."""

import argparse
import contextlib
from collections.abc import Callable
from typing import Any, NoReturn

from zhiling_tui import __version__
from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr

# argparse's own words.
_CHINESE = {
    "options": "选项",
    "positional arguments": "参数",
    "argument %(argument_name)s: %(message)s": "%(argument_name)s：%(message)s",
    "the following arguments are required: %s": "缺少 %s",
    "unrecognized arguments: %s": "无法识别 %s",
    "expected one argument": "后面需要一个值",
    "not allowed with argument %s": "不能与 %s 同时使用",
    "ignored explicit argument %r": "不能带值 %r",
    "ambiguous option: %(option)s could match %(matches)s": "%(option)s 有歧义，可能是 %(matches)s",
    "invalid choice: %(value)r (choose from %(choices)s)": "没有 %(value)r，可选 %(choices)s",
}
vars(argparse)["_"] = lambda english: tr(english, _CHINESE.get(english) or english)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(add_help=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        self.add_argument("-h", "--help", action="help", help=tr("show this help", "显示帮助"))

    def format_help(self) -> str:
        # Replaced afterwards, by as many cells: argparse lines the usage up by counting characters.
        text = super().format_help().replace("usage: ", tr("usage: ", "用法： "), 1)
        return text.replace("\n参数:\n", "\n参数：\n").replace("\n选项:\n", "\n选项：\n")

    def error(self, message: str) -> NoReturn:
        raise UsageError(
            tr(
                f"{message}. See `{self.prog} --help`.",
                f"{message}。用法见 `{self.prog} --help`。",
            )
        )


def _add_session(parser: Any, default: str | None = None) -> None:
    parser.add_argument(
        "--session", metavar="ID", default=default, help=tr("use this session", "使用指定的会话")
    )


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help=tr("print JSON", "以 JSON 输出"))


def _add_opening(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mode",
        metavar="M",
        help=tr(
            "agent, plan, research, debug, ask or a custom mode",
            "agent、plan、research、debug、ask 或自定义模式",
        ),
    )
    parser.add_argument(
        "--model",
        metavar="M",
        help=tr("NAME, PROVIDER:NAME or local:GGUF", "模型名、服务商:模型名 或 local:GGUF"),
    )
    parser.add_argument(
        "--add-dir",
        metavar="DIR",
        action="append",
        default=[],
        help=tr("let this session read a folder without asking", "允许本会话直接读取某个文件夹"),
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "-c",
        "--continue",
        dest="resume",
        action="store_true",
        help=tr("go on with the latest session", "继续最近的会话"),
    )
    _add_session(which)


def _add_turn(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--apply", action="store_true", help=tr("apply changes without review", "不经审阅直接应用更改")
    )
    parser.add_argument(
        "--allow-shell",
        action="store_true",
        help=tr("approve commands that would ask", "自动批准需要询问的命令"),
    )
    parser.add_argument(
        "--detach",
        action="store_true",
        help=tr("return when the turn ends, and leave its jobs running", "本轮结束即返回，任务继续运行"),
    )
    parser.add_argument(
        "--unattended",
        action="store_true",
        help=tr("decline every question and request at once", "无人值守：立即拒绝所有提问和请求"),
    )
    parser.add_argument(
        "--max-steps",
        metavar="N",
        type=_above_zero(int),
        help=tr("stop after this many requests to the model", "向模型请求这么多次后停止"),
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=_above_zero(float),
        help=tr("stop after this long", "超过这么多秒后停止"),
    )
    _add_json(parser)


def _above_zero(kind: type[float]) -> Callable[[str], float]:
    def convert(text: str) -> float:
        with contextlib.suppress(ValueError):
            if 0 < (number := kind(text)) < 10**9:
                return number
        raise argparse.ArgumentTypeError(
            tr(f"{text} is not a count above 0", f"{text} 不是大于 0 的有效数值")
        )

    return convert


def _add_plan(plan: argparse.ArgumentParser) -> None:
    plan.set_defaults(json=False, session=None)
    group = plan.add_subparsers(parser_class=_Parser)
    for name, function, description in (
        ("list", "list_plans", tr("list the plans", "列出计划")),
        ("show", "show", tr("show a plan", "查看计划")),
        ("set", "set_state", tr("set a todo's state", "设置待办的状态")),
        ("implement", "implement", tr("carry a plan out, in agent mode", "以智能体模式实施计划")),
    ):
        parser = group.add_parser(name, help=description, description=description)
        parser.set_defaults(handler=f"plans.{function}")
        _add_session(parser)
        if name != "list":
            parser.add_argument(
                "file", metavar="FILE", help=tr("the plan's path or name", "计划的路径或名称")
            )
        if name == "set":
            parser.add_argument("id", metavar="ID", help=tr("the todo's id", "待办的 id"))
            parser.add_argument(
                "state",
                metavar="STATE",
                help=tr(
                    "pending, in_progress, completed or cancelled",
                    "pending、in_progress、completed 或 cancelled",
                ),
            )
        else:
            (_add_turn if name == "implement" else _add_json)(parser)


def _add_debug(debug: argparse.ArgumentParser) -> None:
    group = debug.add_subparsers(required=True, parser_class=_Parser)
    for name, description in (
        (
            "hooks",
            tr("list the hooks on disk; exit 1 if there are any", "列出文件中的调试钩子；有则退出码为 1"),
        ),
        ("clean", tr("stage the removal of every hook", "移除所有调试钩子（审阅后生效）")),
    ):
        parser = group.add_parser(name, help=description, description=description)
        parser.set_defaults(handler=f"debug.{name}")
        _add_session(parser)


def _add_jobs(jobs: argparse.ArgumentParser) -> None:
    _add_json(jobs)
    description = tr("stop a job, or cancel it on the cluster", "停止任务，或取消集群作业")
    stop = jobs.add_subparsers(parser_class=_Parser).add_parser(
        "stop", help=description, description=description
    )
    stop.set_defaults(handler="jobs.stop")
    stop.add_argument("id", metavar="ID", help=tr("as `zhiling jobs` lists it", "`zhiling jobs` 列出的 id"))
    _add_session(stop, argparse.SUPPRESS)  # so that one given before `stop` counts


def _add_storage(storage: argparse.ArgumentParser) -> None:
    work = storage.add_mutually_exclusive_group()
    work.add_argument(
        "--clean", action="store_true", help=tr("free what nothing needs", "释放不再需要的数据")
    )
    work.add_argument(
        "--forget",
        metavar="PATH",
        help=tr("delete a project's sessions and pending changes", "删除某个项目的会话和待审阅的更改"),
    )
    work.add_argument(
        "--move-from",
        metavar="OLD",
        help=tr("take over the sessions of this folder's earlier path", "接管此文件夹改名或移动之前的会话"),
    )
    storage.add_argument("--yes", action="store_true", help=tr("do not ask first", "不再确认"))
    _add_json(storage)


def _commands() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    root = _Parser(prog="zhiling")
    group = root.add_subparsers(required=True, parser_class=_Parser)

    def command(name: str, handler: str, description: str, session: bool = True) -> argparse.ArgumentParser:
        parser = group.add_parser(name, description=description)
        parser.set_defaults(handler=handler)
        if session:
            _add_session(parser)
        return parser

    run = command(
        "run",
        "turns.run",
        tr("ask the agent, without the workspace", "不打开工作台，直接向智能体提问"),
        session=False,
    )
    run.add_argument(
        "prompt",
        metavar="PROMPT",
        help=tr("the message; - reads standard input", "消息内容；- 表示从标准输入读取"),
    )
    _add_opening(run)
    _add_turn(run)

    reply = command(
        "reply", "turns.reply", tr("answer a waiting request and go on", "答复等待中的请求并继续")
    )
    reply.add_argument(
        "answer",
        metavar="ANSWER",
        help=tr(
            "apply, allow, session, always, deny, proceed, mark_as_fixed, or text",
            "apply、allow、session、always、deny、proceed、mark_as_fixed 或文字",
        ),
    )
    reply.add_argument(
        "note", metavar="NOTE", nargs="?", default="", help=tr("a note for the agent", "给智能体的附言")
    )
    reply.add_argument(
        "--request",
        metavar="ID",
        default="",
        help=tr("which request, if several wait", "有多个请求时，指定其一"),
    )
    _add_turn(reply)

    command("diff", "changes.diff", tr("print the pending changes as a patch", "以补丁形式输出待审阅的更改"))
    for name, description in (
        ("apply", tr("write pending changes to the project", "把待审阅的更改写入项目")),
        ("discard", tr("drop pending changes", "放弃待审阅的更改")),
    ):
        parser = command(name, f"changes.{name}", description)
        parser.add_argument(
            "paths", metavar="PATH", nargs="*", help=tr("only these files or folders", "仅限这些文件或文件夹")
        )
        if name == "apply":
            parser.add_argument(
                "--no-undo",
                action="store_true",
                help=tr("remove large files even if no copy can be kept", "即使无法保留备份，也删除大文件"),
            )
            parser.add_argument(
                "--commit",
                metavar="MESSAGE",
                help=tr("commit just what is applied", "并且只提交所应用的更改"),
            )

    execute = command(
        "exec",
        "checks.execute",
        tr("run your command, or a shell, on the pending changes", "在待审阅的更改上运行命令或 shell"),
    )
    execute.add_argument("--network", action="store_true", help=tr("let it use the network", "允许联网"))
    execute.add_argument(
        "words",
        metavar="COMMAND",
        nargs=argparse.REMAINDER,
        help=tr("after --; what it writes is dropped", "写在 -- 之后；它写入的内容会被丢弃"),
    )
    _add_json(
        command(
            "checks",
            "checks.checks",
            tr("list the commands that ran on the pending changes", "列出在待审阅的更改上运行过的命令"),
        )
    )

    _add_jobs(command("jobs", "jobs.jobs", tr("list or stop the session's jobs", "列出或停止会话的任务")))

    command("undo", "changes.undo", tr("take back the last apply", "撤销上次应用的更改"))
    command("redo", "changes.redo", tr("apply again what was undone", "恢复已撤销的更改"))

    sessions = command(
        "sessions", "listings.sessions", tr("list this project's sessions", "列出本项目的会话")
    )
    sessions.add_argument(
        "--search",
        metavar="WORDS",
        default="",
        help=tr("only those that mention these", "只列出提到这些词的会话"),
    )
    _add_json(sessions)
    command("export", "listings.export", tr("print a session as Markdown", "以 Markdown 输出会话"))
    _add_json(command("modes", "settings.modes", tr("list the modes and their tools", "列出各模式及其工具")))
    _add_plan(
        command(
            "plan",
            "plans.list_plans",
            tr("list, show, update or implement plans", "列出、查看、更新或实施计划"),
            session=False,
        )
    )
    _add_debug(command("debug", "", tr("list or remove debug hooks", "列出或移除调试钩子"), session=False))
    pdf = command(
        "pdf",
        "pdf.pdf",
        tr("convert PDFs to Markdown in .md-cache/", "把 PDF 转为 Markdown，存入 .md-cache/"),
    )
    pdf.add_argument("files", metavar="FILE", nargs="+", help=tr("a PDF file", "PDF 文件"))
    pdf.add_argument(
        "--high",
        action="store_true",
        help=tr("the slower, layout-aware version", "保留版面结构的精细版（较慢）"),
    )
    _add_storage(
        command(
            "storage",
            "storage.storage",
            tr("show and free what is stored, by project", "按项目查看和清理占用的空间"),
            session=False,
        )
    )
    command(
        "acp",
        "editors.acp",
        tr("serve an editor over the Agent Client Protocol", "通过 Agent Client Protocol 接入编辑器"),
        session=False,
    )
    command("trust", "settings.trust", tr("let this project's own settings count", "信任此项目自带的设置"))
    command(
        "doctor",
        "doctor.doctor",
        tr("check the set-up, and say how to mend it", "检查运行环境并给出修复建议"),
    )
    command(
        "demo",
        "demo.demo",
        tr("take a two-minute tour, with no key or network", "两分钟上手演示，无需密钥和网络"),
        session=False,
    )
    command(
        "completion",
        "completion.completion",
        tr("print a script for Tab completion", "输出 Tab 补全脚本"),
        session=False,
    ).add_argument("shell", choices=("bash", "zsh"), help=tr("the shell that you use", "你所用的 shell"))
    return root, dict(group.choices)


def _workspace(commands: dict[str, argparse.ArgumentParser]) -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:12}{parser.description}" for name, parser in commands.items())
    workspace = _Parser(
        prog="zhiling",
        description=tr(
            "Open the workspace. Nothing reaches your files before review.",
            "打开工作台。任何更改都先经你审阅，再写入文件。",
        ),
        epilog=f"{tr('commands:', '命令：')}\n{listing}",
    )
    workspace.add_argument(
        "dir", metavar="DIR", nargs="?", default=".", help=tr("the project's folder", "项目文件夹")
    )
    _add_opening(workspace)
    workspace.add_argument(
        "--version",
        action="version",
        version=f"zhiling {__version__}",
        help=tr("show the version", "显示版本"),
    )
    workspace.set_defaults(handler="workspace.open_workspace")
    return workspace


def grammar() -> dict[str, argparse.ArgumentParser]:
    """Every parser, by the words that lead to it: `zhiling`, `zhiling plan`, `zhiling plan show`."""
    commands = _commands()[1]
    parsers = [_workspace(commands), *commands.values()]
    for parser in parsers:
        for action in parser._actions:
            parsers += action.choices.values() if isinstance(action.choices, dict) else []
    return {parser.prog: parser for parser in parsers}


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    root, commands = _commands()
    if argv[:1] == ["--session"] and argv[2:3] and argv[2] in commands:
        argv = argv[2:] + argv[:2]
    return (root if argv and argv[0] in commands else _workspace(commands)).parse_args(argv)
