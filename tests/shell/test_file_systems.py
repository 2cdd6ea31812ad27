"""No overlay is tried on a file system that is not known to be safe."""

import sys
from pathlib import Path

import pytest

from tests.support.sandbox import require_sandbox
from zhiling_tui.base import mounts
from zhiling_tui.shell import overlay
from zhiling_tui.shell.backend import NoSandbox
from zhiling_tui.shell.exposure import Layout

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")


@pytest.fixture
def mount(monkeypatch):
    """Adds a line to the table of mounts that Zhiling reads."""
    table = mounts.mounts()
    for module in (mounts, overlay):
        monkeypatch.setattr(module, "mounts", lambda: table)
    return lambda folder, kind: table.update({folder.resolve(): kind})


@pytest.mark.parametrize("kind", ["gpfs", "lustre", "fuse.sshfs"])
async def test_the_projects_file_system_is_named_before_anything_is_mounted(
    project, mount, monkeypatch, kind
):
    mount(project.parent, kind)
    monkeypatch.setattr(overlay, "start_launcher", lambda *_: pytest.fail("the launcher was started"))
    with pytest.raises(NoSandbox, match=f"on a {kind} file system"):
        await overlay.OverlayBackend().open(project, {})


async def test_the_layers_avoid_a_state_folder_that_cannot_hold_them(engine, home, mount):
    mount(home / "state", "nfs4")
    opened = await require_sandbox(engine)
    assert not opened.folder.is_relative_to(home.resolve())
    await engine.shell("echo 1 > a")
    assert engine.pending == {"a": b"1\n"}


def test_a_cache_on_such_a_file_system_gets_no_overlay(project, home, mount):
    for name, kind in ((".cache", "gpfs"), (".npm", "ext4")):
        (home / name).mkdir()
        mount(home / name, kind)
    caches = [(str(home / name), "upper") for name in (".cache", ".npm")]
    layout = Layout(str(project), [], "", "", caches, [], [], [], [], [], [])
    covered = [path for path, _ in overlay.OverlayBackend().prepare(layout, {}).view["caches"]]
    assert [Path(path).name for path in covered] == [".npm"]
