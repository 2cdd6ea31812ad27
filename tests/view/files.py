"""Making a project's files, and seeing all of them."""

import os
import shutil
import stat
import subprocess
import tempfile
from hashlib import sha256
from pathlib import Path

from tests.view.trees import LARGE
from zhiling_tui.changes.applying.undo import redo, undo


def large(mark):
    """All are of one size, and differ only in the middle."""
    return "." * LARGE + mark.ljust(20) + "." * LARGE


def make(project, files):
    """All get one mtime."""
    for path, text in files.items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text(text)
        os.utime(project / path, (1000, 1000))


def run(folder, command):
    """As the user does, in a terminal of their own."""
    subprocess.run(["bash", "-ec", command], cwd=folder, check=True)


def snapshot(folder):
    found = {}
    for place in folder.rglob("*"):
        path = place.relative_to(folder)
        if path.parts[0] in (".git", ".zhiling"):
            continue
        if place.is_symlink():
            found[str(path)] = os.readlink(place)
        else:
            digest = sha256(place.read_bytes()).hexdigest()[:12] if place.is_file() else ""
            found[str(path)] = stat.filemode(place.stat().st_mode), digest
    return found


def outcome_of(project, command):
    """What the command leaves in a plain copy of the project."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch, "copy"), symlinks=True)
        run(copy, command)
        return snapshot(copy)


async def round_trip(engine, project, command, *named):
    """Run, apply, undo, redo and undo: the disk is each time what it would be without Zhiling."""
    before, after = snapshot(project), outcome_of(project, command)
    assert before != after
    assert "Exit status 0" in await engine.shell(command)
    assert snapshot(project) == before
    await engine.apply(*named)
    assert snapshot(project) == after
    for work, expected in ((undo, before), (redo, after), (undo, before)):
        await engine.agent.review.write(work)
        assert snapshot(project) == expected
