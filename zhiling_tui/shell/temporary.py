"""Where the files lie that a sandboxed command finds in /tmp and /var/tmp."""

import contextlib
import os
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.store import Changeset
from zhiling_tui.shell.exposure import programs_in, stand_in_name, temporary_folders

_MOST_LINKS = 40


class TemporaryFolders:
    """The session's own temporary folders, beside the machine's. It touches the disk, so use a thread."""

    def __init__(self, changes: Changeset) -> None:
        layers, replaced = (changes.folder / "layers").resolve(), temporary_folders(changes.project)
        self.stand_ins = {Path(folder): layers / "tmp" / stand_in_name(folder) for folder in replaced}
        # A command sees these as they really are, even in /tmp.
        self._real = [changes.project, *map(Path, programs_in(replaced, dict(os.environ)))]

    def top_of(self, place: Path) -> Path | None:
        """The entry directly in a temporary folder that is or holds this place."""
        return next((each for each in (place, *place.parents) if each.parent in self.stand_ins), None)

    def is_scratch(self, place: Path) -> bool:
        """Not so beside a project that lies in /tmp: a file there is the user's."""
        top = self.top_of(place)
        return top is not None and not any(real.is_relative_to(top) for real in self._real)

    def follow(self, path: str) -> tuple[str, Path | None]:
        """Where the session's links lead this path, and the real file for it if that is the session's own."""
        for _ in range(_MOST_LINKS):
            place = Path(os.path.normpath(path))
            folder = next(filter(place.is_relative_to, self.stand_ins), None)
            if not folder or any(map(place.is_relative_to, self._real)):
                return path, None
            stand_in, inner = self.stand_ins[folder], place.relative_to(folder)
            steps = [*reversed(inner.parents), inner]
            link = next((step for step in steps if os.path.islink(stand_in / step)), None)
            if link is None:
                return str(place), stand_in / inner
            path = str(folder / link.parent / os.readlink(stand_in / link) / inner.relative_to(link))
        raise Refusal(f"{path} leads into a loop of symbolic links.")

    def hides(self, path: str) -> bool:
        """Whether the machine has this, and a command does not find it."""
        with contextlib.suppress(Refusal):
            _, own = self.follow(path)
            return own is not None and os.path.lexists(path) and not os.path.lexists(own)
        return False

    def is_mount_point(self, path: str) -> bool:
        """Whether the session has this folder only as the way to a real one."""
        place = Path(os.path.normpath(path))
        return place not in self.stand_ins and any(real.is_relative_to(place) for real in self._real)

    def as_commands_see(self, text: str) -> str:
        for folder, stand_in in self.stand_ins.items():
            text = text.replace(str(stand_in), str(folder))
        return text
