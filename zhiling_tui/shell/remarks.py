"""What the model and the user are told about a command, beyond its output."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.changes.applying.outside import Difference
from zhiling_tui.changes.layers.harvest import Harvest
from zhiling_tui.changes.wording import listed, named
from zhiling_tui.shell.closed import MOST_FOLDERS, ClosedFiles

_GIT_REVERTS = re.compile(r"\bgit (checkout(?! -b)|restore|reset --hard|clean)\b")


@dataclass
class Remarks:
    """The sentences that gather while one command runs."""

    for_model: list[str] = field(default_factory=list)
    for_user: list[str] = field(default_factory=list)

    def add_harvest(self, harvest: Harvest, pending: set[str]) -> None:
        told = (
            ([path for path in harvest.changed if path in pending], "Now pending the user's review: {}."),
            ([path for path in harvest.changed if path not in pending], "No longer pending: {}."),
            (harvest.clashed, "Also changed while it ran, so check for conflict markers: {}."),
            (
                [row for row in harvest.built if "cache" not in row],
                "Ignored output, kept for later commands: {}.",
            ),
            (harvest.raced, "Also changed on disk while it ran, so held for the user to check: {}."),
            (harvest.unreadable, "Left as they are, since they cannot be read and so not restored: {}."),
            (harvest.denied, "Not kept, since the user's rules deny editing them: {}."),
            (harvest.left_out, "Not kept, since what is written in .git lasts for one command: {}."),
        )
        self.for_model += [sentence.format(named(paths, 20)) for paths, sentence in told if paths]
        if names := listed(harvest.unreadable):
            self.for_user.append(
                tr(f"Left as it is, since it cannot be read: {names}.", f"{names} 无法读取，因此保持原样。")
            )
        if names := listed(harvest.raced):
            self.for_user.append(
                tr(
                    f"{names} also changed on disk while the command ran. Check it in review.",
                    f"命令运行期间，磁盘上的 {names} 也有变化，请在审阅中检查。",
                )
            )
        if harvest.clashed:
            names = listed(harvest.clashed)
            self.for_user.append(
                tr(
                    f"A command and an edit both changed {names}. Check it in review.",
                    f"命令与编辑同时改动了 {names}，请在审阅中检查。",
                )
            )

    def add_closed(self, closed: ClosedFiles, project: Path) -> None:
        """A covered file gives no error, so the model could take it for empty."""
        if names := [
            path.removeprefix(f"{project}/") for path in closed.hidden if path.startswith(f"{project}/")
        ]:
            self.for_model.append(f"The user's rules close these, so they look empty: {named(names, 5)}.")
        if closed.is_incomplete:
            self.for_user.append(
                tr(
                    f"Deny rules were applied to commands in the first {MOST_FOLDERS:,} folders only. "
                    "Name deeper files by their path, as in Read(./data/keys/**).",
                    f"对命令而言，deny 规则只覆盖了前 {MOST_FOLDERS:,} 个文件夹。"
                    "更深处的文件请写明路径，如 Read(./data/keys/**)。",
                )
            )

    def add_git_revert(self, command: str, harvest: Harvest, pending: set[str]) -> None:
        """Git cannot tell the pending changes from the user's uncommitted work, and takes back both."""
        if _GIT_REVERTS.search(command) and (paths := [path for path in harvest.changed if path in pending]):
            self.for_model.append(
                f"Git may have reverted the user's own uncommitted work in {named(paths, 20)}. "
                "Unless they asked for that, tell them to reject it in review."
            )
            names = listed(paths)
            self.for_user.append(
                tr(
                    f"Git may have reverted your uncommitted work in {names}. Check it in review.",
                    f"git 可能还原了你在 {names} 中未提交的内容，请在审阅中检查。",
                )
            )

    def add_unseen(self, pending: int, output_rows: list[str]) -> None:
        """What a command outside the sandbox runs without."""
        if pending:
            self.for_model.append("It ran on the files on disk, WITHOUT your pending changes.")
            files = count_files(pending)
            self.for_user.append(
                tr(
                    f"That ran without the pending changes ({files}).",
                    f"该命令运行时不含待审阅的更改（{files}）。",
                )
            )
        if built := [row for row in output_rows if "cache" not in row]:
            self.for_model.append(f"It did not see what was built in the sandbox: {named(built, 20)}.")

    def add_changed_outside(self, found: Difference) -> None:
        if found.changed:
            self.for_model.append(f"It changed on disk: {named(found.changed, 20)}.")
            names = listed(found.changed, 6)
            if found.moved_head:
                told = tr(
                    f"It changed {names}; git takes that back.", f"它改动了 {names}，如需还原请用 git。"
                )
            elif found.changed == found.unsaved:
                told = tr(f"It changed {names}.", f"它改动了 {names}。")
            else:
                told = tr(
                    f"It changed {names}; /undo takes that back.", f"它改动了 {names}，可用 /undo 撤销。"
                )
            self.for_user.append(told)
        if found.unsaved:
            names = listed(found.unsaved)
            self.for_user.append(
                tr(
                    f"Cannot be undone, as no copy was kept: {names}.",
                    f"以下文件没有备份，无法撤销：{names}。",
                )
            )
        if found.unwatched:
            names = listed([folder or os.curdir for folder in found.unwatched])
            self.for_user.append(
                tr(f"Too large to watch for changes: {names}.", f"以下文件夹过大，未检查改动：{names}。")
            )
