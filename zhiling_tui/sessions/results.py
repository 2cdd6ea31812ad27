"""What a command did, as data. The client puts it into words, in its own language."""

from typing import Literal

from msgspec import Struct

from zhiling_tui.sessions.events import snake_case, union_of


class Result(Struct, tag_field="type", tag=snake_case):
    """The answer to a command that has more to say than that it worked."""


class Commit(Struct):
    """What came of committing an apply. With neither `id` nor `failure`, git had nothing to record."""

    id: str = ""
    failure: str = ""
    ignored: list[str] = []  # applied, but left out since git ignores them
    changed_by_hooks: list[str] = []
    with_earlier: list[str] = []  # it also holds what earlier applies wrote to these, and did not commit


class Drafted(Result):
    """A commit message for the user to edit."""

    message: str


class Applied(Result):
    """What an apply did."""

    paths: list[str] = []  # written or removed; a rename has both of its names here
    taken: int = 0  # changes that left the review, counting those that were rejected
    files: int = 0  # changes that were written
    merged: list[str] = []  # with the user's own edits
    rejected: list[str] = []  # in whole or in part
    without_undo: list[str] = []
    outputs_left: list[str] = []  # build output that may now hold the only copy of something removed
    environments: list[str] = []  # rows of build output with the packages of an applied manifest
    pending: int = 0
    job_running: bool = False  # in the sandbox, so more changes may come
    commit: Commit | None = None  # if one was asked for, and something was written


class Reversed(Result):
    """What an undo or a redo did."""

    undone: bool  # else redone
    paths: list[str]
    merged: list[str]  # with later edits
    lost: list[str]  # there was no copy to restore


class Discarded(Result):
    """The pending changes that a discard dropped."""

    paths: list[str]


class Interrupted(Result):
    """What an interrupt hands back: the text that was still queued."""

    queued: str = ""


class Branched(Result):
    """The id of the session that a branch made."""

    session: str


class JobBegun(Result):
    """The id of the job that a command started."""

    id: str


class Executed(Result):
    """How the user's own command on the view ended."""

    status: int


class McpServerState(Struct):
    """How one MCP server stands."""

    name: str
    state: Literal["connected", "starting", "failed", "disabled"]
    problem: str = ""
    tools: int = 0
    prompts: dict[str, str] = {}  # each command's name, and its description
    is_remote: bool = False


class McpServers(Result):
    """The session's MCP servers."""

    servers: list[McpServerState]
    sign_in_address: str = ""  # for the user to open


AnyResult = union_of(Result)
