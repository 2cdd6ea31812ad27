"""A real Slurm of one node, run by whoever runs the tests, and listening only on loopback."""

import contextlib
import getpass
import os
import shutil
import signal
import socket
import subprocess

from tests.support.driver import wait_for

_PATH = f"{os.environ['PATH']}:/usr/sbin"
_DAEMONS = ("munged", "slurmctld", "slurmd")
_CONFIGURATION = """\
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
EnforcePartLimits=ALL
MaxArraySize=1001
NodeName={host} NodeAddr=127.0.0.1 CPUs=16
PartitionName=main Nodes={host} Default=YES MaxTime=2-0
PartitionName=short Nodes={host} MaxTime=30
PartitionName=closed Nodes={host} State=INACTIVE
"""


def why_not():
    """Why no cluster can be started here; empty if one can."""
    if missing := [name for name in (*_DAEMONS, "sbatch") if not shutil.which(name, path=_PATH)]:
        return f"{missing[0]} is not installed (Debian: slurmctld slurmd slurm-client munge)"
    # The daemons listen on the address of the host's name, and on no other.
    with contextlib.suppress(OSError):
        if socket.gethostbyname(socket.gethostname()).startswith("127."):
            return ""
    return "this host's name does not resolve to loopback"


def _free_ports():
    with socket.socket() as first, socket.socket() as second:
        for each in (first, second):
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in (first, second)]


class Cluster:
    def __init__(self, folder):
        self.folder, self.configuration = folder, folder / "slurm.conf"
        self._environment = {"PATH": _PATH, "SLURM_CONF": str(self.configuration)}

    def run(self, *command):
        done = subprocess.run(command, env=self._environment, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def state(self, number):
        return self.run("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={number}")

    def jobs_in(self, folder):
        """The numbers of those that were submitted from this folder."""
        rows = self.run("squeue", "--noheader", "--states=all", "--format=%F %Z").splitlines()
        return sorted({row.split()[0] for row in rows if row.endswith(f" {folder}")})

    def start(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        for name in ("state", "spool"):
            (folder / name).mkdir(parents=True)
        values = {"host": host, "ports": _free_ports(), "user": getpass.getuser(), "folder": folder}
        self.configuration.write_text(_CONFIGURATION.format(**values))
        self.run("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = {"key": "munge.key", "pid": "munged.pid", "log": "munged.log", "seed": "munged.seed"}
        options = [f"--{kind}-file={folder}/{name}" for kind, name in files.items()]
        self.run("munged", "--force", f"--socket={folder}/munge.socket", *options)  # in a private folder
        for daemon in _DAEMONS[1:]:
            self.run(daemon, "-L", f"{folder}/{daemon}.log")
        wait_for(lambda: self.run("sinfo", "--noheader", "--format=%T") == "idle")

    def stop(self):
        try:
            self.run("scancel", f"--user={getpass.getuser()}")
            wait_for(lambda: not self.run("squeue", "--noheader"))
        finally:
            for daemon in reversed(_DAEMONS):
                with contextlib.suppress(OSError):
                    os.kill(int((self.folder / f"{daemon}.pid").read_text()), signal.SIGTERM)
