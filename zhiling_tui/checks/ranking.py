"""Which commands say most about a change. It goes by their words alone, and only decides what is shown."""

import os
import re
from enum import IntEnum

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_REDIRECTION = re.compile(r"\d*[<>]&[\d-]|&>")
_HEREDOC_BODY = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?\n\s*\1(?=\n|$)", re.DOTALL)
_SHELL_SCRIPT = re.compile(r"""\S*sh -\w*c (['"])(.*)\1""", re.DOTALL)
_SEPARATOR = re.compile(r"[;&|\n()]+")
_ASSIGNMENT = re.compile(r"\w+=.*")
_HOUSEKEEPING = re.compile(
    r"ls|ll|cat|head|tail|less|more|wc|[ef]?grep|rg|find|fd|tree|pwd|cd|echo|printf|which|type|stat|file|du|df|"
    r"sed|awk|sort|uniq|cut|tr|nl|xxd|od|tee|date|printenv|export|source|\.|set|whoami|id|uname|ps|sleep|true|"
    r"git|mkdir|rmdir|rm|cp|mv|ln|touch|chmod|nvidia-smi"
)
_TESTS = re.compile(
    r"(?<![a-z])((py|c|vi|unit|doc)?tests?|jest|mocha|tox|nox|rspec|(type|shell)?check|(es|py)?lint|clippy|vet|"
    r"ruff|flake8|mypy|pyright|tsc|make|ninja|build|mvn|gradlew?|latexmk)(?![a-z])"
)
_INSTALLS = re.compile(
    r"\b(pip[\d.]*|npm|pnpm|yarn|uv|conda|mamba|poetry) (install|add|i|ci|sync|list|show)\b"
)


class Weight(IntEnum):
    """How much a command's status says about the project."""

    NONE = 0  # it looks at files or moves them about
    SOME = 1
    TEST = 2  # a test, a linter or a build


def _bare(command: str) -> str:
    """Without the parts in which a shell's operators are plain text."""
    if script := _SHELL_SCRIPT.fullmatch(command):
        command = script[2]
    return _REDIRECTION.sub(" ", _QUOTED.sub("_", _HEREDOC_BODY.sub(r"\2", command))).strip()


def weight_of(command: str) -> Weight:
    weight = Weight.NONE
    for part in _SEPARATOR.split(_bare(command)):
        words = [word for word in part.split() if not _ASSIGNMENT.fullmatch(word)]
        if words and not _HOUSEKEEPING.fullmatch(os.path.basename(words[0])) and not _INSTALLS.search(part):
            weight = max(weight, Weight.TEST if _TESTS.search(" ".join(words[:4])) else Weight.SOME)
    return weight


def can_hide_failure(command: str) -> bool:
    """`pytest | tail` and `pytest; echo done` have the status of their last part."""
    return bool(re.search(r"[;|&\n]", _bare(command).rstrip(";").replace("&&", " ")))
