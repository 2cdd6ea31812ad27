"""A session's sandbox: laying the view out for each command, and taking in what the command wrote."""

import os
import stat
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from zhiling_tui.base.files import remove_tree
from zhiling_tui.changes.applying.preview import Versions
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.layers.harvest import Harvest, Harvester
from zhiling_tui.changes.layers.pending import PendingLayer
from zhiling_tui.changes.layers.round_trip import restore_what_git_forgets
from zhiling_tui.changes.layers.survey import Layers
from zhiling_tui.changes.store import Changeset
from zhiling_tui.shell.backend import CommandBackend
from zhiling_tui.shell.closed import ClosedFiles
from zhiling_tui.shell.courier import Courier
from zhiling_tui.shell.exposure import Layout, lay_out
from zhiling_tui.shell.git_scratch import GitScratch
from zhiling_tui.shell.network import with_network
from zhiling_tui.shell.process import Launch


@dataclass(eq=False)
class SandboxRun:
    """One command in the sandbox, from before its start until its writes are taken in."""

    folder: Path
    slot: int  # commands that run at once cannot share the pending layer, or a cache's upper one
    layers: Layers
    launch: Launch
    courier: Courier
    git: GitScratch


class Sandbox:
    """The layers of one session, and the backend that runs commands on them."""

    def __init__(self, changeset: Changeset, folder: Path, backend: CommandBackend) -> None:
        self.folder, self.backend = folder, backend
        self._changeset, self._project = changeset, changeset.project
        self.reason = ""  # why no better backend is in use, and what this one lacks
        self._runs: list[SandboxRun] = []
        for left_over in (folder / "runs").glob("*"):
            backend.clean_up(left_over)
        remove_tree(folder / "runs")
        for name in ("runs", "outputs", "tmp"):
            (folder / name).mkdir(exist_ok=True)
        outputs.recount(changeset, changeset.outputs)
        self.layer = PendingLayer(changeset, folder)
        self.closed = ClosedFiles(changeset)

    @property
    def is_in_use(self) -> bool:
        return bool(self._runs)

    def enter(
        self,
        environment: dict[str, str],
        network: bool = False,
        command: str = "",
        instead: Versions | None = None,
        adjust: Callable[[Layout], Layout] | None = None,
    ) -> SandboxRun:
        """With `instead`, the command finds those in place of the proposals, and gets no later edits."""
        changeset = self._changeset
        with changeset.lock:
            slot = min(set(range(len(self._runs) + 1)) - {run.slot for run in self._runs})
            outputs.yield_to_disk(changeset)
            pending = self.layer.build(slot, instead)
            folder = Path(tempfile.mkdtemp(dir=self.folder / "runs"))
            (folder / "upper").mkdir()
            (folder / "upper").chmod(self._project.stat().st_mode | stat.S_IRWXU)
            seen = {change.path: change.proposed for change in changeset.all_changes()}
            layers = Layers(pending, folder / "upper", seen, time.time_ns())
            layout, environment = lay_out(self._project, self.folder, layers, slot, environment)
            layout = self.closed.add_to(adjust(layout) if adjust else layout)
            if network:
                layout, environment = with_network(layout, environment)
            git = GitScratch(self._project, folder, command)
            launch = self.backend.prepare(git.add_to(layout), environment)
            # Looking through the project has a cost, which is worth it for a server that the user may open.
            courier = Courier(changeset, layers, idle=instead is not None, follows_disk=network)
            run = SandboxRun(folder, slot, layers, courier.start(launch), courier, git)
            changeset.watchers.append(seen)
            self._runs.append(run)
        return run

    def leave(self, run: SandboxRun, label: str = "", keep: bool = True) -> Harvest:
        changeset, layers = self._changeset, run.layers
        run.courier.stop()
        with changeset.lock:
            run.courier.finish()
            changeset.watchers = [seen for seen in changeset.watchers if seen is not layers.seen]
            self._runs.remove(run)
            try:
                layers.upper.chmod(0o700)
                return self._take_in(run, label) if keep else Harvest()
            finally:
                self.layer.release(run.slot)
                self.backend.clean_up(run.folder)
                remove_tree(run.folder)

    def _take_in(self, run: SandboxRun, label: str) -> Harvest:
        lost, harvest = run.git.check(), Harvest()
        if run.git.was_reset:
            restore_what_git_forgets(self._project, run.layers)
        if run.layers.delivered or os.listdir(run.layers.upper):
            harvest = Harvester(self._changeset, self.layer, run.layers).harvest(label)
            self.closed.drop_writes(harvest, set(run.layers.seen))
        harvest.left_out += lost
        return harvest
