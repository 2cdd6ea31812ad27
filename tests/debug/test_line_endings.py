"""Hooks padded with blank lines, in files whose lines do not all end alike."""

import random

import pytest

from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.operations import edit
from zhiling_tui.changes.store import Changeset
from zhiling_tui.debug.added import vetted
from zhiling_tui.debug.cleanup import SessionHooks
from zhiling_tui.debug.hooks import MARKER

ENDS = ["\n", "\r\n"]


def hooked(way, data, at, lines, chance):
    """`data` with `lines` put before its line `at`."""
    own = data.decode().splitlines(keepends=True)
    if way == "command":
        return "".join([*own[:at], *(line + chance.choice(ENDS) for line in lines), *own[at:]]).encode()
    seen = edit.as_text("a.py", data).splitlines(keepends=True)
    wanted = "".join([*seen[:at], *(f"{line}\n" for line in lines), *seen[at:]])
    if way == "write_file":
        return vetted("a.py", data, edit.rewrite("a.py", data, wanted))[0]
    return vetted("a.py", data, edit.edit("a.py", data, "".join(seen), wanted, False))[0]


def cleaned(changes, path):
    SessionHooks(changes).clean()
    apply(changes)
    return (changes.project / path).read_bytes()


@pytest.mark.parametrize("way", ["edit_file", "write_file", "command"])
def test_clean_up_gives_back_every_byte(project, tmp_path, way):
    chance = random.Random(3)
    for number in range(60):
        changes, path = Changeset(project, tmp_path / f"changes{number}"), f"m{number}.py"
        lines = [chance.choice([f"v{n} = {n}", "", "", "  "]) + chance.choice(ENDS) for n in range(6)]
        original = data = "".join([*lines, "end = 1", chance.choice([*ENDS, ""])]).encode()
        (project / path).write_bytes(original)
        for at in sorted(chance.choices(range(7), k=chance.randint(1, 3)), reverse=True):
            above, below = ([""] * chance.randrange(3) for _ in range(2))
            data = hooked(way, data, at, [*above, f"log({at})  # {MARKER}", *below], chance)
        changes.write(path, data)
        if chance.random() < 0.5:
            apply(changes)
        assert cleaned(changes, path) == original, data


@pytest.mark.parametrize("old", ["a = 1\n", "a = 1\n\n", "\nb = 2", "b = 2", "b = 2\n"])
@pytest.mark.parametrize("shape", ["{old}\n\n{hook}\n\n", "\n{hook}\n\n{old}"])
def test_a_blank_line_keeps_its_own_ending(project, tmp_path, old, shape):
    changes, original = Changeset(project, tmp_path / "changes"), b"a = 1\n\r\nb = 2\r\n"
    (project / "a.py").write_bytes(original)
    new = shape.format(old=old, hook=f"log(1)  # {MARKER}")
    changes.write("a.py", vetted("a.py", original, edit.edit("a.py", original, old, new, False))[0])
    apply(changes)
    assert cleaned(changes, "a.py") == original
