"""Choosing a backend by trying it for real, since what a host allows cannot be told from outside."""

import asyncio
import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from zhiling_tui.base.files import remove_layers
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder
from zhiling_tui.changes.store import Changeset
from zhiling_tui.shell.backend import CommandBackend, NoSandbox
from zhiling_tui.shell.overlay import OverlayBackend
from zhiling_tui.shell.process import LaunchFailed, run_process
from zhiling_tui.shell.sandbox import Sandbox


async def open_sandbox(changeset: Changeset, environment: dict[str, str]) -> Sandbox:
    if os.environ.get("ZHILING_SANDBOX", "").strip().lower() in ("off", "0", "false", "no"):
        raise NoSandbox(tr("ZHILING_SANDBOX is off", "ZHILING_SANDBOX 已设为 off"))
    if sys.platform != "linux":
        raise NoSandbox(tr("it needs Linux", "沙箱需要 Linux"))
    return await _try_backend(OverlayBackend(), changeset, environment)


async def _try_backend(backend: CommandBackend, changeset: Changeset, environment: dict[str, str]) -> Sandbox:
    await backend.open(changeset.project, environment)
    reason = tr("no local disk outside the project can hold its layers", "项目之外没有可供沙箱使用的本地磁盘")
    homes = _homes(changeset, backend)
    while folder := await asyncio.to_thread(next, homes, None):
        try:
            sandbox = await asyncio.to_thread(Sandbox, changeset, folder, backend)
            await _self_test(sandbox, changeset.project, environment)
        except (LaunchFailed, OSError) as error:
            reason = await asyncio.to_thread(backend.explain, error, changeset.project)
        else:
            return sandbox
    backend.close()
    raise NoSandbox(reason)


async def _self_test(sandbox: Sandbox, project: Path, environment: dict[str, str]) -> None:
    run = await asyncio.to_thread(sandbox.enter, environment)
    try:
        await run_process(":", project, run.launch, lambda _: None, asyncio.Event())
    finally:
        await asyncio.to_thread(sandbox.leave, run, keep=False)


def _homes(changeset: Changeset, backend: CommandBackend) -> Iterator[Path]:
    """Places for the layers, which need a local disk outside the project. A link leads to the one in use."""
    link = private_folder(changeset.folder) / "layers"
    if link.is_dir() and link.stat().st_uid == os.getuid() and backend.can_hold_layers(link):
        yield link.resolve()
    if link.is_dir() and (changeset.outputs or changeset.changes()):
        return  # some of what is pending may lie there
    for parent in dict.fromkeys(
        (changeset.folder, Path("/var/tmp"), Path(tempfile.gettempdir()), Path("/tmp"))
    ):
        remove_layers(changeset.folder)
        with contextlib.suppress(OSError):
            if not parent.resolve().is_relative_to(changeset.project) and backend.can_hold_layers(parent):
                link.symlink_to(tempfile.mkdtemp(prefix="zhiling-layers-", dir=parent))
                # The overlay keeps its marks in such attributes, and `zhiling storage` reads this one.
                os.setxattr(link, "user.zhiling", os.fsencode(changeset.folder))
                yield link.resolve()
    remove_layers(changeset.folder)
