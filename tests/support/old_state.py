"""Lays out `fixtures/release-0.1.0` as if that release had worked in the test's project."""

import hashlib
import json
import os
import re
from pathlib import Path

FIXTURE = Path(__file__).parent.parent / "fixtures" / "release-0.1.0"
HISTORY, PARKED, PENDING, KILLED = "4fceb252", "965a47ec", "8fa313fb", "a19cd876"
LARGE_SIZES = {"weights.bin": 65 * 2**20, "dump.bin": 66 * 2**20}
_WRITTEN_AT = 1_700_000_000  # long ago, so that the killed worker's heartbeat has stopped


def restore(project):
    """Returns the project's state folder, named as that release names it."""
    digest = hashlib.sha256(os.fsencode(project)).hexdigest()[:12]
    state = Path(os.environ["XDG_STATE_HOME"], "zhiling", "projects", f"{project.name}-{digest}")
    state.mkdir(parents=True)
    entries = json.loads((FIXTURE / "files.json").read_text())
    replacements = {
        "/tmp/fixture/state/zhiling/projects/project-20fde3cfd956": str(state),
        "/tmp/fixture/project": str(project),
        '"owner":0,"group":0': f'"owner":{os.getuid()},"group":{os.getgid()}',
    }

    def relocated(text):
        for old, new in replacements.items():
            text = text.replace(old, new)
        return text

    def place(name):
        top, _, rest = relocated(name).partition("/")
        return {"project": project, "state": state}[top] / rest

    def text_of(entry):
        return entry["text"] if "text" in entry else (FIXTURE / "records" / entry["record"]).read_text()

    for name, entry in entries.items():
        if name.endswith("/"):
            place(name).mkdir(int(entry["mode"], 8))
        elif "stamp" in entry:
            file = place(name)
            replacements[entry["stamp"]] = _make_large(file, entry)
            file.rename(place(name))

    # A blob is named by its hash. Checkpoints refer to undo entries, so the entries come first.
    files = {name: entry for name, entry in entries.items() if "text" in entry or "record" in entry}
    blobs = {name: text_of(entry) for name, entry in files.items() if re.search("/[0-9a-f]{64}$", name)}
    for name, text in sorted(blobs.items(), key=lambda blob: "last_applied" in blob[1]):
        old, data = Path(name).name, relocated(text).encode()
        new = hashlib.sha256(data).hexdigest()
        replacements[f'{old}","size":{len(text)},'] = f'{new}","size":{len(data)},'
        replacements[old] = new

    for name, entry in entries.items():
        if "link" in entry:
            place(name).symlink_to(relocated(entry["link"]))
        elif "same_as" in entry:
            place(name).hardlink_to(place(entry["same_as"]))
        elif name in files and "stamp" not in entry:
            place(name).write_text(relocated(text_of(entry)))
            place(name).chmod(int(entry["mode"], 8))
            os.utime(place(name), (_WRITTEN_AT, _WRITTEN_AT))
    return state


def _make_large(file, entry):
    """Returns the new file's stamp."""
    file.write_text(entry["text"])
    os.truncate(file, int(entry["stamp"].split("-")[2]))
    file.chmod(int(entry["mode"], 8))
    status = file.stat()
    return f"large-{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
