"""Which places outside the project may be read without asking."""

import os
import stat
from pathlib import Path

from zhiling_tui.changes.store import Changeset
from zhiling_tui.settings.folders import readable_folders
from zhiling_tui.settings.schema import Settings
from zhiling_tui.shell.exposure import secrets
from zhiling_tui.shell.temporary import TemporaryFolders


def may_read(place: Path, changes: Changeset, settings: Settings, shares_tmp_since: float | None) -> bool:
    """`shares_tmp_since` is when the session began, if its commands use the machine's /tmp."""
    temporary = TemporaryFolders(changes)
    if any(map(place.is_relative_to, (changes.project, *temporary.stand_ins.values()))):
        return True
    if touches_credentials(place, changes):
        return False
    if temporary.is_scratch(place) and (not os.path.lexists(place) or _is_new(place, shares_tmp_since)):
        return True
    return any(map(place.is_relative_to, readable_folders(settings, changes.project, changes.folder.parent)))


def folder_to_offer(place: Path, changes: Changeset) -> Path | None:
    """What "this folder, from now on" would allow. Never one with credentials, such as the home."""
    folder = place if os.path.isdir(place) else place.parent
    return folder if os.path.isdir(folder) and not touches_credentials(folder, changes) else None


def touches_credentials(place: Path, changes: Changeset) -> bool:
    hidden = map(Path, secrets(changes.project, changes.folder / "layers"))
    return any(place.is_relative_to(each) or each.is_relative_to(place) for each in hidden)


def _is_new(place: Path, since: float | None) -> bool:
    """A file that only its owner may read could be another program's, such as a Kerberos ticket."""
    status = place.lstat()
    is_plain = stat.S_ISREG(status.st_mode) and bool(status.st_mode & (stat.S_IRGRP | stat.S_IROTH))
    return since is not None and is_plain and status.st_uid == os.getuid() and status.st_mtime >= since
