"""What of the machine a sandboxed command may not see, and where its tools may keep their caches."""

import contextlib
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from zhiling_tui.base.paths import config_home, private_folder, state_home
from zhiling_tui.changes.layers.survey import Layers
from zhiling_tui.changes.store.overlay_format import DEBUG_FOLDER, is_real_folder, real_status

_NOT_INHERITED = (
    "SSH_AUTH_SOCK",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "TMUX",
    "TMP",
    "TEMP",
)
CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".pypirc"),
    *(".npmrc", ".password-store", ".vault-token", ".pgpass", ".s3cfg", ".kaggle", ".huggingface"),
    *(".config/gcloud", ".config/gh", ".config/rclone", ".config/git/credentials", ".local/share/keyrings"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".cargo/credentials.toml"),
    *(".claude", ".codex", ".ossutilconfig", ".aliyun"),
)
# A cache in the home, and the variable that moves it. One that exists gets a throwaway layer on top, so
# that models and packages in it can still be read. One that does not is moved to the private /tmp.
_CACHES = {
    ".cache": "XDG_CACHE_HOME",
    ".cargo": "CARGO_HOME",
    ".npm": "npm_config_cache",
    ".config/matplotlib": "MPLCONFIGDIR",
    ".ipython": "IPYTHONDIR",
    ".nv": "CUDA_CACHE_PATH",
    ".triton": "TRITON_CACHE_DIR",
    ".ccache": "CCACHE_DIR",
    ".gradle": "GRADLE_USER_HOME",
    ".m2": "",
    ".julia": "",
    ".keras": "KERAS_HOME",
    "go": "",
}
_DEVICES = re.compile(r"null|zero|full|u?random|tty|nvidia.*|dri|kfd|dxg|accel|davinci.*|devmm_svm|hisi_hdc")
_NAME_SERVICES = ("/run/nscd", "/var/lib/sss/pipes/nss")  # without them, an LDAP user has no name
HOST_SERVICES = (*_NAME_SERVICES, "/run/nvidia-persistenced")  # the sockets that a command may use
_DRIVERS = ("/run/opengl-driver", "/run/nvidia/driver", "/run/current-system")


@dataclass(frozen=True)
class Layout:
    """The machine as one command is to see it, whichever backend builds that. The rest is read-only."""

    project: str
    lowers: list[str]  # over the project, from the top down
    upper: str  # takes what is written in the project
    scratch: str  # the backend's own, for this command
    caches: list[tuple[str, str]]  # each folder, and the upper layer that takes its writes
    private: list[tuple[str, str]]  # each of the session's folders, and the one that it replaces
    kept: list[str]  # visible although what they lie in is replaced
    writable: list[str]  # for real
    frozen: list[str]  # read-only, in the project
    hidden: list[str]
    shown: list[tuple[str, str]]  # read-only, directly in a hidden folder: each real folder, and its place
    git: list[tuple[str, str]] = field(default_factory=list)  # each folder, and its scratch upper layer
    network: bool = False  # the host's, in place of a loopback for the session's commands alone


def lay_out(
    project: Path, sandbox_folder: Path, layers: Layers, slot: int, environment: dict[str, str]
) -> tuple[Layout, dict[str, str]]:
    """One command's layout, and its environment."""
    replaced = temporary_folders(project)
    covered, moved = caches(environment, project)
    has_git = real_status(project, ".git") and not (project / ".git").is_symlink()

    def stand_in(parent: str, path: str) -> str:
        return str(private_folder(sandbox_folder / parent / stand_in_name(path)))

    layout = Layout(
        project=str(project),
        lowers=[str(layers.pending), str(sandbox_folder / "outputs")],
        upper=str(layers.upper),
        scratch=str(layers.upper.parent),
        caches=[(path, stand_in(f"caches/{slot}", path)) for path in covered],
        private=[(stand_in("tmp", path), path) for path in replaced],
        kept=devices() + programs_in([*replaced, "/run"], environment),
        writable=[str(project / DEBUG_FOLDER)] if is_real_folder(project, DEBUG_FOLDER) else [],
        frozen=[str(project / ".git")] if has_git else [],
        hidden=(hidden := secrets(project, sandbox_folder)),
        shown=skills_among(hidden),
    )
    inherited = {name: value for name, value in environment.items() if name not in _NOT_INHERITED}
    return layout, inherited | moved | {"TMPDIR": "/tmp"}


def stand_in_name(path: str) -> str:
    return path.replace("/", "_")[-200:]


def devices() -> list[str]:
    """Disks and the like are left out: root could write to them with no capability."""
    return [
        f"/dev/{name}"
        for name in os.listdir("/dev")
        if _DEVICES.fullmatch(name) and os.path.exists(f"/dev/{name}")
    ]


def temporary_folders(project: Path) -> list[str]:
    """These are replaced by the session's own."""
    folders = {os.path.realpath(path) for path in ("/tmp", "/var/tmp") if os.path.isdir(path)}
    return sorted(folder for folder in folders if not Path(folder).is_relative_to(project))


def programs_in(replaced: list[str], environment: dict[str, str]) -> list[str]:
    """What commands need although it lies in a replaced folder, such as a virtual environment in /tmp."""
    on_path = [
        os.path.realpath(entry) for entry in environment.get("PATH", "").split(":") if entry.startswith("/")
    ]
    on_path += [os.path.dirname(environment.get("CONDA_EXE", "")), environment.get("MODULESHOME", "")]
    prefixes = [re.sub("/(conda)?bin$", "", entry) for entry in on_path] + [
        os.path.realpath(sys.prefix),
        os.path.realpath(Path.home()),
    ]
    inside = {path for path in prefixes if path.startswith(tuple(f"{folder}/" for folder in replaced))}
    return [path for path in [*sorted(inside), _NAME_SERVICES[0], *_DRIVERS] if os.path.isdir(path)]


def caches(environment: dict[str, str], project: Path) -> tuple[list[str], dict[str, str]]:
    """The folders to lay over, and the variables to set."""
    covered, moved = [], {}
    for default, variable in _CACHES.items():
        path = Path(os.path.realpath(environment.get(variable) or Path.home() / default))
        if path.is_dir() and not path.is_relative_to(project):
            covered.append(str(path))
        elif variable and (not path.is_dir() or variable not in environment) and default != ".cargo":
            moved[variable] = f"/tmp/.caches/{default.lstrip('.')}"
    return sorted(set(covered)), moved


def secrets(project: Path, layers: Path) -> list[str]:
    own = [config_home(), state_home(), layers]
    paths = (Path(os.path.realpath(path)) for path in (*own, *(Path.home() / name for name in CREDENTIALS)))
    return [str(path) for path in paths if os.path.exists(path) and not project.is_relative_to(path)]


def skills_among(hidden: list[str]) -> list[tuple[str, str]]:
    """Skills have scripts to run, and lie beside credentials. A link to a credential shows nothing."""
    shown = []
    for parent in map(os.path.realpath, (Path.home() / ".claude", config_home())):
        real = Path(os.path.realpath(place := f"{parent}/skills"))
        overlaps = any(real.is_relative_to(path) or Path(path).is_relative_to(real) for path in hidden)
        if parent in hidden and real.is_dir() and (str(real) == place or not overlaps):
            shown.append((str(real), place))
    return shown


def listening_sockets() -> list[str]:
    """A read-only mount does not close a socket, so each that is listening now is covered."""
    found = set()
    with contextlib.suppress(OSError), open("/proc/net/unix", errors="surrogateescape") as table:
        found = {fields[7] for line in table if len(fields := line.rstrip("\n").split(None, 7)) == 8}
    replaced = ("/tmp/", "/run/", "/var/run/", "/var/tmp/", "/dev/", *_NAME_SERVICES)
    return sorted(path for path in found if path.startswith("/") and not path.startswith(replaced))
