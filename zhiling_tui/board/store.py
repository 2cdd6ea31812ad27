"""The board's file. Each change reads, edits and writes it under one lock, so none is lost."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from zhiling_tui.base.encoding import Decoded, decode
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.files import own_folder, write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.locks import exclusive_lock
from zhiling_tui.base.paths import private_folder, project_state
from zhiling_tui.board.document import FILE, Board, Card

T = TypeVar("T")
MAX_BYTES = 1_000_000


def read_cards(project: Path) -> list[Card]:
    return Board(_read(project / FILE).text).cards


def update(project: Path, edit: Callable[[Board], T]) -> T:
    """If `edit` raises, or the file is broken, nothing is written."""
    path = project / FILE
    with exclusive_lock(private_folder(project_state(project)) / "board.lock"):
        saved = _read(path)
        result = edit(board := Board(saved.text))
        try:
            data = saved.encode(board.text())
        except Refusal:  # such as an emoji in GBK
            data = board.text().encode(errors="surrogateescape")
        _check_size(len(data))
        own_folder(project)
        write_atomically(path, data)
        return result


def _read(path: Path) -> Decoded:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise UserError(
            tr(
                f"{FILE} is not a regular file. Replace it with one.",
                f"{FILE} 不是普通文件，请换成文本文件。",
            )
        )
    try:
        _check_size(path.stat().st_size)
        decoded = decode(path.read_bytes())
    except FileNotFoundError:
        return Decoded("", "utf-8")
    if decoded is None:
        raise UserError(
            tr(f"{FILE} is not text. Save it as UTF-8.", f"{FILE} 不是文本文件，请以 UTF-8 编码保存。")
        )
    return decoded


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            tr(
                f"{FILE} may hold at most {MAX_BYTES:,} bytes. Remove old cards or shorten the notes.",
                f"{FILE} 最多 {MAX_BYTES:,} 字节，请删除旧卡片或精简备注。",
            )
        )
