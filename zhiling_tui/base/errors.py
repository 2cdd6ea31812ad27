"""The errors that are meant to be read, and what happens to all others."""

import errno
import os
import sys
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
    """An error for the user: one line in their language, with the cause and the next step."""

    exit_status = 1


class UsageError(UserError):
    """An error in the arguments or the settings."""

    exit_status = 2


class Refusal(Exception):
    """An error for the model, in English: why its call did nothing, and what it can do instead."""

    summary = ""  # for the screen, where the user's own language is wanted


class InstallChanged(UserError):
    """Zhiling's own files were removed or replaced under this process."""

    def __init__(self) -> None:
        super().__init__(
            tr(
                "Zhiling was removed or upgraded while it was running. Quit, install it again if it is gone, "
                "and run `zhiling --continue`. The conversation and its changes are kept.",
                "智灵在运行期间被卸载或升级了。请退出（如已卸载，请重新安装），再运行 `zhiling --continue`。"
                "对话和更改都会保留。",
            )
        )


def _install_stamp() -> tuple[int, int] | None:
    try:
        os.stat(sys.executable)
        status = os.stat(__file__)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


_INSTALL_AT_START = _install_stamp()


def check_install() -> None:
    """Before starting another process of Zhiling, which needs its files to be there."""
    if _install_stamp() is None:
        raise InstallChanged


def os_cause(error: OSError) -> str:
    """The system's own words, which Python gives only in English."""
    english = error.strerror or str(error)
    return tr(english, _CAUSES.get(error.errno or 0, english))


def explain(error: BaseException) -> str:
    """One line for the user. The traceback of an unexpected error goes to a log file."""
    if isinstance(error, UserError):
        return str(error)
    if _may_be_the_install(error) and _install_stamp() != _INSTALL_AT_START:
        return str(InstallChanged())
    if isinstance(error, OSError) and error.strerror:
        place = os.fsdecode(error.filename) + tr(": ", "：") if _has_name(error) else ""
        cause = place + os_cause(error)
        return tr(f"{cause}. Mend that and try again.", f"{cause}。请解决后重试。")
    from zhiling_tui.base.diagnostics import logger  # here, so that child processes need not load `logging`

    name = type(error).__name__
    logger.info("unexpected %s\n%s", name, "".join(traceback.format_tb(error.__traceback__)).rstrip())
    try:
        path = private_folder(state_home()) / "errors.log"
        with path.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"--- {time.ctime()}\n{''.join(traceback.format_exception(error))}")
    except OSError:
        return tr(f"Unexpected error ({name}).", f"发生意外错误（{name}）。")
    return tr(f"Unexpected error ({name}). Details: {path}", f"发生意外错误（{name}），详情见 {path}")


def _may_be_the_install(error: BaseException) -> bool:
    """Code and data are loaded when first used, so a changed install can show as nearly any error."""
    if not isinstance(error, OSError):
        return True
    package = os.path.dirname(os.path.dirname(__file__))
    return _has_name(error) and os.fsdecode(error.filename).startswith((sys.prefix, package))


def _has_name(error: OSError) -> bool:
    return isinstance(error.filename, str | bytes | os.PathLike)
