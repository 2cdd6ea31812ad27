"""`zhiling [DIR]`: open the workspace."""

import sys
from argparse import Namespace

from zhiling_tui.api import start_worker
from zhiling_tui.base.keyboard import give_keyboard_back, take_keyboard
from zhiling_tui.cli.choose import session_to_open
from zhiling_tui.cli.output import require_terminal
from zhiling_tui.demo import DEMO_WANTED


def open_workspace(arguments: Namespace) -> int:
    while (status := _open(arguments)) == DEMO_WANTED:
        from zhiling_tui.cli.demo import play

        if status := play(arguments.configuration.settings):
            break
    return status


def _open(arguments: Namespace) -> int:
    configuration = arguments.configuration
    mode = "" if arguments.mode is None else configuration.modes.named(arguments.mode).id
    files = session_to_open(arguments, may_ask=sys.stdin.isatty() and sys.stdout.isatty())
    require_terminal()
    start_worker(files)
    take_keyboard(signals=True)
    try:
        from zhiling_tui.ui.app import run_workspace

        return run_workspace(files, configuration, mode, arguments.model or "")
    finally:
        give_keyboard_back()
