"""No overlay is tried on a file system that is not known to be safe."""

import sys
from pathlib import Path

import pytest

from zhiling_tui.base import mounts
from zhiling_tui.changes.store import Changeset
from zhiling_tui.shell import exposure, sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")


@pytest.fixture
def mount(monkeypatch):
    """Adds a line to the table of mounts that Zhiling reads."""
    table = mounts.mounts()
    for module in (mounts, exposure):
        monkeypatch.setattr(module, "mounts", lambda: table)
    return lambda folder, kind: table.update({folder.resolve(): kind})


@pytest.mark.parametrize("kind", ["gpfs", "lustre", "fuse.sshfs"])
async def test_the_projects_file_system_is_named_before_anything_is_mounted(
    project, tmp_path, mount, monkeypatch, kind
):
    mount(project.parent, kind)
    monkeypatch.setattr(sandbox, "launch", lambda *_: pytest.fail("the launcher was started"))
    with pytest.raises(sandbox.NoSandbox, match=f"on a {kind} file system"):
        await sandbox.open_sandbox(Changeset(project, tmp_path / "changes"), {})


async def test_the_layers_avoid_a_state_folder_that_cannot_hold_them(engine, home, mount):
    mount(home / "state", "nfs4")
    shell = engine.agent.jobs.shell
    if (opened := await shell.sandbox(engine.agent.runtime.configuration.environment)) is None:
        pytest.skip(f"no sandbox: {shell.probed.reason}")
    assert not opened.folder.is_relative_to(home.resolve())
    await engine.shell("echo 1 > a")
    assert engine.pending == {"a": b"1\n"}


def test_a_cache_on_such_a_file_system_gets_no_overlay(project, home, mount):
    for name, kind in ((".cache", "gpfs"), (".npm", "ext4")):
        (home / name).mkdir()
        mount(home / name, kind)
    covered, _ = exposure.caches({}, project)
    assert [Path(path).name for path in covered] == [".npm"]
