"""`debug hooks` and `debug clean`."""

import asyncio
from argparse import Namespace

from zhiling_tui.api import commands as do
from zhiling_tui.api import request_once
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store import Changeset
from zhiling_tui.cli.choose import existing_session
from zhiling_tui.cli.output import say
from zhiling_tui.debug.cleanup import hooks_on_disk
from zhiling_tui.sessions.events import Event, Notice
from zhiling_tui.sessions.store import SessionFiles


def hooks(arguments: Namespace) -> int:
    nothing_pending = Changeset(arguments.project, SessionFiles.new(arguments.project).changes)
    found = list(hooks_on_disk(nothing_pending))
    for path, line, text in found:
        print(one_line(f"{path}:{line}: {text}", len(path) + 120))
    if found:
        say(
            tr("`zhiling debug clean` stages their removal.", "可用 `zhiling debug clean` 移除，审阅后生效。")
        )
    return int(bool(found))


def clean(arguments: Namespace) -> int:
    files = existing_session(arguments) or SessionFiles.new(arguments.project)

    def show(event: Event) -> None:
        if isinstance(event, Notice):
            say(event.text)

    asyncio.run(request_once(files, do.RemoveHooks(everywhere=True), show))
    return 0
