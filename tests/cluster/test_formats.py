"""What a cluster of one node cannot show: other states, accounting's lines and the patterns in file names."""

from pathlib import Path

import pytest

from zhiling_tui.cluster import slurm
from zhiling_tui.sessions.events import Handle, Task


def test_accounting_lines():
    found = slurm.read_history(
        "7_1|8|NODE_FAIL|1:0|gpu[03-04]|1-00:00:05\n"
        "7_[2-6:2%1]|7|CANCELLED by 1000|0:0|None assigned|00:00:00\n"
        "9|9|FAILED|0:9|n1|00:00:01\n"
    )
    assert found["7", 1] == (Task(1, "8", "failed", "node failure", 1, "gpu03"), 86405)
    assert [found["7", index][0].state for index in (2, 4, 6)] == ["cancelled"] * 3
    assert found["9", None][0].cause == "signal 9"


def test_output_that_is_not_understood_never_means_that_the_jobs_are_gone():
    with pytest.raises(slurm.NoAnswer):
        slurm.read_queue("JOBID PARTITION\n12 main\n")


@pytest.mark.parametrize(
    ("pattern", "name"),
    [("%x-%j", "run-15"), ("%A_%3a", "12_004"), ("100%%-%N", "100%-n1"), ("\\%j", "%j"), ("%q", "%q")],
)
def test_patterns_in_file_names(pattern, name):
    handle, task = Handle("12", name="run", outputs=[pattern]), Task(4, "15", "running", node="n1")
    assert slurm.output_files(handle, task) == [Path(name)]


def test_what_a_script_asks_for():
    text = "#!/bin/sh\n#SBATCH --gres=gpu:a100:2 -N2 # two\n#SBATCH -p a --array=0-99%4\nls\n#SBATCH -t 1\n"
    asked = slurm.Submission("a.sh", text, ["--exclusive", "-p", "b", "input"], {}).resources()
    assert asked == {"partition": "b", "nodes": "2", "gpus": "a100:2/node", "time": "", "tasks": "100"}
