"""Following an array of 1,000 tasks on a Slurm of one node, with no screen. It takes four minutes."""

import os
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from benchmarks.figures import Figures, Skipped
from benchmarks.trial import require, trial
from tests.support.model import call
from tests.support.slurm import Cluster, why_not

SCRIPT = "#!/bin/sh\n#SBATCH --array=1-1000\n#SBATCH -o /dev/null\nsleep 10\n"
SPANS_S = {"The first two minutes": 120, "The next two": 120}


def cpu_s(pid: int) -> float:
    """With that of its children, which are the scheduler's commands."""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def measure(_: Namespace) -> Figures:
    if reason := why_not():
        raise Skipped(reason)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, trial() as session:
        cluster = Cluster(Path(folder))
        try:
            cluster.start()
            os.environ["SLURM_CONF"] = str(cluster.configuration)
            (session.project / "job.sh").write_text(SCRIPT)
            session.model.steps[:] = [call("submit_job", script="job.sh"), "Submitted."]
            session.run("run", "go", "--allow-shell", "--detach")
            worker = session.session.owner().pid
            for span, seconds in SPANS_S.items():
                before = cpu_s(worker)
                time.sleep(seconds)
                yield span, "CPU, % of a core", 100 * (cpu_s(worker) - before) / seconds
            [job] = session.session.fold(session.session.read().events).followed.values()
            require(len(job.tasks) == 1000 and job.counts["completed"], f"it was not followed: {job.counts}")
        finally:
            cluster.stop()
