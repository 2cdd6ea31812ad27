"""The launcher's entry point: it reads its orders, and runs the command as they say."""

import marshal
import os
import sys

from zhiling_tui.shell.launcher.command import fail, run_outside


def main() -> None:
    control = int(sys.argv[1])
    os.set_inheritable(control, False)
    with open(control, "rb", closefd=False) as stream:
        orders = marshal.load(stream)
    try:
        if orders["task"] == "outside":
            os._exit(run_outside(orders, control))
        if orders["task"] == "trace":
            from zhiling_tui.shell.tracer.start import run_traced

            os._exit(run_traced(orders, control))
        from zhiling_tui.shell.launcher import overlay

        if orders["task"] == "namespaces":
            os._exit(overlay.offer_namespaces(control))
        os._exit(overlay.run_on_overlay(orders, control))
    except OSError as error:
        fail(control, error)
