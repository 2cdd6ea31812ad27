"""Converting in a child process, which can hang or crash on a hostile file without harm."""

import asyncio
import base64
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from zhiling_tui.base.child import child_command, child_process
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.research.pdf.doubts import OCR_PAGES, has_ocr, how_to_get_ocr

Progress = Callable[[int, int, bool], None]  # the page, the pages in all, and whether it is OCR

TIME_LIMIT = 300.0
SIZE_LIMIT_MB = 500
SIZE_LIMIT = SIZE_LIMIT_MB * 2**20
PAGE_LIMIT = 9999


def no_progress(done: int, total: int, is_ocr: bool) -> None:
    pass


def progress_text(done: int, total: int, is_ocr: bool) -> str:
    if is_ocr:
        return tr(f"OCR: page {done} of {total}", f"文字识别：第 {done} 页，共 {total} 页")
    return tr(f"Converting page {done} of {total}", f"正在转换第 {done} 页，共 {total} 页")


def check_size(source: Path, name: str) -> None:
    if not source.is_file():
        raise _problem(name, "missing")
    if source.stat().st_size > SIZE_LIMIT:
        raise _problem(name, "large")


async def convert(
    source: Path, name: str, *, high: bool, progress: Progress = no_progress, ocr: bool = True
) -> list[str]:
    with_ocr = ocr and await asyncio.to_thread(has_ocr)
    return list(await _ask(source, name, "high" if high else "std", "ocr" if with_ocr else "", progress))


async def render(source: Path, name: str, number: int) -> tuple[bytes, int]:
    """One page as PNG, or nothing if there is no such page, and how many there are."""
    await asyncio.to_thread(check_size, source, name)
    picture, total = await _ask(source, name, "picture", str(number), no_progress)
    return base64.b64decode(picture), total


async def _ask(source: Path, name: str, task: str, option: str, progress: Progress) -> Any:
    seconds = TIME_LIMIT * (1 + OCR_PAGES * (option == "ocr"))
    command = child_command("zhiling_tui.research.pdf.child", seconds=seconds)
    is_ocr = False
    try:
        async with (
            child_process(*command, source, task, option, limit=SIZE_LIMIT) as child,
            asyncio.timeout(TIME_LIMIT) as limit,
        ):
            assert child.stdout
            while (line := await child.stdout.readline()).endswith(b"\n"):
                kind, value = json.loads(line)
                if kind == "result":
                    return value
                if kind == "problem":
                    raise _problem(name, value)
                progress(*value)
                if is_ocr := value[2]:  # each such page has the whole time
                    limit.reschedule(asyncio.get_running_loop().time() + TIME_LIMIT)
        raise _problem(name, "ocr" if is_ocr else "damaged")
    except TimeoutError:
        raise _problem(name, "slow") from None


def _problem(name: str, kind: str) -> UserError:
    causes = {
        "missing": tr("no such file. Check the path.", "没有这个文件。请检查路径。"),
        "scanned": tr(
            "it has no text, as in a scanned document. "
            "A model that can see can read its pages with read_file(as_image=true). ",
            "其中没有文字，可能是扫描件。能识图的模型可用 read_file(as_image=true) 按图片读取。",
        )
        + ("" if has_ocr() else how_to_get_ocr()),
        "ocr": tr(
            "OCR stopped, perhaps for lack of memory: it needs 1 GB. ZHILING_OCR=off goes without it.",
            "文字识别中断，可能是内存不足（需要 1 GB）。设置 ZHILING_OCR=off 可跳过识别。",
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
