"""What a client can ask of a worker. Each command is one JSON line and gets one `Done`.

Commands begin in order. An `Exec`, a commit or its draft, and those on jobs may end after later ones.
"""

from typing import Literal

from msgspec import Struct

from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.sessions.events import Event, snake_case, union_of
from zhiling_tui.sessions.results import AnyResult
from zhiling_tui.settings.schema import McpServer

VERSION = 4  # raise it with any change that the other side could misread; the first release sent none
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
    """Something that a client asks of a worker. Defining a subclass here adds it to the protocol."""


class Attach(Command):
    """The first command of a connection: send the log from this offset, and then every new event."""

    session: str  # the worker's own, or one of its sub-sessions
    offset: int
    version: int = 1


class TurnCommand(Command, kw_only=True):
    """A command that starts or continues a turn. Its permissions cover that turn, while its client stays."""

    apply: bool = False
    allow_shell: bool = False
    unattended: bool = False  # requests are declined at once
    max_steps: int | None = None


class Send(TurnCommand):
    """A message from the user. It starts a turn, or is queued for the one that runs."""

    text: str
    mode: str = ""  # else the session's
    cancel_request: bool = False
    attached: str = ""  # goes to the model after the text, as it is


class Implement(TurnCommand):
    """Start a turn, in agent mode, that carries out a plan."""

    plan: str  # its path, file name or name
    todos: list[str] = []  # else all that are open


class ChoosePlan(Command):
    """Make this the plan that the session works on."""

    plan: str


class Compact(Command):
    """Summarise the conversation, to make room in the model's context."""


class Branch(Command):
    """Make a new session that starts just before this message. Its result is `Branched`."""

    message: str
    with_files: bool


class Retry(Command):
    """Try the failed turn again."""


class Interrupt(Command):
    """Stop the user's own command if one runs, or else the turn. Its result is `Interrupted`."""


class Stop(Command):
    """End the turn and this host's jobs. A turn that only waits for an answer stays parked."""


class Answer(TurnCommand):
    """The user's answer to a request that waits."""

    answer: str
    note: str = ""
    request: str = ""


class Reload(Command):
    """Read the settings and the modes again, and find out whether commands can be sandboxed."""


class ManageMcp(Command):
    """Report on the MCP servers, after reconnecting `server` if it is given. Its result is `McpServers`."""

    server: str = ""
    sign_in: bool = False  # begin that or, with the address that the browser came back to, finish it
    pasted: str = ""


class AddMcpServers(Command):
    """Use an editor's MCP servers too, for as long as this worker lives."""

    servers: dict[str, McpServer]


class RunOwn(Command):
    """Run the user's own `!command`, on the real files."""

    command: str


class Exec(Command):
    """Run the user's own command on the view, and drop its writes. Its result is `Executed`."""

    command: str
    streams: str  # the socket on which the client hands them over; see shell/handover.py
    environment: dict[str, str]
    network: bool = False
    interactive: bool = False


class Recheck(Command):
    """Run a command on what an apply would leave, and drop its writes. Its result is `JobBegun`."""

    command: str
    only_accepted: bool = False
    network: bool = False


class RemoveHooks(Command):
    """Stage the removal of debug hooks."""

    everywhere: bool = False  # else only the session's own


class StopJob(Command):
    """Stop one background job, or cancel one on the cluster."""

    id: str


class RefreshJobs(Command):
    """Ask the scheduler now how the session's cluster jobs stand."""


class SetMode(Command):
    """Choose the mode of the next message."""

    mode: str


class SetModel(Command):
    """Choose the session's model."""

    model: str


class SetAutoApply(Command):
    """Switch applying without review on or off."""

    on: bool


class AskAgain(Command):
    """Take back the leave to run this exact command without asking."""

    command: str


class AskAgainForNetwork(Command):
    """Take back the leave to use the network in this session without asking."""


class Rename(Command):
    """Give the session a title."""

    title: str


class Delete(Command):
    """Delete the session, with its pending changes."""

    cluster_jobs: Literal["refuse", "cancel", "leave"] = "refuse"  # if some have not ended


class Apply(Command):
    """Write pending changes to the project. Its result is `Applied`."""

    paths: list[str] | None = None
    seen: dict[str, str] | None = None  # the revision of each file as the user saw it
    only_accepted: bool = False
    without_undo: bool = False  # large files may go although no copy can be kept
    commit: str = ""  # the message with which to commit what is written


class DraftCommitMessage(Command):
    """Ask for a message for what an `Apply` would write. Its result is `Drafted`."""

    only_accepted: bool = False


class Discard(Command):
    """Drop pending changes. Its result is `Discarded`."""

    paths: list[str] | None = None


class Undo(Command):
    """Take back the last apply. Its result is `Reversed`."""


class Redo(Command):
    """Write again what was last undone. Its result is `Reversed`."""


class Decide(Command):
    """Accept or reject parts of one pending file; all of it if `units` is None."""

    path: str
    revision: str
    units: list[int] | None
    verdict: Verdict


class DecideFiles(Command):
    """Accept or reject whole files, each at the revision that the user saw."""

    seen: dict[str, str]
    verdict: Verdict


class AddComment(Command):
    """Attach a comment for the agent to lines of a pending file."""

    path: str
    revision: str
    first: int
    last: int
    text: str
    lines: list[int] = []  # every line to quote, where that is not just `first` to `last`


class RemoveComment(Command):
    """Remove a comment that was not yet sent."""

    path: str
    id: str


class SendComments(Command):
    """Send the review's comments to the agent as a message."""


class EditProposal(Command):
    """Replace a pending file's content with the user's edit of it."""

    path: str
    revision: str
    data: bytes


class Resolve(Command):
    """Settle a conflict between a pending file and the disk."""

    path: str
    keep: Literal["mine", "proposal", "markers"]


class HandOverConflicts(Command):
    """Put conflict markers into the files in conflict, and ask the agent to resolve them."""


AnyCommand = union_of(Command)


class Done(Event):
    """A command's outcome. It follows the events that the command caused."""

    text: str = ""  # why it failed, where `status` says that it did
    status: Literal[0, 1, 2] = 0
    version: int = 1  # the worker's, in the answer to `Attach`
    result: AnyResult | None = None
    number: int = 0  # of the command on its connection, where `Attach` is 0

    def check(self) -> None:
        if self.status:
            raise (UsageError if self.status == 2 else UserError)(self.text)


class HandedOver(Event):
    """The worker's last word when it ends so that a screen on this other host can have the session."""

    host: str
