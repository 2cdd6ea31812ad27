"""The errors that are meant to be read, and what happens to all others."""

import errno
import os
import time
import traceback

from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder, state_home

_CAUSES = {
    errno.ENOENT: "文件或文件夹不存在",
    errno.EACCES: "没有权限",
    errno.EPERM: "不允许此操作",
    errno.EEXIST: "文件已存在",
    errno.EISDIR: "这是文件夹，不是文件",
    errno.ENOTDIR: "路径中有一级不是文件夹",
    errno.ENOTEMPTY: "文件夹不是空的",
    errno.ENOSPC: "磁盘空间不足",
    errno.EDQUOT: "超出磁盘配额",
    errno.EFBIG: "文件过大",
    errno.EROFS: "文件系统是只读的",
    errno.EIO: "读写出错",
    errno.ESTALE: "网络文件系统的句柄已失效",
    errno.ENAMETOOLONG: "文件名过长",
    errno.ELOOP: "符号链接层数过多",
    errno.EMFILE: "打开的文件过多",
    errno.ENOMEM: "内存不足",
    errno.ECONNREFUSED: "连接被拒绝",
    errno.ECONNRESET: "连接被对方重置",
    errno.ETIMEDOUT: "连接超时",
}


class UserError(Exception):
    """For the user: one line in their language, with the cause and the next step."""

    exit_status = 1


class UsageError(UserError):
    """Wrong arguments or settings."""

    exit_status = 2


class Refusal(Exception):
    """For the model, in English: why its call did nothing, and what it can do instead."""

    summary = ""  # for the screen, where the user's own language is wanted


def os_cause(error: OSError) -> str:
    """The system's own words, which Python gives only in English."""
    english = error.strerror or str(error)
    return tr(english, _CAUSES.get(error.errno or 0, english))


def explain(error: BaseException) -> str:
    """One line for the user. The traceback of an unexpected error goes to a log file."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        place = os.fsdecode(error.filename) + tr(": ", "：") if _has_name(error) else ""
        cause = place + os_cause(error)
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
