"""The `trace` backend: the view by seccomp and ptrace, for hosts that allow no namespaces or mounts."""

import marshal
import os
import re
import tempfile
from dataclasses import asdict
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.files import remove_tree
from zhiling_tui.base.language import tr
from zhiling_tui.base.mounts import file_system_of
from zhiling_tui.base.paths import private_folder
from zhiling_tui.shell.backend import CommandBackend, NoSandbox
from zhiling_tui.shell.exposure import HOST_SERVICES, Layout
from zhiling_tui.shell.network import RESOLVER
from zhiling_tui.shell.process import Launch
from zhiling_tui.shell.tracer.landlock import landlock_version
from zhiling_tui.shell.tracer.processor import PROCESSORS

# The layers hold /tmp and all that is built, which would be slow on these.
_SHARED_FILE_SYSTEMS = re.compile(
    r"nfs4?|lustre|gpfs|panfs|beegfs|ceph|cifs|smb3|dpc|wekafs|fuse\.(?!fuse-).*"
)
_SHARED_MEMORY = "/dev/shm"
_TERMINALS = ("/dev/pts", "/dev/ptmx")
_RUNTIME_SECRETS = ("/run/secrets", "/run/user", "/run/credentials")  # an overlay replaces all of /run


class TraceBackend(CommandBackend):
    """A tracer in the launcher steers each of a command's calls. See `zhiling_tui.shell.tracer`."""

    name = "trace"
    needs_extended_attributes = False

    async def open(self, project: Path, environment: dict[str, str]) -> None:
        if (machine := os.uname().machine) not in PROCESSORS:
            raise NoSandbox(tr(f"it does not know {machine} processors", f"不支持 {machine} 处理器"))

    def can_hold_layers(self, folder: Path) -> bool:
        return not _SHARED_FILE_SYSTEMS.fullmatch(file_system_of(folder.resolve()) or "")

    def prepare(self, layout: Layout, environment: dict[str, str]) -> Launch:
        has_shared_memory = os.access(_SHARED_MEMORY, os.W_OK)
        memory = tempfile.mkdtemp(prefix="zhiling-", dir=_SHARED_MEMORY if has_shared_memory else "/tmp")
        Path(layout.scratch, "shm").symlink_to(memory := os.path.realpath(memory))
        private = [*layout.private, (memory, os.path.realpath(_SHARED_MEMORY))]
        devices = [path for path in [*layout.kept, *_TERMINALS] if path.startswith("/dev/")]
        layered = [path for path, _ in (*layout.caches, *layout.git)]
        _make_mount_points(private, [layout.project, *layout.kept, *layered])
        view = asdict(layout) | {
            "private": private,
            "shared_memory": memory,
            "devices": devices,
            # An upper layer that overlayfs has used holds marks that the tracer does not look for there.
            "caches": [(path, str(private_folder(Path(f"{upper}.trace")))) for path, upper in layout.caches],
            "hidden": layout.hidden + _runtime_secrets(layout.project),
            "services": [*HOST_SERVICES, *([RESOLVER] if layout.network else [])],
        }
        return Launch(environment | _variables(environment, layout.network), self.name, view)

    def refusals(self, scratch: Path) -> dict[str, str]:
        try:
            report: dict[str, bytes] = marshal.loads((scratch / "report").read_bytes())
        except (OSError, EOFError):
            raise Refusal("Its tracer was killed or failed, so nothing that it wrote was kept.") from None
        return {reason: os.fsdecode(subject) for reason, subject in report.items()}

    def clean_up(self, scratch: Path) -> None:
        if (link := scratch / "shm").is_symlink():
            remove_tree(link.readlink())

    def explain(self, error: Exception, project: Path) -> str:
        return tr(f"this host forbids tracing ({error})", f"此主机禁止跟踪进程（{error}）")

    def caveat(self) -> str:
        if landlock_version():
            return ""
        return tr(
            "this kernel has no Landlock, so it guards against mistakes only",
            "此内核没有 Landlock，因此只能防止误操作",
        )


def _make_mount_points(private: list[tuple[str, str]], folders: list[str]) -> None:
    """So that the way to a project in /tmp leads through the session's own /tmp."""
    for host, replaced in private:
        for folder in folders:
            if folder.startswith(f"{replaced}/"):
                os.makedirs(host + folder.removeprefix(replaced), exist_ok=True)


def _runtime_secrets(project: str) -> list[str]:
    return [path for path in _RUNTIME_SECRETS if os.path.isdir(path) and not project.startswith(f"{path}/")]


def _variables(environment: dict[str, str], network: bool) -> dict[str, str]:
    """LeakSanitizer traces its own process. And a new folder may lie on another disk than its repository."""
    variables = {"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}
    if not network:  # these would choose one of the host's interfaces, which they can see but not use
        variables |= dict.fromkeys(("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"), "lo")
    for name in ("ASAN_OPTIONS", "LSAN_OPTIONS"):
        variables[name] = ":".join(filter(None, [environment.get(name), "detect_leaks=0"]))
    return variables
