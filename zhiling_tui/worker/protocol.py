"""What a client can ask of a worker. Each command is one JSON line and gets one `Done`, in order."""

from typing import Literal

from msgspec import Struct

from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.sessions.events import Event, snake_case, union_of
from zhiling_tui.sessions.results import AnyResult

VERSION = 3  # raise it with any change that the other side could misread; the first release sent none
HEARTBEAT_S = 1  # a worker sends each client an empty line this often
LINE_LIMIT = 256 * 1024 * 1024
Verdict = Literal["accept", "reject", "undecided"]


class OtherVersion(UserError):
    """The client and the worker speak different versions of this protocol."""

    def __init__(self, pid: int, worker_is_older: bool) -> None:
        older = tr(
            f"This session is still run by an older version of Zhiling (process {pid}). Close its other "
            f"screens and let its work end, or stop it with `kill {pid}`; then try again. "
            "The conversation and its changes are kept.",
            f"此会话仍由旧版本的智灵运行（进程 {pid}）。请关闭它的其他界面并等任务结束，"
            f"或用 `kill {pid}` 结束它，然后重试。对话和更改都会保留。",
        )
        newer = tr(
            f"This session is run by a newer version of Zhiling (process {pid}). "
            "Quit, and open it with that version: zhiling --continue.",
            f"此会话由更新版本的智灵运行（进程 {pid}）。请退出，再用新版本打开：zhiling --continue。",
        )
        super().__init__(older if worker_is_older else newer)


class Command(Struct, tag_field="type", tag=snake_case):
    pass


class Attach(Command):
    """Send the log from this offset, and then every new event."""

    session: str  # the worker's own, or one of its sub-sessions
    offset: int
    version: int = 1


class TurnCommand(Command, kw_only=True):
    """A command that starts or continues a turn. Its permissions cover that turn, while its client stays."""

    apply: bool = False
    allow_shell: bool = False


class Send(TurnCommand):
    text: str
    mode: str = ""  # else the session's
    cancel_request: bool = False


class Implement(TurnCommand):
    plan: str  # its path, file name or name
    todos: list[str] = []  # else all that are open


class ChoosePlan(Command):
    plan: str


class Compact(Command):
    pass


class Branch(Command):
    """Answers with the new session's id."""

    message: str
    with_files: bool


class Retry(Command):
    pass


class Interrupt(Command):
    pass


class Stop(Command):
    """End the turn and the jobs. A turn that only waits for an answer stays parked."""


class Answer(TurnCommand):
    answer: str
    note: str = ""
    request: str = ""


class Reload(Command):
    """Read the settings and the modes again, and find out whether commands can be sandboxed."""


class RunOwn(Command):
    """The user's own `!command`."""

    command: str


class RemoveHooks(Command):
    everywhere: bool = False  # else only the session's own


class StopJob(Command):
    id: str


class SetMode(Command):
    mode: str


class SetModel(Command):
    model: str


class SetAutoApply(Command):
    on: bool


class Rename(Command):
    title: str


class Delete(Command):
    pass


class Apply(Command):
    paths: list[str] | None = None
    seen: dict[str, str] | None = None  # the revision of each file as the user saw it
    only_accepted: bool = False
    without_undo: bool = False  # large files may go although no copy can be kept


class Discard(Command):
    paths: list[str] | None = None


class Undo(Command):
    pass


class Redo(Command):
    pass


class Decide(Command):
    path: str
    revision: str
    units: list[int] | None
    verdict: Verdict


class DecideFiles(Command):
    seen: dict[str, str]
    verdict: Verdict


class AddComment(Command):
    path: str
    revision: str
    first: int
    last: int
    text: str
    lines: list[int] = []  # every line to quote, where that is not just `first` to `last`


class RemoveComment(Command):
    path: str
    id: str


class SendComments(Command):
    pass


class EditProposal(Command):
    path: str
    revision: str
    data: bytes


class Resolve(Command):
    path: str
    keep: Literal["mine", "proposal", "markers"]


class HandOverConflicts(Command):
    pass


AnyCommand = union_of(Command)


class Done(Event):
    """A command's outcome. It follows the events that the command caused."""

    text: str = ""  # why it failed, where `status` says that it did
    status: Literal[0, 1, 2] = 0
    version: int = 1  # the worker's, in the answer to `Attach`
    result: AnyResult | None = None

    def check(self) -> None:
        if self.status:
            raise (UsageError if self.status == 2 else UserError)(self.text)


class HandedOver(Event):
    """The worker ends so that a screen on this other host can have the session."""

    host: str
