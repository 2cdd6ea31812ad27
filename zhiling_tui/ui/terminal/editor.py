"""Handing the terminal to `$EDITOR`."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.settings.keys import child_environment, known_keys
from zhiling_tui.settings.load import load_settings
from zhiling_tui.settings.schema import Settings


def _editor() -> list[str]:
    chosen = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    for command in [chosen] if chosen else ["nano", "vim", "vi"]:
        if (words := shlex.split(command)) and shutil.which(words[0]):
            return words
    raise UserError(tr("No editor was found. Set $EDITOR to one.", "没有找到编辑器，请设置 $EDITOR。"))


async def edit_file(app: App[Any], path: Path) -> None:
    command, environment = await asyncio.to_thread(_editor), await asyncio.to_thread(_environment)
    before = signal.signal(signal.SIGINT, lambda *_: None)  # ctrl+c is the editor's meanwhile
    try:
        with app.batch_update(), contextlib.nullcontext() if app.is_headless else app.suspend():
            process = await asyncio.create_subprocess_exec(*command, path, env=environment)
            try:
                await process.wait()
            except asyncio.CancelledError:  # the screen is ending
                process.terminate()
                await asyncio.wait([asyncio.create_task(process.wait())], timeout=2)
                raise
    finally:
        signal.signal(signal.SIGINT, before)


def _environment() -> dict[str, str]:
    settings = Settings()
    with contextlib.suppress(UserError):  # the editor may be about to mend them
        settings = load_settings(Path.cwd()).settings
    return child_environment(settings, known_keys(settings))


async def edit_bytes(app: App[Any], name: str, data: bytes) -> bytes:
    """`data` as the user saved it, in a private file of that name."""
    with tempfile.TemporaryDirectory(prefix="zhiling-") as folder:
        path = Path(folder, name)
        await asyncio.to_thread(path.write_bytes, data)
        await edit_file(app, path)
        return await asyncio.to_thread(path.read_bytes)
