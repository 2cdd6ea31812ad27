"""Telling by its name what a tool can make again. Where its bytes came from counts for more."""

import os
from pathlib import Path

_CACHES = {
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    *(".ipynb_checkpoints", "node_modules", ".gradle", ".next", ".parcel-cache", ".ccls-cache"),
}
_COMPILED = {
    *(".o", ".obj", ".a", ".lo", ".la", ".so", ".dylib", ".dll", ".exe", ".d", ".gch", ".pch", ".mod"),
    *(".smod", ".pyc", ".pyo", ".class", ".rlib", ".aux", ".toc", ".fls", ".fdb_latexmk", ".bbl", ".blg"),
}


def is_cache(written: Path, on_disk: Path) -> bool:
    """A folder that tools fill and nobody edits. A `target` may well be data, so it needs a sign."""
    if written.name in _CACHES or written.name.endswith(".egg-info"):
        return True
    if written.name == "target":
        builders = (on_disk.with_name(name) for name in ("Cargo.toml", "pom.xml", "build.sbt"))
        if any(map(os.path.exists, builders)):
            return True
    place = on_disk if on_disk.exists() else written
    if os.path.exists(place / "CMakeCache.txt"):  # unless it was built among its sources
        return not os.path.exists(place / "CMakeLists.txt")
    return any(os.path.exists(place / sign) for sign in ("CACHEDIR.TAG", "pyvenv.cfg"))


def is_compiled(path: str) -> bool:
    """What a compiler, a linker or TeX writes."""
    return os.path.splitext(path)[1] in _COMPILED or ".so." in os.path.basename(path)
