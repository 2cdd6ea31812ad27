"""The sandbox's layer folders: where they lie, and which of their entries can be made again."""

import contextlib
import os
import tempfile
from pathlib import Path

from zhiling_tui.base.files import belongs_to_another, layers_made_for
from zhiling_tui.base.paths import state_home
from zhiling_tui.storage.projects import children, links_below

_PREFIX = "zhiling-layers-"


def layers_of(session: Path) -> Path | None:
    """None if the link leads nowhere on this host, or into the state folder that this one was copied from."""
    layers = Path(os.path.realpath(session / "changes" / "layers"))
    return layers if _is_own(layers) and not belongs_to_another(session / "changes") else None


def orphaned_layers() -> list[Path]:
    """Temporary folders that are marked as a session's of this state folder, and that no link leads into."""
    projects = (state_home() / "projects").resolve()
    places = {Path(place).resolve() for place in ("/var/tmp", tempfile.gettempdir(), "/tmp")}
    marked = [
        folder
        for place in sorted(places)
        for folder in children(place)
        if _is_own(folder) and (changes := layers_made_for(folder)) and changes.is_relative_to(projects)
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
