"""What the state folder keeps is bounded, and an apply that it has no room to undo asks first."""

import os
import resource

import pytest

from tests.support.model import call
from tests.view.files import make
from zhiling_tui.changes.store import blobs

MB = 2**20
REAL_THRESHOLD = blobs.LARGE


def stored_bytes(engine):
    folder = engine.agent.review.changes.folder
    statuses = [path.lstat() for root in (folder, (folder / "layers").resolve()) for path in root.rglob("*")]
    return sum({(status.st_dev, status.st_ino): status.st_size for status in statuses}.values())


@pytest.mark.parametrize("ignored", ["", "*.pt\n"])
@pytest.mark.parametrize("discard_each", [True, False])
async def test_discarded_versions_of_a_large_file_are_freed(
    sandboxed, project, monkeypatch, ignored, discard_each
):
    monkeypatch.setattr(blobs, "LARGE", REAL_THRESHOLD)
    make(project, {".gitignore": ignored})
    for version in range(4):
        await sandboxed.shell(f"echo {version} > model.pt; truncate -s 70M model.pt")
        assert 70 * MB <= stored_bytes(sandboxed) < 71 * MB
        if discard_each or version == 3:
            await sandboxed.agent.review.discard(None)
            assert stored_bytes(sandboxed) < MB


async def test_a_cache_that_is_left_keeps_nothing_else_once_the_session_closes(
    sandboxed, project, monkeypatch
):
    monkeypatch.setattr(blobs, "LARGE", REAL_THRESHOLD)
    await sandboxed.shell("mkdir __pycache__; echo 1 > __pycache__/a.pyc; truncate -s 50M data")
    await sandboxed.shell("true")
    await sandboxed.agent.review.discard(["data"])
    await sandboxed.agent.jobs.shell.close()
    assert list(sandboxed.agent.review.changes.outputs) == ["__pycache__/"]
    assert stored_bytes(sandboxed) < MB


@pytest.fixture
def best(project):
    """A large file, and a quota that lets no process started from now on copy it."""
    make(project, {"best.pt": "best"})
    os.truncate(project / "best.pt", REAL_THRESHOLD + 1)
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (REAL_THRESHOLD // 2, hard))
    yield project / "best.pt"
    resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


@pytest.mark.parametrize("state", ["state apart"], indirect=True)
def test_apply_goes_on_without_undo_only_when_told_to(state, zhiling, model, best):
    model.script(call("delete_file", path="best.pt"), "ok")
    zhiling("run", "Delete it.")
    for _ in range(2):
        refusal = zhiling("apply", status=1).stderr
        assert "best.pt" in refusal and "--no-undo" in refusal and best.exists()
    zhiling("apply", "--no-undo")
    assert not best.exists()
    assert "No copy to restore: best.pt" in zhiling("undo").stderr
