"""The `zhiling` command. Each subcommand's module is imported only when it runs."""

import contextlib
import gc
import importlib
import io
import os
import sys
from pathlib import Path

from zhiling_tui.base.diagnostics import start_diagnostics
from zhiling_tui.base.errors import UsageError, UserError, explain
from zhiling_tui.base.language import choose_language, tr
from zhiling_tui.cli.arguments import parse_arguments
from zhiling_tui.cli.output import say
from zhiling_tui.storage.error_log import trim_error_log


def _project(folder: str) -> Path:
    project = Path(os.path.realpath(os.path.expanduser(folder)))
    if not project.is_dir():
        raise UsageError(
            tr(
                f"{folder} is neither a folder nor a command. See `zhiling --help`.",
                f"{folder} 既不是文件夹也不是命令。请查看 `zhiling --help`。",
            )
        )
    return project


def _run(argv: list[str]) -> int:
    from zhiling_tui.agent.configuration import load_configuration
    from zhiling_tui.settings.load import load_settings

    choose_language()
    with contextlib.suppress(UserError, OSError):
        choose_language(load_settings(Path.cwd()).settings.language)
    arguments = parse_arguments(argv)
    trim_error_log()
    start_diagnostics()
    module, function = arguments.handler.split(".")
    if module != "storage":  # which works anywhere, even in a folder that has been deleted
        arguments.project = _project(getattr(arguments, "dir", "."))
    if module not in ("doctor", "storage"):  # the doctor reports broken settings among the rest
        configuration = arguments.configuration = load_configuration(arguments.project)
        choose_language(configuration.settings.language)
        if module != "workspace" and function != "trust":
            for warning in configuration.warnings:
                say(warning)
    if module != "workspace":
        gc.enable()
    status: int = getattr(importlib.import_module(f"zhiling_tui.cli.{module}"), function)(arguments)
    sys.stdout.flush()
    return status


def main() -> None:
    gc.disable()  # start-up makes little garbage, and looking for it takes a tenth of the time
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        status = _run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except Exception as error:
        say(f"zhiling: {explain(error)}")
        status = error.exit_status if isinstance(error, UserError) else 1
    sys.exit(status)
