"""Where Zhiling keeps things."""

import contextlib
import hashlib
import os
import re
from pathlib import Path


def _xdg(variable: str, default: str) -> Path:
    value = os.environ.get(variable, "")
    return (Path(value) if os.path.isabs(value) else Path.home() / default) / "zhiling"


def config_home() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def state_home() -> Path:
    return _xdg("XDG_STATE_HOME", ".local/state")


def project_state(project: Path) -> Path:
    """The state folder of one project: a readable name, made unique by a hash of its path."""
    name = re.sub(r"[^\w.-]", "_", project.name)[:32]
    return state_home() / "projects" / f"{name}-{hashlib.sha256(os.fsencode(project)).hexdigest()[:12]}"


def bundled(name: str) -> Path:
    """`demo`, `modes` or `themes`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    in_wheel = package / "bundled" / name
    return in_wheel if in_wheel.is_dir() else package.parent / name


def private_folder(path: Path) -> Path:
    """Make a folder, and any missing parents, that only its owner can enter."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    with contextlib.suppress(OSError):  # it may have been made by hand, or copied; it shields all below
        if path.is_relative_to(state := state_home()) and state.stat().st_mode & 0o077:
            state.chmod(0o700)
    return path
