"""A full disk or a kill at every step of writing."""

import errno
import itertools
import os

import pytest
from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.applying.journal import recover
from zhiling_tui.changes.applying.undo import undo

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
CALLS = ["open", "replace", "link", "symlink", "unlink", "mkdir", "rmdir", "chmod", "ftruncate", "fsync"]


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def staged(bench):
    changes = bench.changes
    for path in ("edited", "deleted", "moved", "linked", "mode", "to folder", "to file/x"):
        bench.save(path, f"old {path}\n".encode())
    os.link(bench.project / "linked", bench.project / "twin")
    (bench.project / "link").symlink_to("edited")
    with changes.transaction():
        changes.write("edited", b"new\n")
        changes.write("linked", b"new\n")
        changes.move("moved", "new/deep/moved")
        changes.move("link", "other link")
        changes.stage("mode", replace(changes.snapshot("mode"), mode=0o700))
        for path in ("deleted", "to folder", "to file/x"):
            changes.delete(path)
        changes.write("to folder/x", b"new\n")
        changes.stage("to file", changes.blobs.put(b"new\n", 0o644))
    return bench


def state(bench):
    return bench.tree(), bench.pending(), len(bench.open().undoable)


def inject(patch, at, fault, calls=CALLS):
    """Returns a list that holds something once the fault has struck."""
    counter, struck = itertools.count(), []

    def guarded(real):
        def call(*arguments, **options):
            if next(counter) == at:
                struck.append(True)
                fault()
            return real(*arguments, **options)

        return call

    for name in calls:
        patch.setattr(os, name, guarded(getattr(os, name)))
    return struck


def killed(action, changes, at, calls=CALLS):
    child = os.fork()
    if child == 0:
        try:
            inject(pytest.MonkeyPatch(), at, lambda: os._exit(9), calls)
            action(changes)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


def both_ends(bench):
    before = state(staged(bench))
    apply(bench.changes)
    return before, state(bench)


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_an_error_at_any_step_leaves_all_or_nothing(bench, monkeypatch):
    before, after = both_ends(bench.another("model"))
    failures = 0
    for step in itertools.count():
        trial = staged(bench.another(step))
        with monkeypatch.context() as patch:
            struck = inject(patch, step, full_disk)
            try:
                apply(trial.changes)
                failed = False
            except (UserError, OSError) as error:
                failed = "No space left" in str(error)
        if failed:
            failures += 1
            assert state(trial) == before, step
            apply(trial.changes)
        recover(trial.changes)
        assert state(trial) == after, step
        if not struck:
            break
    assert failures > 30


@pytest.mark.parametrize("action", [apply, undo])
def test_a_kill_at_any_step_is_finished_or_rolled_back(bench, action):
    model = bench.another("model")
    before, after = both_ends(model)
    if action is undo:
        undo(model.changes)
        assert model.tree() == before[0]
        before, after = after, state(model)
    heard = set()
    for step in itertools.count():
        trial = staged(bench.another(step))
        if action is undo:
            apply(trial.changes)
        if not killed(action, trial.changes, step):
            break
        news = (recover(trial.open()) or "nothing").split()[0]
        heard.add(news)
        assert state(trial) in {"Finished": [after], "Rolled": [before], "nothing": [before, after]}[news], (
            step
        )
        assert (trial.project / "linked").samefile(trial.project / "twin")
    assert heard == {"Finished", "Rolled", "nothing"}


def killed_just_before_the_end(trial):
    def apply_until_the_index(changes):
        transaction = changes.transaction
        changes.transaction = lambda: os._exit(9) if changes.journal_file.exists() else transaction()
        apply(changes)

    assert killed(apply_until_the_index, trial.changes, -1)


def test_a_kill_during_the_roll_back_is_survived(bench):
    for step in itertools.count():
        trial = staged(bench.another(step))
        before = state(trial)
        killed_just_before_the_end(trial)
        was_killed = killed(recover, trial.open(), step)
        recover(trial.open())
        assert state(trial) == before, step
        if not was_killed:
            break


def test_any_session_rolls_back_what_a_killed_one_left(bench):
    before = state(staged(bench))
    killed_just_before_the_end(bench)
    assert bench.tree() != before[0]
    assert "Rolled back" in recover(bench.open("new session"))
    assert state(bench) == before


def test_a_half_overwritten_file_is_restored(bench):
    os.link(bench.save("f", b"0123456789"), bench.project / "twin")
    bench.changes.write("f", b"abcd")
    assert killed(apply, bench.changes, 0, ["ftruncate"])
    assert bench.read("f") == b"abcd456789"
    recover(bench.open())
    assert bench.read("twin") == b"0123456789"


def test_a_roll_back_spares_what_the_user_wrote_after_the_kill(bench):
    killed_just_before_the_end(staged(bench))
    for path in ("edited", "linked"):
        bench.save(path, b"my work\n")
    assert "changed since: linked, edited" in recover(bench.open())
    assert bench.read("edited") == bench.read("linked") == b"my work\n"
    assert bench.read("deleted") == b"old deleted\n"


def test_a_file_saved_during_the_apply_is_not_overwritten(bench, monkeypatch):
    bench.propose("a", b"1", b"2")
    bench.propose("b", b"1", b"2")
    inject(monkeypatch, 0, lambda: bench.save("b", b"mine"), ["link"])
    with pytest.raises(UserError, match="b changed meanwhile"):
        apply(bench.changes)
    assert {path: data for path, (data, _) in bench.tree().items()} == {"a": b"1", "b": b"mine"}
