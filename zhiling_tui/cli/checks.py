"""`checks` and `exec`."""

import asyncio
import contextlib
import os
import shlex
import sys
from argparse import Namespace
from typing import cast

from zhiling_tui.api import Session, start_worker
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import printable, storable
from zhiling_tui.checks.summary import Check, CheckReader
from zhiling_tui.checks.wording import describe_check
from zhiling_tui.cli.choose import existing_session
from zhiling_tui.cli.output import print_json, say
from zhiling_tui.cli.pseudo_terminal import command_streams
from zhiling_tui.sessions.results import Executed
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.shell.handover import listening, send_streams


def checks(arguments: Namespace) -> int:
    found: list[Check] = []
    if files := existing_session(arguments):
        runs = files.fold(files.read().events).checks
        found = CheckReader(files).newest_first(runs, Session(files).read_changeset())
    if arguments.json:
        print_json([_as_json(check) for check in found])
    elif found:
        for check in found:
            print(printable(describe_check(*check)))
    else:
        say(
            tr(
                "No command has run on the pending changes. Run one with `zhiling exec -- COMMAND`.",
                "还没有命令在待审阅的更改上运行过。可用 `zhiling exec -- 命令` 运行。",
            )
        )
    return 0


def _as_json(check: Check) -> dict[str, object]:
    run, standing = check
    return {
        "command": run.command,
        "ok": run.ok,
        "current": standing.current,
        "status": run.status,
        "state": standing.state,
        "paths": [storable(path) for path in standing.paths],
    }


def execute(arguments: Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    command = shlex.join(words or [os.environ.get("SHELL") or "/bin/sh"])
    if storable(command) != command:
        raise UsageError(
            tr("The command is not UTF-8. Put it in a script.", "命令不是 UTF-8 文本，请把它写进脚本再运行。")
        )
    files = existing_session(arguments) or SessionFiles.new(arguments.project)
    start_worker(files)
    return asyncio.run(_execute(files, command, is_shell=not words, network=arguments.network))


async def _execute(files: SessionFiles, command: str, *, is_shell: bool, network: bool) -> int:
    loop = asyncio.get_running_loop()
    environment = {
        name: value for name, value in os.environ.items() if storable(name + value) == name + value
    }
    with contextlib.closing(Session(files)) as session, contextlib.ExitStack() as cleanup:
        await session.connect()
        if is_shell and sys.stdin.isatty():
            pending = count_files(session.state.pending)
            say(
                tr(
                    f"A shell on the pending view ({pending}). What you write here is dropped when you exit.",
                    f"此 shell 运行在待审阅的更改上（{pending}）。退出时，在这里写入的内容都会丢弃。",
                )
            )
        with listening() as listener:
            wish = do.Exec(command, listener.getsockname(), environment, network, is_shell)
            running = asyncio.create_task(session.request(wish))
            accepting = asyncio.create_task(loop.sock_accept(listener))
            await asyncio.wait([running, accepting], return_when=asyncio.FIRST_COMPLETED)
            accepting.cancel()
        if not running.done():
            worker = cleanup.enter_context(accepting.result()[0])
            send_streams(worker, cleanup.enter_context(command_streams()))
        return cast(Executed, await running).status
