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
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store import Changeset
from zhiling_tui.shell.backend import CommandBackend, NoSandbox
from zhiling_tui.shell.overlay import OverlayBackend
from zhiling_tui.shell.process import LaunchFailed, run_process
from zhiling_tui.shell.sandbox import Sandbox, SandboxRun
from zhiling_tui.shell.trace import TraceBackend

_BACKENDS = (OverlayBackend, TraceBackend)  # the best first
_SELF_TEST_S = 20


async def open_sandbox(changeset: Changeset, environment: dict[str, str]) -> Sandbox:
    wanted = os.environ.get("ZHILING_SANDBOX", "").strip().lower()
    if wanted in ("off", "0", "false", "no"):
        raise NoSandbox(tr("ZHILING_SANDBOX is off", "ZHILING_SANDBOX 已设为 off"))
    if sys.platform != "linux":
        raise NoSandbox(tr("it needs Linux", "沙箱需要 Linux"))
    only = [kind for kind in _BACKENDS if kind.name == wanted]
    reasons = [tr(f"ZHILING_SANDBOX is {wanted}", f"ZHILING_SANDBOX 已设为 {wanted}")] if only else []
    if not only and wanted not in ("", "on", "1", "true", "yes", "auto"):
        shown = one_line(wanted, 20)
        reasons.append(
            tr(
                f"ZHILING_SANDBOX={shown} is ignored: use overlay, trace or off",
                f"已忽略 ZHILING_SANDBOX={shown}，可选值为 overlay、trace 或 off",
            )
        )
    for kind in only or _BACKENDS:
        try:
            sandbox = await _try_backend(kind(), changeset, environment)
        except NoSandbox as why:
            reasons.append(tr(f"no {kind.name}, as {why}", f"{why}，无法使用 {kind.name}"))
        else:
            sandbox.reason = tr("; ", "；").join(filter(None, [*reasons, sandbox.backend.caveat()]))
            return sandbox
    raise NoSandbox(tr("; ", "；").join(reasons))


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
    """Read a file that only a layer has, write another, and see that the project is unchanged."""
    pending, written = (f".zhiling-self-test-{os.urandom(4).hex()}" for _ in range(2))

    def enter() -> SandboxRun:
        run = sandbox.enter(environment)
        (layer := run.folder / "self-test").mkdir()
        (layer / pending).write_text(pending)
        run.launch.view["lowers"].insert(0, str(layer))
        return run

    def check(run: SandboxRun) -> None:
        if (project / written).exists():
            (project / written).unlink()
            raise LaunchFailed("self-test: a write reached the project")
        if not (copy := run.layers.upper / written).exists() or copy.read_text() != pending:
            raise LaunchFailed(f"self-test: {one_line(output.decode(errors='replace')[-200:], 200)}")

    run, output, stop = await asyncio.to_thread(enter), bytearray(), asyncio.Event()
    timer = asyncio.get_running_loop().call_later(_SELF_TEST_S, stop.set)
    try:
        await run_process(f"command -p cat {pending} > {written}", project, run.launch, output.extend, stop)
        await asyncio.to_thread(check, run)
    finally:
        timer.cancel()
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
                if _name_owner(link, changeset) or not backend.needs_extended_attributes:
                    yield link.resolve()
    remove_layers(changeset.folder)


def _name_owner(layers: Path, changeset: Changeset) -> bool:
    """For `zhiling storage`. Returns whether the file system has extended attributes to do so with."""
    try:
        os.setxattr(layers, "user.zhiling", os.fsencode(changeset.folder))
    except OSError:
        return False
    return True
