"""`zhiling demo`: the tour."""

import signal
import sys
from argparse import Namespace
from collections.abc import Callable

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.cli.output import require_terminal, say
from zhiling_tui.demo.scratch import scratch_demo
from zhiling_tui.demo.steps import how_to_start
from zhiling_tui.settings.schema import Settings
from zhiling_tui.ui.tour import TourApp


def demo(arguments: Namespace) -> int:
    require_terminal()
    if not (status := play(arguments.configuration.settings)):
        say(how_to_start())
    return status


def play(settings: Settings) -> int:
    _on_ending(lambda *_: sys.exit(1))  # until the screen takes the signals over
    with scratch_demo(settings) as script:
        app = TourApp(script)
        app.run()
        _on_ending(signal.SIG_IGN)  # a hang-up comes twice, and must not cut the clean-up short
    _on_ending(signal.SIG_DFL)
    if app.failure:
        raise UserError(explain(app.failure))
    return app.return_code or 0


def _on_ending(handler: Callable[..., None] | signal.Handlers) -> None:
    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, handler)
