"""`pdf`: fill `.md-cache/`."""

import asyncio
import os
import sys
from argparse import Namespace
from pathlib import Path

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import printable
from zhiling_tui.cli.output import say
from zhiling_tui.research.pdf import cache
from zhiling_tui.research.pdf.convert import progress_text
from zhiling_tui.research.pdf.doubts import warning_for


def pdf(arguments: Namespace) -> int:
    status = 0
    for name in arguments.files:
        path = Path(os.path.realpath(arguments.project / os.path.expanduser(name)))
        try:
            file = _fill(path, arguments.high)
        except (UserError, OSError) as error:
            say(explain(error))
            status = 1
        else:
            inside = file.is_relative_to(Path.cwd())
            print(printable(os.path.relpath(file) if inside else str(file)), flush=True)
    return status


def _fill(path: Path, high: bool) -> Path:
    def progress(done: int, total: int, is_ocr: bool) -> None:
        _show(progress_text(done, total, is_ocr))

    try:
        pages = asyncio.run(cache.pages(path, path, high=high, progress=progress))
    finally:
        _show("")
    if warning := warning_for(path.name, pages):
        say(warning)
    for quality in (True, high):
        if cache.is_current(file := cache.cache_file(path, high=quality), path):
            return file
    raise UserError(
        tr(
            f"Cannot write {file}. Make {file.parent} a real, writable folder.",
            f"无法写入 {file}。请确保 {file.parent} 是可写的文件夹，且不是符号链接。",
        )
    )


def _show(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
