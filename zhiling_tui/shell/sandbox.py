"""A session's sandbox: whether this host has one, and each command's view of the project in it."""

import asyncio
import contextlib
import errno
import os
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zhiling_tui.base.files import remove_layers, remove_tree
from zhiling_tui.base.language import tr
from zhiling_tui.base.mounts import file_system_of, mounts
from zhiling_tui.base.paths import private_folder
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.layers.harvest import Harvest, Harvester
from zhiling_tui.changes.layers.pending import PendingLayer
from zhiling_tui.changes.layers.survey import Layers
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.overlay_format import DEBUG_FOLDER, is_real_folder, real_status
from zhiling_tui.shell import exposure
from zhiling_tui.shell.process import LaunchFailed, launch, run_process

_NOT_INHERITED = (
    "SSH_AUTH_SOCK",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "TMUX",
    "TMP",
    "TEMP",
)


class NoSandbox(Exception):
    """Why, in the user's language."""


@dataclass(eq=False)
class SandboxRun:
    """One command's stay in the sandbox."""

    folder: Path
    slot: int  # commands that run at once cannot share the pending layer, or a cache's upper one
    layers: Layers
    view: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)


class Sandbox:
    """A session's sandbox, which gives each command its own view of the project."""

    def __init__(self, changeset: Changeset, folder: Path, namespaces: list[int]) -> None:
        self.folder = folder
        self._changeset, self._project, self._namespaces = changeset, changeset.project, namespaces
        self._runs: list[SandboxRun] = []
        remove_tree(folder / "runs")
        for name in ("runs", "outputs", "tmp"):
            (folder / name).mkdir(exist_ok=True)
        outputs.recount(changeset, changeset.outputs)
        self.layer = PendingLayer(changeset, folder)

    def enter(self, environment: dict[str, str]) -> SandboxRun:
        changeset = self._changeset
        with changeset.lock:
            slot = min(set(range(len(self._runs) + 1)) - {run.slot for run in self._runs})
            outputs.yield_to_disk(changeset)
            pending = self.layer.build(slot)
            folder = Path(tempfile.mkdtemp(dir=self.folder / "runs"))
            (folder / "upper").mkdir()
            (folder / "upper").chmod(self._project.stat().st_mode | stat.S_IRWXU)
            seen = {change.path: change.proposed for change in changeset.all_changes()}
            run = SandboxRun(folder, slot, Layers(pending, folder / "upper", seen, time.time_ns()))
            changeset.watchers.append(seen)
            self._runs.append(run)
        self._describe(run, environment)
        return run

    def leave(self, run: SandboxRun, label: str = "", keep: bool = True) -> Harvest:
        changeset, layers = self._changeset, run.layers
        with changeset.lock:
            changeset.watchers = [seen for seen in changeset.watchers if seen is not layers.seen]
            self._runs.remove(run)
            try:
                layers.upper.chmod(0o700)
                if keep and os.listdir(layers.upper):
                    return Harvester(changeset, self.layer, layers).harvest(label)
                return Harvest()
            finally:
                self.layer.release(run.slot)
                remove_tree(run.folder)

    def _describe(self, run: SandboxRun, environment: dict[str, str]) -> None:
        project, replaced = self._project, exposure.temporary_folders(self._project)
        covered, moved = exposure.caches(environment, project)
        caches = self.folder / "caches" / str(run.slot)
        git = real_status(project, ".git") and not (project / ".git").is_symlink()
        run.environment = (
            {k: v for k, v in environment.items() if k not in _NOT_INHERITED} | moved | {"TMPDIR": "/tmp"}
        )
        run.view = {
            "namespaces": self._namespaces,
            "project": str(project),
            "scratch": str(run.folder),
            "lowers": [str(run.layers.pending), str(self.folder / "outputs")],
            "upper": str(run.layers.upper),
            "caches": [
                (path, str(private_folder(caches / path.replace("/", "_")[-200:]))) for path in covered
            ],
            "private": [
                (str(private_folder(self.folder / "tmp" / path.replace("/", "_"))), path) for path in replaced
            ],
            "kept": exposure.devices() + exposure.programs_in([*replaced, "/run"], environment),
            "writable": [str(project / DEBUG_FOLDER)] if is_real_folder(project, DEBUG_FOLDER) else [],
            "frozen": [str(project / ".git")] if git else [],
            "hidden": exposure.secrets(project, self.folder),
        }


async def open_sandbox(changeset: Changeset, environment: dict[str, str]) -> Sandbox:
    """Tried for real, on this project, since what a host allows cannot be told from outside."""
    if os.environ.get("ZHILING_SANDBOX", "").strip().lower() in ("off", "0", "false", "no"):
        raise NoSandbox(tr("ZHILING_SANDBOX is off", "ZHILING_SANDBOX 已设为 off"))
    if sys.platform != "linux":
        raise NoSandbox(tr("it needs Linux", "沙箱需要 Linux"))
    if (kind := await asyncio.to_thread(file_system_of, changeset.project)) not in exposure.LOWER_LAYERS:
        kind = one_line(kind or "?", 40)
        raise NoSandbox(
            tr(
                f"the project is on a {kind} file system, where an overlay is not known to be safe",
                f"项目位于 {kind} 文件系统上，无法确认在其上挂载 overlay 是安全的",
            )
        )
    namespaces = await _make_namespaces(environment)
    reason = tr("no local disk outside the project can hold its layers", "项目之外没有可供沙箱使用的本地磁盘")
    homes = _homes(changeset)
    while folder := await asyncio.to_thread(next, homes, None):
        try:
            sandbox = await asyncio.to_thread(Sandbox, changeset, folder, namespaces)
            run = await asyncio.to_thread(sandbox.enter, environment)
            try:
                await run_process(
                    ":", changeset.project, run.environment, run.view, lambda _: None, asyncio.Event()
                )
            finally:
                await asyncio.to_thread(sandbox.leave, run, keep=False)
        except (LaunchFailed, OSError) as error:
            reason = await asyncio.to_thread(_explained, error, changeset.project)
        else:
            return sandbox
    for namespace in namespaces:
        os.close(namespace)
    raise NoSandbox(reason)


async def _make_namespaces(environment: dict[str, str]) -> list[int]:
    process, control = await launch(None, environment, asyncio.subprocess.DEVNULL)
    try:
        with control:
            answer = await asyncio.get_running_loop().sock_recv(control, 1000)
            if answer == b"\0":
                return [os.open(f"/proc/{process.pid}/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
    except OSError as error:
        answer = str(error.strerror).encode()
    finally:
        await process.wait()
    cause = answer.decode(errors="replace").removeprefix("user namespaces: ")
    if cause == os.strerror(errno.ENOSPC):  # which here has nothing to do with disks
        cause = "user.max_user_namespaces / user.max_net_namespaces"
    raise NoSandbox(
        tr(f"this host restricts user namespaces ({cause})", f"此主机限制了用户命名空间（{cause}）")
    )


def _homes(changeset: Changeset) -> Iterator[Path]:
    """Places for the layers, which need a local disk outside the project. A link leads to the one in use."""
    link = private_folder(changeset.folder) / "layers"
    if link.is_dir() and link.stat().st_uid == os.getuid() and _can_hold_layers(link):
        yield link.resolve()
    if link.is_dir() and (changeset.outputs or changeset.changes()):
        return  # some of what is pending may lie there
    for parent in dict.fromkeys(
        (changeset.folder, Path("/var/tmp"), Path(tempfile.gettempdir()), Path("/tmp"))
    ):
        remove_layers(changeset.folder)
        with contextlib.suppress(OSError):
            if not parent.resolve().is_relative_to(changeset.project) and _can_hold_layers(parent):
                link.symlink_to(tempfile.mkdtemp(prefix="zhiling-layers-", dir=parent))
                # The overlay keeps its marks in such attributes, and `zhiling storage` reads this one.
                os.setxattr(link, "user.zhiling", os.fsencode(changeset.folder))
                yield link.resolve()
    remove_layers(changeset.folder)


def _can_hold_layers(folder: Path) -> bool:
    return file_system_of(folder.resolve()) in exposure.UPPER_LAYERS


def _explained(error: Exception, project: Path) -> str:
    if inside := next((point for point in mounts() if project in point.parents), None):
        return tr(f"the project contains the mount point {inside}", f"项目中含有挂载点 {inside}")
    return tr(
        f"the host refused it ({error}); it needs Linux 5.12 and unrestricted user namespaces",
        f"主机不允许（{error}）；沙箱需要 Linux 5.12 及不受限的用户命名空间",
    )
