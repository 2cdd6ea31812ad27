"""Telling the model when the sandbox made a command fail, and what to do then."""

import contextlib
import re
from pathlib import Path

from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store import Changeset
from zhiling_tui.shell.temporary import TemporaryFolders

FOREIGN_FILE = re.compile("Value too large for (defined )?data type|EOVERFLOW|对已?定义的数据类型.*过大")
_READ_ONLY = re.compile(
    "Read-only file system|readonly file|只读文件系统|EROFS|NotWritableError|NoWritable", re.I
)
_NOT_ALLOWED = re.compile(
    "no new privileges|Unable to contact slurm|Munge encode failed|Cannot connect to the Docker|"
    "cross-device link",
    re.I,
)
_OFFLINE = re.compile(
    "Network is unreachable|网络不可达|ENETUNREACH|EAI_AGAIN|(Could ?n[o']t|Unable to|Failed to) resolve|"
    "name resolution|域名解析|Name or service not known|ProxyError",
    re.I,
)
_NOT_CONNECTED = re.compile(
    "Connection refused|ECONNREFUSED|(Could ?n[o']t|Failed to) connect|拒绝连接", re.I
)
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1\]?)(?::|', port=| port )(\d{1,5})\b")
_INSTALLS = re.compile(r"\b(pip[\d.]*|uv|poetry|pdm|conda|mamba|micromamba|npm)\b.* (install|add|sync|i)\b")
_HIDES_STATUS = re.compile(r"[;|&\n]")
_MISSING = re.compile("No such file|没有那个文件|ENOENT|does not exist|not found", re.I)
_WORD = re.compile(r"[^\s\0'\"`‘’“”:,()]+")
_MOST_PATHS = 50
_CURL_CANNOT_RESOLVE, _TCP_LISTENING = 6, "0A"

WALL = (
    "The sandbox may be the cause: it has no credentials, and only the project and /tmp can be written. "
    "If so, call again with outside=true, which asks the user."
)
_OUTSIDE = "If it is needed, call again with outside=true, which asks the user."
_NETWORK = "If it is needed, call again with network=true, which asks the user."
_NO_NETWORK = f"The sandbox refused it the network. {_NETWORK}"
_HOST_SERVICE = "The sandbox refused a connection to a service of the host ({})."
_FOREIGN = "A large file of another owner or group cannot be written in the sandbox. Use outside=true."
_ENVIRONMENT = (
    "The environment that it installs into is outside the project, so it is read-only here. Either make one "
    "in the project (for Python, `python -m venv --system-site-packages .venv`) and install there with "
    "network=true, or call again with outside=true, where the user can apply your manifest first."
)
# By the tracer's reason.
_CANNOT_RUN = {
    "debugger": "Debuggers and tracers (gdb, strace, py-spy) cannot run in this sandbox.",
    "setuid": "The setuid program {} gets no privileges in the sandbox.",
    "32-bit": "32-bit programs cannot run in this sandbox.",
}


def hints_for(
    command: str, status: int | None, text: str, refusals: dict[str, str] | None, network: bool
) -> list[str]:
    """`refusals` is what the backend forbade. If it cannot tell, the text is the only clue."""

    def complains(error: re.Pattern[str]) -> bool:
        """A success may only have quoted the error, unless a later command hid the failure."""
        may_have_failed = status or (_HIDES_STATUS.search(command) and not _names_an_error(command))
        return bool(may_have_failed and error.search(text))

    if refusals is None:
        refusals = {"write": ""}
        if not network and (complains(_OFFLINE) or (status == _CURL_CANNOT_RESOLVE and "curl" in command)):
            refusals["network"] = ""
        if not network and (status or complains(_NOT_CONNECTED)) and (port := _host_port(command, text)):
            refusals["host_service"] = f"port {port}"
    hints = [
        f"{_CANNOT_RUN[reason].format(one_line(subject, 200))} {_OUTSIDE}"
        for reason, subject in refusals.items()
        if reason in _CANNOT_RUN
    ]
    # Programs often get along without what is forbidden, so that is told only on failure.
    if status or complains(_OFFLINE) or complains(_NOT_CONNECTED):
        if "network" in refusals:
            hints.append(_NO_NETWORK)
        if service := one_line(refusals.get("host_service", ""), 200):
            hints.append(
                f"{_HOST_SERVICE.format(service)} {_NETWORK if service.startswith('port ') else _OUTSIDE}"
            )
        if process := refusals.get("signal"):
            hints.append(f"The sandbox hides process {process}, which this command did not start. {_OUTSIDE}")
    if FOREIGN_FILE.search(text):
        hints.append(_FOREIGN)
    elif "write" in refusals and complains(_READ_ONLY):
        hints.append(_ENVIRONMENT if _INSTALLS.search(command) else WALL)
    elif complains(_NOT_ALLOWED) and not hints:
        hints.append(WALL)
    return hints


def hints_for_tmp(changes: Changeset, text: str) -> list[str]:
    """Or the model would tell the user that their file in /tmp is not there. It touches the disk."""
    words = (word for line in text.splitlines() if _MISSING.search(line) for word in _WORD.findall(line))
    if not (paths := [word for word in words if word.startswith(("/tmp/", "/var/tmp/", "../"))]):
        return []
    folders = TemporaryFolders(changes)
    for path in paths[:_MOST_PATHS]:
        if folders.hides(str(changes.project / path)):
            where = f"{one_line(path, 200)} is in the machine's /tmp, and the sandbox has a /tmp of its own."
            return [f"{where} {_OUTSIDE}"]
    return []


def _names_an_error(command: str) -> bool:
    return any(error.search(command) for error in (_READ_ONLY, _NOT_ALLOWED, _OFFLINE, _NOT_CONNECTED))


def _host_port(command: str, text: str) -> int | None:
    """A local port that it tried, and on which something listens outside the sandbox."""
    tried = {int(port) for port in _LOCAL_PORT.findall(command)}
    tried.update(int(port) for port in (_LOCAL_PORT.findall(text) if _NOT_CONNECTED.search(text) else ()))
    for table in ("tcp", "tcp6") if tried else ():
        with contextlib.suppress(OSError):
            for row in map(str.split, Path("/proc/net", table).read_text().splitlines()[1:]):
                if row[3] == _TCP_LISTENING and (port := int(row[1].rpartition(":")[2], 16)) in tried:
                    return port
    return None
