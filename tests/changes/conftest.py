import os
import stat

import pytest

from zhiling_tui.changes.decisions import decide
from zhiling_tui.changes.diffing.diff import diff_of
from zhiling_tui.changes.store import Changeset


class Bench:
    """A project on disk and a session's changeset for it."""

    def __init__(self, root):
        self.root = root
        self.project = root / "project"
        self.project.mkdir(parents=True)
        self.changes = self.open()

    def open(self, session="session"):
        return Changeset(self.project, self.root / session)

    def another(self, name):
        return Bench(self.root / str(name))

    def save(self, path, data):
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return file

    def read(self, path):
        return (self.project / path).read_bytes()

    def propose(self, path, old, new):
        self.save(path, old)
        return self.changes.write(path, new)

    def diff(self, path):
        return diff_of(self.changes, self.changes.get(path))

    def decide(self, path, units, verdict):
        decide(self.changes, path, self.changes.get(path).revision, units, verdict)

    def pending(self):
        return [change.path for change in self.open().changes()]

    def tree(self, top=None, folders=True):
        """Every name with its bytes and mode, or its link's target."""
        top = top or self.project
        found = {}
        for folder, inner, files in os.walk(top):
            for name in inner + files:
                path = os.path.join(folder, name)
                key = os.path.relpath(path, top)
                if os.path.islink(path):
                    found[key] = os.readlink(path)
                elif name in files:
                    with open(path, "rb") as file:
                        found[key] = file.read(), stat.S_IMODE(os.stat(path).st_mode)
                elif folders:
                    found[key] = None
        return found

    @staticmethod
    def random_texts(rng):
        """A text and an edit of it, with repeated lines, mixed endings and perhaps no final newline."""
        words = ["a", "b", "", "}", "测试文件", "x = 1", "-- a", "\x0c", "c\rd"]

        def line():
            text = rng.choice(words) if rng.random() < 0.6 else f"这是第 {rng.randrange(60)} 行"
            return text + rng.choice(["\n", "\n", "\n", "\r\n"])

        old = [line() for _ in range(rng.randrange(30))]
        new = list(old)
        for _ in range(rng.randint(1, 5)):
            at = rng.randint(0, len(new))
            new[at : at + rng.randrange(3)] = [line() for _ in range(rng.randrange(3))]
        return ["".join(lines) + rng.choice(["", "", "end"]) for lines in (old, new)]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Bench(tmp_path)
