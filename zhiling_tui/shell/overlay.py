"""The `overlay` backend: overlayfs in user, mount, PID and network namespaces."""

import asyncio
import errno
import os
from dataclasses import asdict
from pathlib import Path

from zhiling_tui.base.language import tr
from zhiling_tui.base.mounts import file_system_of, mounts
from zhiling_tui.base.text import one_line
from zhiling_tui.shell.backend import CommandBackend, NoSandbox
from zhiling_tui.shell.exposure import Layout, listening_sockets
from zhiling_tui.shell.process import Launch, start_launcher

# An overlay on GPFS or DPC has panicked kernels, so none is tried on a file system that is not listed here.
UPPER_LAYERS = frozenset(("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "tmpfs"))
LOWER_LAYERS = UPPER_LAYERS | {"nfs", "nfs4", "overlay"}


class OverlayBackend(CommandBackend):
    """The kernel builds the view. A session's commands share one user and one network namespace."""

    name = "overlay"
    needs_extended_attributes = True

    def __init__(self) -> None:
        self._namespaces: list[int] = []

    async def open(self, project: Path, environment: dict[str, str]) -> None:
        if (kind := await asyncio.to_thread(file_system_of, project)) not in LOWER_LAYERS:
            kind = one_line(kind or "?", 40)
            raise NoSandbox(
                tr(
                    f"the project is on a {kind} file system, where an overlay is not known to be safe",
                    f"项目位于 {kind} 文件系统上，无法确认在其上挂载 overlay 是安全的",
                )
            )
        self._namespaces = await _make_namespaces(environment)

    def can_hold_layers(self, folder: Path) -> bool:
        return file_system_of(folder.resolve()) in UPPER_LAYERS

    def prepare(self, layout: Layout, environment: dict[str, str]) -> Launch:
        table = mounts()
        namespaces = self._namespaces[:1] if layout.network else self._namespaces  # user, then network
        view = asdict(layout) | {
            "namespaces": namespaces,
            # On any other file system, a cache stays read-only.
            "caches": [
                pair for pair in layout.caches if file_system_of(Path(pair[0]), table) in LOWER_LAYERS
            ],
            "git": [pair for pair in layout.git if file_system_of(Path(pair[0]), table) in LOWER_LAYERS],
            "hidden": layout.hidden + listening_sockets(),
        }
        # The project is a mount of its own, and its repository may begin above it.
        environment = environment | {"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}
        return Launch(environment, self.name, view, namespaces)

    def explain(self, error: Exception, project: Path) -> str:
        if inside := next((point for point in mounts() if project in point.parents), None):
            return tr(f"the project contains the mount point {inside}", f"项目中含有挂载点 {inside}")
        return tr(
            f"the host refused it ({error})",
            f"主机不允许（{error}）",
        )

    def close(self) -> None:
        while self._namespaces:
            os.close(self._namespaces.pop())


async def _make_namespaces(environment: dict[str, str]) -> list[int]:
    process, control = await start_launcher(Launch(environment, "namespaces"), asyncio.subprocess.DEVNULL)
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
