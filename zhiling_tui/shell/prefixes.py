"""Commands that the user has allowed for good in a project, by their first words."""

import contextlib
import json
import os
import re
import shlex
from pathlib import Path

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder, project_state

_QUOTED = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_NOT_SIMPLE = re.compile(r"""[;&|<>$`(){}\\'"\n\r#]""")
_PLAIN_WORD = re.compile(r"[\w./~@+][\w./~@+:-]*")
# These run whatever follows, so allowing them would allow everything.
_WRAPPERS = re.compile(
    r"sudo|su|doas|env|eval|exec|command|builtin|source|\.|xargs|find|time|timeout|nice|nohup|setsid|stdbuf|"
    r"watch|ssh|srun|mpirun|mpiexec|[gm]?awk|sed|parallel|coproc|trap|flock|taskset|strace|script"
)
_INTERPRETERS = re.compile(
    r"(python|pypy|perl|ruby|node|julia|lua|php)[\d.]*|(ba|z|da|k|fi|c|tc)?sh|R|Rscript|npx|uvx"
)
_WITH_SUBCOMMANDS = re.compile(
    r"git|gh|pip[\d.]*|uv|poetry|pdm|pixi|conda|mamba|micromamba|npm|pnpm|yarn|bun|deno|cargo|go|docker|podman|"
    r"apptainer|singularity|kubectl|brew|apt|apt-get|dnf|systemctl|scontrol|hf|dvc|spack"
)


def _words(command: str) -> list[str]:
    """Empty for a compound command, a substitution or a redirection."""
    command = command.strip()
    return [] if _NOT_SIMPLE.search(_QUOTED.sub("", command)) else shlex.split(command)


def prefix_of(command: str) -> str:
    """What "always" would allow: the program, and its script or subcommand. Empty if nothing can be."""
    words = _words(command)
    program = os.path.basename(words[0]) if words else ""
    if not words or _WRAPPERS.fullmatch(program):
        return ""
    length = 2 if _INTERPRETERS.fullmatch(program) or _WITH_SUBCOMMANDS.fullmatch(program) else 1
    length += length == 2 and words[1:2] in (["-m"], ["run"], ["exec"])
    prefix = words[:length]
    plain = all(_PLAIN_WORD.fullmatch(word) or (word == "-m" and length == 3) for word in prefix)
    runs_anything = length == 3 and any(kind.fullmatch(prefix[-1]) for kind in (_INTERPRETERS, _WRAPPERS))
    return " ".join(prefix) if plain and len(prefix) == length and not runs_anything else ""


def _file(project: Path) -> Path:
    return project_state(project) / "allowed.json"


def allowed_prefixes(project: Path, *, network: bool = False) -> list[str]:
    """Those that may run outside the sandbox or, with `network`, use the network inside it."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(_file(project).read_bytes())
        return [str(prefix) for prefix in stored["network" if network else "prefixes"]]
    return []


def set_allowed(project: Path, prefix: str, allowed: bool, *, network: bool = False) -> None:
    outside, online = set(allowed_prefixes(project)), set(allowed_prefixes(project, network=True))
    changed = online if network else outside
    (changed.add if allowed else changed.discard)(prefix)
    stored = {"version": 1, "prefixes": sorted(outside), "network": sorted(online)}
    private_folder(project_state(project))
    write_atomically(_file(project), json.dumps(stored).encode(), mode=0o600)
