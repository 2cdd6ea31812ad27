import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.slurm import Cluster, why_not
from zhiling_tui.cluster import jobs


@pytest.fixture(scope="session")
def running_cluster():
    if reason := why_not():
        pytest.skip(f"needs Slurm: {reason}")
    folder = Path(tempfile.mkdtemp(prefix="zhiling-slurm-", dir="/tmp"))  # short, for its sockets
    cluster = Cluster(folder)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def cluster(running_cluster, monkeypatch):
    """The test's processes find this cluster, and no other. Name it before `engine`."""
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SLURM_CONF", str(running_cluster.configuration))
    monkeypatch.delenv("ZHILING_CLUSTER")
    monkeypatch.setattr(jobs, "FIRST_PAUSE_S", 0.3)
    monkeypatch.setattr(jobs, "LONGEST_PAUSE_S", 0.3)
    return running_cluster


@pytest.fixture
def script(project):
    def write(body, name="job.sh"):
        (project / name).write_text(f"#!/bin/bash\n{body}\n")
        return name

    return write


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Puts shell lines in front of one of Slurm's commands, which they may run as `real`."""
    (folder := tmp_path / "bin").mkdir()
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{folder}:{path}")

    def write(name, lines):
        real = shutil.which(name, path=path)
        (draft := folder / "draft").write_text(f'#!/bin/bash\nreal() {{ {real} "$@"; }}\n{lines}\n')
        draft.chmod(0o755)
        return draft.rename(folder / name)

    return write
