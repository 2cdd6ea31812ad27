"""The errors that are meant to be read, and what happens to all others."""

import os
import time
import traceback

from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder, state_home


class UserError(Exception):
    """For the user: one line in their language, with the cause and the next step."""

    exit_status = 1


class UsageError(UserError):
    """Wrong arguments or settings."""

    exit_status = 2


class Refusal(Exception):
    """For the model, in English: why its call did nothing, and what it can do instead."""

    summary = ""  # for the screen, where the user's own language is wanted


def explain(error: BaseException) -> str:
    """One line for the user. The traceback of an unexpected error goes to a log file."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        cause = f"{os.fsdecode(error.filename)}: {error.strerror}" if _has_name(error) else error.strerror
        return tr(f"{cause}. Mend that and try again.", f"{cause}。请解决后重试。")
    name = type(error).__name__
    try:
        path = private_folder(state_home()) / "errors.log"
        with path.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"--- {time.ctime()}\n{''.join(traceback.format_exception(error))}")
    except OSError:
        return tr(f"Unexpected error ({name}).", f"发生意外错误（{name}）。")
    return tr(f"Unexpected error ({name}). Details: {path}", f"发生意外错误（{name}），详情见 {path}")


def _has_name(error: OSError) -> bool:
    return isinstance(error.filename, str | bytes | os.PathLike)
