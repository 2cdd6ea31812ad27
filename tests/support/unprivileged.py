"""Stepping down from root, which passes every check of permissions and so hides faults.

`python -m tests.support.unprivileged ARGUMENTS...` runs pytest as an ordinary user. For anyone but root it
does nothing, since their usual run is such a run.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from zhiling_tui.base.files import remove_tree
from zhiling_tui.shell.launcher.libc import NEW_USER, call

_NOBODY = 65534


def step_down():
    """Become an ordinary user who owns root's files, so that Python and the project stay within reach."""
    if os.geteuid() != 0:
        return
    call("unshare", NEW_USER)
    for name, text in (("setgroups", "deny"), ("uid_map", "1000 0 1"), ("gid_map", "1000 0 1")):
        Path("/proc/self", name).write_text(text)


def _become_nobody():
    os.setgroups([])
    os.setgid(_NOBODY)
    os.setuid(_NOBODY)


def _can_run_tests(become):
    """Not if Python or the checkout lies in a closed folder, such as /root."""
    probe = [sys.executable, "-P", "-c", f"import pytest, zhiling_tui; open({__file__!r})"]
    try:
        return subprocess.run(probe, preexec_fn=become, capture_output=True).returncode == 0
    except (OSError, subprocess.SubprocessError):
        return False


def main():
    if os.geteuid() != 0:
        return 0
    if not (become := next(filter(_can_run_tests, (_become_nobody, step_down)), None)):
        print("No ordinary user can run the tests: this checkout or Python is closed to `nobody`, ", end="")
        print("and there are no user namespaces.")
        return int(os.environ.get("CI", "").lower() == "true")
    folder = Path(tempfile.mkdtemp(prefix="zhiling-tests-", dir="/tmp"))
    try:
        if become is _become_nobody:
            os.chown(folder, _NOBODY, _NOBODY)
        options = ["-p", "no:cacheprovider", f"--basetemp={folder}/tests"]
        return subprocess.call(
            [sys.executable, "-m", "pytest", *options, *sys.argv[1:]],
            preexec_fn=become,
            env=os.environ | {"HOME": str(folder), "TMPDIR": "/tmp"},
        )
    finally:
        remove_tree(folder)


if __name__ == "__main__":
    sys.exit(main())
