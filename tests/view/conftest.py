import os
import tempfile
from pathlib import Path

import pytest

from tests.view.trees import LARGE
from zhiling_tui.base.files import remove_tree
from zhiling_tui.changes.store import blobs


def pytest_collection_modifyitems(items):
    """The walk takes every pair of backend and state folder. Other tests here trace with the state apart,
    which is the harder case: the shell's tests have it beside."""

    def is_left_out(item):
        params = item.callspec.params if hasattr(item, "callspec") else {}
        is_pair = (params.get("backend"), params.get("state")) == ("trace", "state beside")
        return is_pair and item.path.name != "test_walk.py"

    items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture(params=["state beside", "state apart"], autouse=True)
def state(request, home, tmp_path, monkeypatch):
    """Every test runs with the state folder on the project's file system, and on another."""
    if request.param == "state beside":
        yield home / "state"
        return
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("there is no second file system")
    folder = Path(tempfile.mkdtemp(prefix="zhiling-test-", dir="/dev/shm"))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    yield folder
    remove_tree(folder)


@pytest.fixture(autouse=True)
def low_threshold(monkeypatch):
    monkeypatch.setattr(blobs, "LARGE", LARGE)


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)
