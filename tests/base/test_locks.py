import errno
import fcntl

import pytest

from zhiling_tui.base.locks import exclusive_lock


def test_a_plain_flock_is_kept_out_while_the_lock_is_held(tmp_path):
    with (tmp_path / "lock").open("ab") as other:
        with exclusive_lock(tmp_path / "lock"), pytest.raises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP])
def test_work_goes_on_where_the_file_system_has_no_locks(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no locks")

    monkeypatch.setattr(fcntl, "flock", refuse)
    for _ in range(2):  # the second time, the file is there
        with exclusive_lock(tmp_path / "lock"):
            pass
