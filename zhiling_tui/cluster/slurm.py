"""All that is Slurm's: its commands, their formats, `#SBATCH` lines and the patterns in file names.

`--json` is not used, since its schema changes with each release and sites can leave it out.
"""

import asyncio
import contextlib
import os
import pwd
import re
import shlex
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from zhiling_tui.base.child import child_process
from zhiling_tui.sessions.events import Handle, JobState, Task

NAME = "slurm"
PATIENCE_S = 30.0
DEFAULT_OUTPUT = "slurm-%j.out"
RANK_VARIABLES = "SLURM_JOB_ID and SLURM_PROCID"  # together they differ for each rank and each task
NEVER_STARTS = ("DependencyNeverSatisfied", "PartitionTimeLimit", "PartitionNodeLimit", "BadConstraints")

_END = "|~|"  # of a field; a name or a path may well hold a bare bar
_FIELDS = "ArrayJobID,JobID,ArrayTaskID,State,exit_code,NodeList,Reason,TimeUsed,TimeLimit,AllocSID"
_FIELDS += ",SubmitTime,Comment,WorkDir,STDOUT,STDERR,Name"
_QUEUED = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD")
_STATES: dict[str, JobState] = {"COMPLETED": "completed", "CANCELLED": "cancelled"}
_STATES |= dict.fromkeys((*_QUEUED, "SPECIAL_EXIT"), "queued")
_CAUSES = {
    "FAILED": "",
    "TIMEOUT": "time limit",
    "OUT_OF_MEMORY": "out of memory",
    "NODE_FAIL": "node failure",
    "BOOT_FAIL": "node failure",
    "PREEMPTED": "preempted",
    "DEADLINE": "deadline",
}
_SHORT = {"p": "partition", "N": "nodes", "G": "gpus", "t": "time", "a": "array", "J": "job-name"}
_SHORT |= {"o": "output", "e": "error", "D": "chdir", "W": "wait"}
_NO_VALUE = re.compile(
    r"-[HhkOQsVvW]|--(contiguous|exclusive|get-user-env|hold|ignore-pbs|nice|no-kill|no-requeue|overcommit|"
    r"oversubscribe|parsable|propagate|quiet|reboot|requeue|spread-job|test-only|use-min-nodes|verbose|wait)"
)
_VARIABLES = {"partition": "PARTITION", "time": "TIMELIMIT", "array": "ARRAY_INX", "gpus": "GPUS"}
_VARIABLES |= {"gres": "GRES", "gpus-per-node": "GPUS_PER_NODE", "wait": "WAIT"}
_ONE_COMMAND = re.compile(
    r"\s*(cd [^;&|<>`$\n]+&&\s*)?(\w+=[\w./,:-]*\s+)*(sbatch|squeue|sinfo|sacct)( [^;&|<>`(\n]*)?\s*"
)
_SUBMITTED = re.compile(r"^Submitted batch job (\d+)", re.MULTILINE)


class NoAnswer(Exception):
    """A command of the scheduler's failed or took too long. The text is its own, if it gave any."""


@dataclass(slots=True)
class Row:
    """One job, or one task of an array, as the controller has it now."""

    handle: Handle
    task: Task
    reason: str
    elapsed: int
    limit: int
    submitted: int
    comment: str


def is_available() -> bool:
    return os.environ.get("ZHILING_CLUSTER") != "off" and shutil.which("sbatch") is not None


def is_in_job() -> bool:
    return "SLURM_JOB_ID" in os.environ


# Asking


async def _run(environment: dict[str, str], cluster: str, *command: str) -> str:
    # The user's defaults, such as SQUEUE_PARTITION, would hide jobs.
    own = {k: v for k, v in environment.items() if not re.match("S(QUEUE|ACCT|CANCEL|INFO)_", k)}
    own["SLURM_TIME_FORMAT"] = "%s"
    words = [*command, f"--clusters={cluster}"] if cluster else command
    try:
        async with child_process(*words, env=own, stderr=asyncio.subprocess.PIPE) as child:
            output, errors = await asyncio.wait_for(child.communicate(b""), PATIENCE_S)
    except TimeoutError:
        raise NoAnswer(f"{command[0]}: no answer in {PATIENCE_S:g} s") from None
    except OSError as error:
        raise NoAnswer(f"{command[0]}: {error.strerror}") from None
    if child.returncode:
        raise NoAnswer(errors.decode(errors="replace").strip() or f"{command[0]}: exit {child.returncode}")
    return output.decode(errors="replace")


async def partitions(environment: dict[str, str]) -> list[str]:
    """Those that are up, each with its time limit and its GPUs. The default comes first."""
    found: dict[str, list[str]] = {}
    for line in (await _run(environment, "", "sinfo", "--noheader", "--format=%P|%a|%l|%G")).splitlines():
        if len(fields := line.split("|")) == 4 and fields[1] == "up":
            found.setdefault(fields[0], [f"max {fields[2]}"]).extend(re.findall(r"gpu[^,(]*", fields[3]))
    return [
        f"{name.rstrip('*')} ({', '.join(['default'] * name.endswith('*') + [*dict.fromkeys(found[name])])})"
        for name in sorted(found, key=lambda name: not name.endswith("*"))
    ]


async def queue(environment: dict[str, str], cluster: str = "") -> list[Row]:
    """All the user's jobs that the controller remembers. Asking by user costs it less than a list of ids."""
    layout = ",".join(f"{name}:0{_END}" for name in _FIELDS.split(","))
    options = ["--noheader", "--all", "--array", "--states=all", f"--user={os.getuid()}"]
    output = await _run(environment, cluster, "squeue", *options, f"--Format={layout}")
    return await asyncio.to_thread(read_queue, output, cluster)


def read_queue(output: str, cluster: str = "") -> list[Row]:
    rows = []
    for line in output.split(f"{_END}\n")[:-1]:
        try:
            rows.append(_row(line.split(_END), cluster))
        except ValueError:
            raise NoAnswer(f"squeue: unexpected output: {line[:200]}") from None
    if output.strip() and not rows and not cluster:  # or every job would pass for forgotten
        raise NoAnswer(f"squeue: unexpected output: {output[:200]}")
    return rows


def _row(fields: list[str], cluster: str) -> Row:
    job, number, index, state, status, nodes, reason, used, limit, origin, submitted, comment = fields[:12]
    folder, output, errors, *name = fields[12:]
    job = job.rpartition("\n")[2]  # a line that names the cluster may come first
    position = int(index) if index.isdecimal() else None
    patterns = [path for path in (output, errors) if path not in ("", "(null)", "N/A")] or [DEFAULT_OUTPUT]
    if position is not None:  # for an array's default, squeue gives a name that is never used
        unused = (f"{folder}/slurm-{number}.out", DEFAULT_OUTPUT) if output == patterns[0] else patterns
        patterns = ["slurm-%A_%a.out" if path in unused else path for path in patterns]
    outputs = list(dict.fromkeys(os.path.join(folder, path) for path in patterns))
    code = f"{int(status) >> 8 & 255}:{int(status) & 127}" if status.isdecimal() else status
    return Row(
        Handle(job, cluster, origin, _END.join(name), outputs),
        _task(position, number, state, code, nodes),
        "" if reason == "None" else reason,
        seconds(used),
        seconds(limit),
        int(submitted) if submitted.isdecimal() else 0,
        comment,
    )


def _task(index: int | None, number: str, name: str, code: str, nodes: str) -> Task:
    """A state that is not known to be final, such as COMPLETING, counts as running."""
    state: JobState = "failed" if name in _CAUSES else _STATES.get(name, "running")
    task = Task(index, number, state, _CAUSES.get(name, ""), node=_first_node(nodes))
    if state in ("completed", "failed") and (match := re.fullmatch(r"(\d+):(\d+)", code)):
        status, signal = map(int, match.groups())
        if signal:
            task.cause = task.cause or f"signal {signal}"
        elif status or state == "completed":  # the 0 of a job that was killed says nothing
            task.status = status
    return task


def _first_node(nodes: str) -> str:
    return re.sub(r"\[(\d+)[^]]*\]", r"\1", nodes).partition(",")[0] if " " not in nodes else ""


def seconds(text: str) -> int:
    """Of `[days-][hours:]minutes:seconds`; 0 for UNLIMITED and the like."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text)
    parts = match.groups("0") if match else ()
    return sum(int(part) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=False))


async def history(
    environment: dict[str, str], cluster: str, numbers: list[str], since: float
) -> dict[tuple[str, int | None], tuple[Task, int]]:
    """Tasks and their run times, by job and index, from accounting. Empty on a cluster that has none."""
    start = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(since - 3600))
    options = ["--noheader", "--parsable2", "--allocations", f"--starttime={start}", f"--user={os.getuid()}"]
    options += [f"--jobs={','.join(numbers)}", "--format=JobID,JobIDRaw,State,ExitCode,NodeList,Elapsed"]
    try:
        return read_history(await _run(environment, cluster, "sacct", *options))
    except NoAnswer as error:
        if "storage is disabled" in str(error) or not shutil.which("sacct"):
            return {}
        raise


def read_history(output: str) -> dict[tuple[str, int | None], tuple[Task, int]]:
    found = {}
    for line in output.splitlines():
        if match := re.fullmatch(r"(\d+)(?:\+0|_\[?([^]|]+)\]?)?\|(\d+)\|(\w+).*?\|(.*)\|(.*)\|(.*)", line):
            job, indexes, number, state, code, nodes, used = match.groups()
            for index in [index for part in _ranges(indexes) for index in part] if indexes else [None]:
                found[job, index] = _task(index, number, state, code, nodes), seconds(used)
    return found


def _ranges(indexes: str) -> list[range]:
    """Of an array's `1-9:2,20%4`."""
    parts = re.findall(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?", indexes.partition("%")[0])
    return [range(int(first), int(last or first) + 1, int(step or 1)) for first, last, step in parts]


async def cancel(environment: dict[str, str], handle: Handle) -> None:
    await _run(environment, handle.cluster, "scancel", handle.number)


def output_files(handle: Handle, task: Task) -> list[Path]:
    """Standard output, and standard error if that is apart."""
    values = {"%": "%", "A": handle.number, "j": task.number, "J": task.number, "x": handle.name}
    values |= {"a": str(2**32 - 2 if task.index is None else task.index), "b": str((task.index or 0) % 10)}
    values |= {"N": task.node, "n": "0", "t": "0", "s": "batch"}
    with contextlib.suppress(KeyError):
        values["u"] = pwd.getpwuid(os.getuid()).pw_name

    def expand(match: re.Match[str]) -> str:
        return values.get(match[2], match[0]).zfill(min(int(match[1] or 0), 10) * (match[2] in "AabJjnt"))

    return [
        Path(pattern.replace("\\", "") if "\\" in pattern else re.sub(r"%(\d{0,3})(.)", expand, pattern))
        for pattern in handle.outputs
    ]


# Submitting


class Submission:
    """A script with its arguments, read as `sbatch` would. Options come first, then the script's own."""

    def __init__(self, script: str, text: str, words: list[str], environment: dict[str, str]) -> None:
        given, count = _read_options(words)
        self.script, self._options, self._own = script, words[:count], words[count:]
        self._own = self._own[1:] if self._own[:1] == ["--"] else self._own
        inherited = {k: value for k, v in _VARIABLES.items() if (value := environment.get(f"SBATCH_{v}"))}
        self._asked = _read_options(_directives(text))[0] | inherited | given

    @property
    def blocks(self) -> bool:
        return "wait" in self._asked

    @property
    def command(self) -> str:
        return shlex.join(["sbatch", *self._options, self.script, *self._own])

    def command_to_run(self, tag: str, script: str) -> str:
        """The tag finds the job if its id is lost. A site may read the user's own comment, so that stays."""
        comment = [] if "comment" in self._asked else [f"--comment={tag}"]
        script = f"./{script}" if script.startswith("-") else script
        return shlex.join(["sbatch", "--parsable", *comment, *self._options, script, *self._own])

    def resources(self) -> dict[str, str]:
        """What it asks for; empty for what it leaves to the cluster."""
        asked = self._asked
        gpus = [f"{asked[key]}/{key[9:]}" for key in asked if key.startswith("gpus-per-")]
        gpus += [f"{each or 1}/node" for each in re.findall(r"\bgpu:?([^,]*)", asked.get("gres", ""))]
        limit = asked.get("time", "")
        return {
            "partition": asked.get("partition", ""),
            "nodes": asked.get("nodes", ""),
            "gpus": asked.get("gpus") or ", ".join(gpus),
            "time": f"{limit} min" if limit.isdecimal() else limit,
            "tasks": str(sum(map(len, _ranges(asked.get("array", "")))) or ""),
        }

    def handle(self, project: Path) -> Handle:
        """What can be told before the controller has been asked, which it may never answer."""
        default = "slurm-%A_%a.out" if "array" in self._asked else DEFAULT_OUTPUT
        files = filter(None, (self._asked.get("output", default), self._asked.get("error")))
        name = self._asked.get("job-name") or os.path.basename(self.script)
        return Handle("", name=name, outputs=[str(project / self._asked.get("chdir", "") / f) for f in files])


def _directives(text: str) -> list[str]:
    words: list[str] = []
    for line in text.splitlines():
        if line.startswith("#SBATCH"):
            with contextlib.suppress(ValueError):  # sbatch will say what is wrong with it
                words += [word for word in shlex.split(line[7:], comments=True) if word != "hetjob"]
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    return words


def _read_options(words: list[str]) -> tuple[dict[str, str], int]:
    """The leading options by their long names, and how many words they are."""
    options, at = {}, 0
    while at < len(words) and (match := re.fullmatch(r"--(\w[\w-]*)(?:=(.*))?|-(\w)(.+)?", words[at], re.S)):
        value, takes_one = match[2] or match[4], not ("=" in words[at] or _NO_VALUE.fullmatch(words[at]))
        at += 1
        if value is None and takes_one and at < len(words):
            value, at = words[at], at + 1
        options[match[1] or _SHORT.get(match[3], match[3])] = value or ""
    return options, at


def submitted_as(output: str) -> tuple[str, str] | None:
    """The job's number and cluster, from what `command_to_run` printed."""
    found = re.findall(r"^(\d+)(?:;(\S+))?\n", output, re.MULTILINE)
    return found[-1] if found else None


def may_have_arrived(output: str) -> bool:
    """Whether a submission that failed so may have been taken all the same."""
    return bool(re.search("Socket timed out|Zero Bytes were|Connection reset", output))


def only_calls_scheduler(command: str) -> bool:
    """Such a command cannot work in the sandbox, and writes nothing that review would miss."""
    return bool(_ONE_COMMAND.fullmatch(command)) and is_available()


def may_have_submitted(command: str, output: str) -> bool:
    return "sbatch" in command or bool(announced(output))


def announced(output: str) -> list[str]:
    return _SUBMITTED.findall(output)


def waited(command: str) -> bool:
    return bool(re.search(r"\s(--wait|-W)(\s|$)", command))
