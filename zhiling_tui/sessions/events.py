"""Everything that can happen in a session. The log stores these, and clients receive them."""

import operator
import re
import time
from functools import reduce
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

LOG_VERSION = 1
MOST_PATHS = 10_000  # in one event
DAMAGE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)  # what decoding bad JSON raises
RequestKind = Literal["question", "command", "network", "read", "debug", "web", "tool"]
JobState = Literal["queued", "running", "completed", "failed", "cancelled", "unknown"]


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def union_of(base: type) -> Any:
    """The type that decodes every kind of `base` defined so far. Only leaf classes count."""
    subclasses: list[type] = base.__subclasses__()
    return reduce(operator.or_, map(union_of, subclasses)) if subclasses else base


class Call(Struct, omit_defaults=True):
    """A tool call. `id` is ours and unique in the session; providers' ids (`wire_id`) can repeat."""

    id: str
    name: str
    arguments: str  # JSON text in the tool's own terms; what could not be understood stays as it was sent
    wire_id: str = ""
    opaque: dict[str, Any] = {}  # provider data that must go back with the call
    redacted: bool = False  # `arguments` held an API key, so this copy must not be run
    remark: str = ""  # how the model's own words were read, where that may surprise it; ends the result


class Usage(Struct, omit_defaults=True):
    """The tokens and the cost of one request to a model, or the sum of several."""

    input: int = 0  # includes `cached`
    output: int = 0
    cached: int = 0
    window: int = 0  # the model's context window, where known
    cost: float | None = None  # where the provider or a price in the settings tells it


class Goal(Struct):
    """What Implement asks for: a plan, by its path in the project, and the todos to do."""

    plan: str
    todos: list[str]


class LogMark(Struct, frozen=True, array_like=True):
    """Where a debug log ended at some moment, and enough to tell if it has been written afresh since."""

    inode: int
    size: int
    modified: int
    check: int


class Round(Struct):
    """A debug round: its hypotheses, the command that reproduces the fault, and where the logs stood."""

    hypotheses: list[tuple[str, str]]  # each with its name, such as H1
    command: str
    marks: list[LogMark]


class Handle(Struct, omit_defaults=True):
    """What finds a cluster job again, and its output."""

    number: str
    cluster: str = ""  # if not the default one
    origin: str = ""  # the process session that submitted it
    name: str = ""
    outputs: list[str] = []  # paths, with the scheduler's patterns in them

    def is_same(self, other: "Handle") -> bool:
        """A controller that has lost its state gives the same numbers out again."""
        return self.number == other.number and self.origin in ("", other.origin)


class Task(Struct, array_like=True):
    """One task of a job array, or the whole of a cluster job that is no array."""

    index: int | None
    number: str
    state: JobState
    cause: str = ""  # of a failure, such as "time limit"
    status: int | None = None
    node: str = ""


class Event(Struct, tag_field="type", tag=snake_case):
    """Something that happened in a session. Defining a subclass here adds it to the log's format."""


class Session(Event):
    """The first line of every log."""

    version: int
    id: str
    project: str
    mode: str
    parent: str | None = None
    time: float = field(default_factory=time.time)


class ModeSet(Event):
    """The mode of the next message was chosen. A running turn keeps the mode of its own message."""

    mode: str


class ModelSet(Event):
    """The user chose the session's model."""

    model: str


class ModelInUse(Event):
    """The model that the worker sends messages to; empty if it has none. Not logged."""

    model: str
    host: str


class AutoApplySet(Event):
    """Applying without review was switched on or off."""

    on: bool


class Titled(Event):
    """The session got a title."""

    title: str


class Queued(Event):
    """Text sent during a turn. A `UserMessage` or `Withdrawn` with this id ends its wait."""

    id: str
    text: str
    mode: str = field(name="agentMode")
    goal: Goal | None = None
    attached: str = ""  # piped input, a command's text, or what a hook added


class Withdrawn(Event):
    """A queued message was taken back before the model saw it."""

    id: str


class UserMessage(Event):
    """A message from the user joined the conversation."""

    id: str
    text: str
    mode: str = field(name="agentMode")
    context: str = ""  # sent to the model after the text: @files, the mode's reminder
    goal: Goal | None = None
    images: list[str] = []  # keys in the session's media folder
    checkpoint: str = ""  # how the files stood; empty if the session had changed none
    time: float = field(default_factory=time.time)


class Note(Event):
    """Something that the model hears on its next request. Not shown."""

    text: str
    reminder: bool = False  # of open todos


class Notice(Event):
    """Something that the user sees in the chat. Not sent to the model."""

    text: str
    level: Literal["info", "warning", "error"] = "info"
    diff: str = ""  # lines to show below it


class TurnStarted(Event):
    """The agent began a turn."""

    time: float = field(default_factory=time.time)


class Environment(Event):
    """Where the conversation began, as the model's instructions tell it from then on."""

    system: str
    date: str
    git: str
    partitions: list[str] = []  # on a cluster


class Activity(Event):
    """What the turn is busy with, for the status line; empty when that is over. Not logged."""

    text: str


class Requested(Event):
    """A request went to the model. It held every message and note before this line."""


class Retrying(Event):
    """The request failed, and will be made again. Any text that it gave stands as a reply of its own."""

    cause: str


class Compacted(Event):
    """A summary. From here on the model gets `text` in place of all but the last `keep` messages."""

    text: str
    keep: int
    tokens: int  # an estimate of what is left


class Text(Event):
    """The next piece of the answer."""

    text: str


class Reasoning(Event):
    """The next piece of the model's reasoning."""

    text: str


class Replied(Event):
    """The end of the reply that the `Text` and `Reasoning` events before it spell out."""

    calls: list[Call] = []
    usage: Usage | None = None
    model: str = ""
    opaque: dict[str, Any] = {}  # provider data that must go back with the reply


class ToolStarted(Event):
    """A tool call began to run."""

    call: str


class ToolOutput(Event):
    """The last lines of a running command. Replaces the one before, and is not logged."""

    call: str
    text: str


class ToolFinished(Event):
    """A tool call ended, with this result."""

    call: str
    output: str  # what the model gets
    ok: bool = True
    summary: str = ""  # a few words for the folded row, such as "12 passed"
    added: int = 0  # lines, for an edit
    removed: int = 0
    markdown: str = ""  # shown below the row, such as a table of verdicts
    images: list[str] = []  # for a model that can see: keys in the session's media folder


class Picture(Event):
    """A picture for the chat. Its bytes are in the session's media folder, since the file may change."""

    path: str
    key: str


class Asked(Event):
    """A request to the user. It waits, across restarts too, for an `Answered` with its id."""

    id: str
    call: str
    kind: RequestKind
    text: str  # the question, the exact command, or the path
    options: list[str] = []  # suggested answers to a question; the only answers to any other kind
    asker: str = ""  # the title of the sub-session that asks; `call` is then the one that started it
    round: Round | None = None  # of a debug wait, whose `text` is the steps
    submits: bool = False  # the command submits a cluster job, whose script follows it in `text`


class RoundBegun(Event):
    """A cluster job was submitted in debug mode. It may log before the next round, which starts here."""

    marks: list[LogMark]


class Answered(Event):
    """The user answered the request with this id."""

    id: str
    answer: str
    note: str = ""
    pending: int = 0  # files that were not applied at that moment


class TurnEnded(Event):
    """The turn is over. Calls with no result and requests with no answer end here too."""

    outcome: Literal["done", "interrupted", "failed"]
    error: str = ""


class PendingChanged(Event):
    """The changeset is different now, and holds this many files."""

    files: int
    outputs: int = 0  # folded rows of what commands built
    hooks: int = 0  # the session's debug hooks, on disk or pending
    unapplied_hooks: int = 0


class Written(Event):
    """An apply, undo or redo wrote or removed these paths in the project."""

    action: Literal["apply", "undo", "redo"]
    paths: list[str]  # the first `MOST_PATHS`
    total: int


class Delegated(Event):
    """A tool call started a sub-session."""

    call: str
    session: str
    mode: str


class SandboxProbed(Event):
    """The worker found out whether commands can run in a sandbox."""

    on: bool
    reason: str = ""  # why there is none, or why no better backend is in use and what this one lacks
    backend: str = ""  # "overlay" or "trace"; empty with no sandbox, and in logs of release 0.1.0


class CommandAllowed(Event):
    """This exact command may run on the real files without asking in this session, or no longer may."""

    command: str
    on: bool


class NetworkAllowed(Event):
    """Commands in the sandbox may have the network without asking in this session, or no longer may."""

    on: bool


class JobStarted(Event):
    """A command that outlasts its call, the user's own, or a cluster job. `ToolOutput` carries its id."""

    id: str
    command: str
    sandboxed: bool
    by_user: bool = False
    time: float = field(default_factory=time.time)
    handle: Handle | None = None  # of a cluster job. Only the main log has these
    wakes: bool = True  # whether a cluster job's end starts a turn


class Submitting(Event):
    """A cluster job is about to be submitted. Until a `SubmissionEnded`, it may or may not have arrived."""

    id: str
    command: str
    handle: Handle
    time: float = field(default_factory=time.time)


class SubmissionEnded(Event):
    """The outcome of this submission is known, or has been given up on."""

    id: str


class JobSeen(Event):
    """The scheduler's news of a cluster job. Only the tasks that changed are listed."""

    id: str
    handle: Handle
    tasks: list[Task]
    reason: str  # why it waits
    elapsed: int  # in seconds, like the limit
    limit: int  # 0 for none
    time: float = field(default_factory=time.time)


class SchedulerSilent(Event):
    """The scheduler stopped answering, or answers again."""

    on: bool


class JobEnded(Event):
    """A job ended, with this output."""

    id: str
    output: str
    ok: bool
    summary: str = ""
    stopped: bool = False  # by the user or the agent


class CommandEnded(Event):
    """A foreground command ended. One that ran on the view is a check. Only the main log has these."""

    command: str
    status: int | None  # None if it was stopped, or never started
    sandboxed: bool = True
    by_user: bool = False
    interactive: bool = False  # the user's shell, whose status says nothing
    network: bool = False
    view: str = ""  # the name under which what it ran on is stored
    disturbed: bool = False  # the view changed while it ran
    dropped: list[str] = []  # the first of the view's files that it rewrote, if its writes were dropped
    missed_changes: bool = False  # it ran outside while changes were pending
    written: list[str] = []  # the project's files that it changed, outside
    time: float = field(default_factory=time.time)

    @property
    def ok(self) -> bool:
        return self.status == 0


class Edited(Event):
    """The agent or its commands changed these paths in the view. Only the main log has these."""

    paths: dict[str, tuple[str, str]]  # short hashes of the content before and after; empty for no file


class Receipt(Event):
    """What the turn changed and ran, in one line for the user. Not sent to the model."""

    text: str


class PlanChosen(Event):
    """The plan that this session works on, by its path in the project."""

    path: str


class TodoItem(msgspec.Struct, frozen=True):
    """One item of the model's own todo list."""

    id: str
    content: str
    status: str


class TodosSet(Event):
    """The model's todo list for work that has no plan. It lasts until the next list, or a `PlanChosen`."""

    todos: list[TodoItem]


AnyEvent = union_of(Event)


def encode(message: Struct) -> bytes:
    return msgspec.json.encode(message) + b"\n"
