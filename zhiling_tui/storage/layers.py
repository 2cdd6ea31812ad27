"""The sandbox's layer folders: where they lie, and which of their entries can be made again."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from zhiling_tui.base.paths import state_home
from zhiling_tui.storage.projects import children, links_below

_PREFIX = "zhiling-layers-"


def layers_of(session: Path) -> Path | None:
    """None if the link leads nowhere on this host, or into the state folder that this one was copied from."""
    changes = (session / "changes").resolve()
    layers = Path(os.path.realpath(changes / "layers"))
    in_another_state = layers.parent.name == "changes" and layers.parent != changes
    return layers if _is_own(layers) and not in_another_state else None


def orphaned_layers() -> list[Path]:
    """Temporary folders that are marked as a session's of this state folder, and that no link leads into."""
    projects = (state_home() / "projects").resolve()
    places = {Path(place).resolve() for place in ("/var/tmp", tempfile.gettempdir(), "/tmp")}
    marked = [
        folder
        for place in sorted(places)
        for folder in children(place)
        if _is_own(folder) and (changes := _made_for(folder)) and changes.is_relative_to(projects)
    ]
    if not marked:
        return []
    # Read after the marks, because a new folder gets its link first.
    targets = [Path(os.path.realpath(link)) for link in links_below(projects)]
    return [folder for folder in marked if not any(target.is_relative_to(folder) for target in targets)]


def _is_own(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        if folder.name.startswith(_PREFIX) and folder.is_dir() and not folder.is_symlink():
            return folder.stat().st_uid == os.getuid()
    return False


def _made_for(layers: Path) -> Path | None:
    """The changeset's folder, which the sandbox notes in an extended attribute."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError, ValueError):
            mark = Path(os.fsdecode(os.getxattr(layers, "user.zhiling")))
            return Path(os.path.realpath(mark)) if mark.is_absolute() else None
    return None
