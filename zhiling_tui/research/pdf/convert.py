"""Converting in a child process, which can hang or crash on a hostile file without harm."""

import asyncio
import json
from collections.abc import Callable
from pathlib import Path

from zhiling_tui.base.child import child_command, child_process
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr

Progress = Callable[[int, int], None]  # pages done, pages in all

TIME_LIMIT = 300.0
SIZE_LIMIT_MB = 500
SIZE_LIMIT = SIZE_LIMIT_MB * 2**20
PAGE_LIMIT = 9999


def no_progress(done: int, total: int) -> None:
    pass


def check_size(source: Path, name: str) -> None:
    if not source.is_file():
        raise _problem(name, "missing")
    if source.stat().st_size > SIZE_LIMIT:
        raise _problem(name, "large")


async def convert(source: Path, name: str, *, high: bool, progress: Progress = no_progress) -> list[str]:
    command = child_command("zhiling_tui.research.pdf.child", seconds=TIME_LIMIT)
    try:
        async with (
            child_process(*command, source, "high" if high else "std", limit=SIZE_LIMIT) as child,
            asyncio.timeout(TIME_LIMIT),
        ):
            assert child.stdout
            while (line := await child.stdout.readline()).endswith(b"\n"):
                kind, value = json.loads(line)
                if kind == "pages":
                    return list(value)
                if kind == "problem":
                    raise _problem(name, value)
                progress(*value)
        raise _problem(name, "damaged")
    except TimeoutError:
        raise _problem(name, "slow") from None


def _problem(name: str, kind: str) -> UserError:
    causes = {
        "missing": tr("no such file. Check the path.", "没有这个文件。请检查路径。"),
        "scanned": tr(
            "it has no text, as in a scanned document. Run OCR on it first, for example with ocrmypdf.",
            "其中没有文字，可能是扫描件。请先做文字识别（如使用 ocrmypdf）。",
        ),
        "encrypted": tr(
            "it is encrypted. Save a copy without the password.", "文件已加密。请另存一份不带密码的副本。"
        ),
        "damaged": tr("it is damaged or incomplete. Download it again.", "文件已损坏或不完整。请重新下载。"),
        "web page": tr(
            "it is a web page, probably a login page, not a PDF. Download the PDF in a browser.",
            "这是网页（可能是登录页），不是 PDF。请在浏览器中下载 PDF。",
        ),
        "other": tr("it is not a PDF. Check where it came from.", "这不是 PDF 文件。请检查文件来源。"),
        "large": tr(
            f"it is over {SIZE_LIMIT_MB} MB or {PAGE_LIMIT} pages. Split it.",
            f"超过 {SIZE_LIMIT_MB} MB 或 {PAGE_LIMIT} 页。请先拆分。",
        ),
        "slow": tr(
            f"converting it took over {TIME_LIMIT:g} s. Split it.", f"转换超过 {TIME_LIMIT:g} 秒。请先拆分。"
        ),
        "library": tr(
            "pypdfium2 could not be loaded. Install Zhiling again.", "无法加载 pypdfium2。请重新安装智灵。"
        ),
    }
    return UserError(tr(f"Cannot read {name}: {causes[kind]}", f"无法读取 {name}：{causes[kind]}"))
