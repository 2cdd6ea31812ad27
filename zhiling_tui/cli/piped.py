"""Reading a message, or what goes with one, from standard input."""

import os
import select
import stat
import sys

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.cli.output import say

_INPUT_LIMIT = 16 * 1024 * 1024
FIRST_BYTE_S = 3  # ssh, cron and `subprocess` leave a pipe open that nothing is ever written to


def read_input() -> str:
    data = sys.stdin.buffer.read(_INPUT_LIMIT + 1)
    if len(data) > _INPUT_LIMIT or (decoded := decode(data)) is None:
        raise UsageError(
            tr(
                "Standard input is binary or over 16 MB. Save it in the project and name the file instead.",
                "标准输入是二进制内容或超过 16 MB。请存为项目中的文件，再在消息里写明文件名。",
            )
        )
    return decoded.text.replace("\r\n", "\n").strip("\n")


def piped_attachment() -> str:
    if sys.stdin is None or stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
        return ""
    if not select.select([sys.stdin], [], [], FIRST_BYTE_S)[0]:
        say(
            tr(
                f"Nothing came on standard input in {FIRST_BYTE_S} s, so it is NOT attached. For a slow "
                "command, save its output first; to skip this wait, add < /dev/null.",
                f"标准输入在 {FIRST_BYTE_S} 秒内没有内容，因此未附上。命令较慢时请先保存其输出；"
                "加上 < /dev/null 可跳过等待。",
            )
        )
        return ""
    text = read_input()
    return f"<piped_input>\n{text}\n</piped_input>" if text.strip() else ""
