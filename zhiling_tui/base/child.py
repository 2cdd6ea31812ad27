"""Running one of our modules in a process of its own, which can hang or crash without harm."""

import os
import sys
from pathlib import Path

import msgspec


def child_command(module: str, *flags: str) -> list[str]:
    """Calls the module's `main`. It finds our libraries wherever they were installed."""
    roots = [str(Path(__file__).parents[2]), str(Path(msgspec.__file__).parents[1]), *sys.path[1:]]
    code = f"import sys; sys.path += {[*filter(os.path.isabs, roots)]!a}; from {module} import main; main()"
    return [sys.executable, "-I", *flags, "-X", "utf8", "-c", code]


def bare_environment(*names: str) -> dict[str, str]:
    """These variables, and the one that a Python from an environment module may need to start."""
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH", *names) if name in os.environ}
