import random

import pytest

from tests.support.model import call
from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.store import Changeset
from zhiling_tui.debug.added import vetted
from zhiling_tui.debug.cleanup import SessionHooks, hooks_on_disk
from zhiling_tui.debug.hooks import MARKER

HOOK, BEGIN, END = f"  # {MARKER}", f"# {MARKER} BEGIN", f"# {MARKER} END"
MENTIONS = f'''"""Example:
log(x){HOOK}
"""
marker = "{MARKER}"
line = "log(x){HOOK}"
# Lines with {MARKER} are removed.
# {MARKER} is the marker that we use.
# Lines that end in # {MARKER} are removed.
git grep -q -- {MARKER} && exit 1
x = 1  # unlike a {MARKER}
'''


@pytest.fixture
def changes(project, tmp_path):
    return Changeset(project, tmp_path / "changes")


def cleaned(changes, path, everywhere=False):
    SessionHooks(changes).clean(everywhere)
    apply(changes)
    assert SessionHooks(changes).counts() == (0, 0)
    return (changes.project / path).read_bytes()


def hook_in(changes, path, original, hooked):
    """As a command would write it, with no edit tool to object."""
    (changes.project / path).write_text(original)
    changes.write(path, hooked.encode())
    apply(changes)


def test_any_hooks_around_a_fix_and_the_users_edit_leave_exactly_those(changes, project):
    rng = random.Random(6)
    for number in range(25):
        path, end = f"m{number}.py", rng.choice(["\n", "\r\n"])
        encoding, last = rng.choice(["utf-8", "utf-8-sig", "gbk", "utf-16"]), rng.choice([end, ""])

        def saved(lines, end=end, last=last, encoding=encoding):
            return (end.join(lines) + last).encode(encoding)

        lines = [
            "# 测试用的文件",
            *(rng.choice([f"v{n} = {n}", "", "pass"]) for n in range(6)),
            "bug = 1",
            "done = 1",
        ]
        (project / path).write_bytes(saved(real := lines))
        for n in range(3):
            hook = rng.choice(
                [[f"log({n}){HOOK}"], [BEGIN, "pass", f"log({n})", END], [f"log({n}){HOOK}", ""]]
            )
            at = rng.choice(
                [at for at in range(len(lines) + 1) if lines[:at].count(BEGIN) == lines[:at].count(END)]
            )
            hook = hook[:1] if at == len(lines) and not hook[-1] else hook
            data, _ = vetted(path, saved(lines), saved(lines[:at] + hook + lines[at:]))
            changes.write(path, data)
            lines = data.decode(encoding).removesuffix(last).split(end)
            if rng.random() < 0.5:
                apply(changes)
        changes.write(path, saved([line.replace("bug = 1", "bug = 0") for line in lines]))
        apply(changes)
        (project / path).write_bytes(
            (project / path).read_bytes().decode(encoding).replace("done", "mine").encode(encoding)
        )
        assert SessionHooks(changes).counts() == (3, 0)
        assert cleaned(changes, path) == saved(
            [line.replace("bug = 1", "bug = 0").replace("done", "mine") for line in real]
        )


@pytest.mark.parametrize(
    "after",
    [
        f"a = 1\nb = f(a){HOOK}\n",
        f"a = 1\nb = f(a); log(b){HOOK}\n",
        f"a = 1\nb = logged(f, a){HOOK}\n",
        f"a = 1\n{BEGIN}\nlog(a)\nb = f(a)\n{END}\n",
        f"a = 1\nwith timer():{HOOK}\n    b = f(a)\n",
        f"a = 1\n{BEGIN}\nlog(a)\nb = f(a)\n",
        f"a = 1\nlog(a)\n{END}\nb = f(a)\n",
        f"a = 1\nlog({HOOK}\n    a)\nb = f(a)\n",
        f"a = 1\nif a:\n    log(a){HOOK}\nb = f(a)\n",
    ],
)
def test_an_edit_whose_hooks_could_not_be_removed_is_refused(after):
    with pytest.raises(Refusal):
        vetted("m.py", b"a = 1\nb = f(a)\n", after.encode())


def test_a_fix_beside_a_hook_is_allowed_and_a_badly_marked_line_is_pointed_out():
    after = f"log(a){HOOK}\nb = g(a)\n".encode()
    assert vetted("m.py", b"b = f(a)\n", after) == (after, "")
    assert "Line 1 is no hook" in vetted("m.py", b"", f'print("{MARKER}")\n'.encode())[1]


@pytest.mark.parametrize(
    "hooked",
    [
        f"a = 1\nb = f(a){HOOK}\nc = 3\n",
        f"a = 1\nlog(a); b = f(a); log(b){HOOK}\nc = 3\n",
        f"a = 1\n{BEGIN}\nlog(a)\nb = f(a)\n{END}\nc = 3\n",
        f"a = 1\n{BEGIN}\nlog(a)\nlog(2)\nb = f(a)\nc = 3\n",
    ],
)
def test_real_code_under_a_hook_that_a_command_wrote_is_restored(changes, hooked):
    hook_in(changes, "m.py", "a = 1\nb = f(a)\nc = 3\n", hooked)
    assert cleaned(changes, "m.py") == b"a = 1\nb = f(a)\nc = 3\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"{END}\n", ""),
        (f"{BEGIN}\n", ""),
        ("'first'", "'first!'"),
        (f"log('first', a){HOOK}", f'log(\n    "first", a\n){HOOK}'),
        ("log(1)", "log(1, 2)"),
    ],
    ids=["no end", "no begin", "line tweaked", "formatted", "block tweaked"],
)
def test_hooks_that_the_user_has_touched_still_go(changes, project, old, new):
    hook_in(
        changes,
        "m.py",
        "a = 1\nb = 2\nc = 3\n",
        f"a = 1\nlog('first', a){HOOK}\nb = 2\n{BEGIN}\nlog(1)\nlog(2)\n{END}\nc = 3\n",
    )
    (project / "m.py").write_text((project / "m.py").read_text().replace(old, new) + "mine = 4\n")
    assert cleaned(changes, "m.py") == b"a = 1\nb = 2\nc = 3\nmine = 4\n"


@pytest.mark.parametrize(
    ("path", "original", "hooked"),
    [
        ("m.py", "a = 1\nb = f(a)\n", f"a = 1\nb = logged(f(a)){HOOK}\n"),
        ("m.py", "a = 1\nb = 2\n", f"a = 1\n\nlog(a){HOOK}\n\nb = 2\n"),
        ("m.py", "a = 1", f"a = 1\nlog(a){HOOK}\n"),
        ("m.py", "a = 1", f"a = 1log(a){HOOK}\n"),
        ("m.py", "a = 1\rb = 2\r", f"a = 1\rlog(a){HOOK}\rb = 2\r"),
        ("m.py", "if a:\n    f()\nb\nf()\n", f"if a:\n    f(){HOOK}\nb\nf(){HOOK}\n"),
        ("m.py", "a\n\nb\nc\n", f"{BEGIN}\na\n\nb\n{END}\nc\n{BEGIN}\n\nlog(c)\n{END}\n"),
        ("a.c", "{\n}\n", f"{{\n}}\nif (x) {{ // {MARKER}\n}} // {MARKER}\n"),
        ("CMakeLists.txt", "project(a)\n", f"project(a)\nmessage(x){HOOK}\n"),
        ("job.sh", "python <<E\na = 1\nE\n", f"python <<E\na = 1\nlog(a){HOOK}\nE\n"),
    ],
)
def test_what_a_command_did_to_place_a_hook_is_undone_with_it(changes, path, original, hooked):
    hook_in(changes, path, original, hooked)
    assert cleaned(changes, path) == original.encode()


def test_a_hook_that_a_formatter_spread_out_goes_whole(changes, project):
    hook_in(changes, "a.js", "a()\nb()\n", f"a()\ntry {{ log('x', x) }} catch {{}} // {MARKER}\nb()\n")
    (project / "a.js").write_text(f'a();\ntry {{\n  log("x", x);\n}} catch {{}} // {MARKER}\nb();\n')
    assert cleaned(changes, "a.js") == b"a();\nb();\n"


def test_hooks_are_found_in_a_file_that_the_user_renamed(changes, project):
    hook_in(changes, "m.py", "a = 1\n", f"a = 1\nlog(1){HOOK}\n")
    (project / "m.py").rename(project / "n.py")
    (project / "theirs.py").write_text(f"log(2){HOOK}\n")
    assert cleaned(changes, "n.py") == b"a = 1\n" and MARKER in (project / "theirs.py").read_text()


@pytest.mark.parametrize("by_session", [True, False])
def test_a_fix_made_inside_a_hook_is_kept_and_pointed_out(changes, project, by_session):
    hook_in(changes, "m.py", "b = f(a)\n", f"{BEGIN}\nlog(a)\nb = f(a)\n{END}\n")
    fixed = (project / "m.py").read_bytes().replace(b"f(a)", b"g(a)")
    changes.write("m.py", fixed) if by_session else (project / "m.py").write_bytes(fixed)
    assert SessionHooks(changes).clean().doubtful == ["m.py:1"]
    assert changes.source("m.py").read_bytes() == fixed


def test_an_open_block_does_not_take_a_new_file_with_it(changes):
    changes.write("m.py", f"{BEGIN}\nreal = 1\n".encode())
    assert SessionHooks(changes).clean().doubtful == ["m.py:1"]
    assert changes.source("m.py").read_text() == "real = 1\n"


def test_mentions_and_anothers_hooks_stay_until_everything_is_cleaned(changes, project):
    theirs = f"{MENTIONS}log('theirs'){HOOK}\n"
    (project / "notes.md").write_text(f"```python\nlog(x){HOOK}\n```\n")
    hook_in(changes, "m.py", theirs, f"{theirs}log('their'){HOOK}\n")
    assert cleaned(changes, "m.py").decode() == theirs
    assert [(path, line) for path, line, _ in hooks_on_disk(changes)] == [("m.py", 11)]
    assert cleaned(changes, "m.py", everywhere=True).decode() == MENTIONS


def test_a_moved_file_is_cleaned_and_one_made_for_hooks_goes(changes, project):
    hook_in(changes, "a.c", "int x;\n", f"#include <stdio.h> /* {MARKER} */\nint x;\n")
    changes.move("a.c", "b.c")
    changes.write("probe.py", f"{BEGIN}\nimport os\n{END}\n".encode())
    apply(changes)
    assert cleaned(changes, "b.c") == b"int x;\n" and not (project / "probe.py").exists()


def test_the_commands_list_and_clean_with_no_session_and_no_model(zhiling, project):
    zhiling("debug", "hooks")
    (project / "a.f90").write_text(f"x = 1\nprint *, x ! {MARKER}\n")
    (project / "b.py").write_text(f"{BEGIN}\nreal = 1\n")
    assert zhiling("debug", "hooks", status=1).stdout.startswith("a.f90:2: print *, x")
    assert "check what is left at b.py:1" in zhiling("debug", "clean").stderr
    zhiling("debug", "hooks", status=1)
    zhiling("apply")
    zhiling("debug", "hooks")
    assert (project / "a.f90").read_text() == "x = 1\n" and (project / "b.py").read_text() == "real = 1\n"


def test_three_probes_and_a_fix_survive_restarts_and_are_cleaned_with_no_model(zhiling, model, project):
    original = "a = 1\r\nb = a - 1\r\nprint(b)"
    (project / "m.py").write_bytes(original.encode())
    probes = [
        call("edit_file", path="m.py", old=line, new=f"{line}\nlog({n}){HOOK}\n\n"[: None if n == 2 else -1])
        for n, line in enumerate(original.split("\r\n"))
    ]
    wait = call("wait_for_debugger_log", steps=["Run it"], hypotheses=["the sign"])
    model.script([*probes, wait], [call("edit_file", path="m.py", old="a - 1", new="a + 1"), wait])
    assert "H1: the sign" in zhiling("run", "wrong", "--mode", "debug", "--apply", status=3).stderr
    assert len(zhiling("debug", "hooks", status=1).stdout.splitlines()) == 3
    zhiling("reply", "proceed", "still 0", status=3)
    assert (
        "still 0" in model.results()[-1]
        and "EMPTY" in model.results()[-1]
        and "OLD" not in model.results()[-1]
    )
    told = zhiling("reply", "mark_as_fixed", status=1).stderr  # the script has ended, so the model fails
    assert "Old code ran" in told and "OLD CODE RAN" in model.results()[-1]
    assert "m.py\n- b = a - 1\n+ b = a + 1\n" in told
    zhiling("apply")
    assert (project / "m.py").read_bytes() == original.replace("-", "+").encode()
