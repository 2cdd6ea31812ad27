"""The first syntax error in a text, for each language that is checked."""

import json
import re
import subprocess
import tomllib
import warnings
from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

import yaml

from zhiling_tui.base.child import bare_environment
from zhiling_tui.changes.syntax.newer_python import in_older_syntax
from zhiling_tui.settings.document import QUICK_LOADER

_DEEPEST_YAML = 200
_PATIENCE_S = 5
_ALLOWS_COMMENTS = re.compile(
    r"(^|/)(\.(vscode|devcontainer|zed)/.*|([jt]sconfig.*|\.?devcontainer|\.eslintrc|pyrightconfig|deno)\.json)$"
)
_JSON_STRING = r'("(?:\\.|[^"\\\n])*")'


class Fault(NamedTuple):
    """A syntax error. Lines count from 1."""

    line: int
    message: str


Parser = Callable[[str], Fault | None]


def parser_for(path: str, text: str) -> Parser | None:
    suffix = PurePath(path).suffix.lower()
    shebang = text.partition("\n")[0] if text.startswith("#!") else ""
    if suffix in (".py", ".pyi", ".pyw") or (not suffix and "python" in shebang):
        return _python
    if suffix == ".json":
        return _json_with_comments if _ALLOWS_COMMENTS.search(path) else _json
    if suffix in (".yaml", ".yml"):
        return _yaml
    if suffix == ".toml":
        return _toml
    if suffix in (".sh", ".bash", ".sbatch", ".slurm", ".pbs", "") and (suffix or shebang):
        return _shell if not shebang or re.search(r"\b(ba|da)?sh\b", shebang) else None
    return None


def _python(text: str) -> Fault | None:
    return _compiled(text) and _compiled(in_older_syntax(text))


def _compiled(text: str) -> Fault | None:
    """Compiling runs nothing, and finds more than parsing does, such as a `return` outside a function."""
    warnings.filterwarnings("ignore", module="<edit>")
    try:
        compile(text, "<edit>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return Fault(error.lineno or 1, error.msg)
    return None


def _json(text: str) -> Fault | None:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        lines = [line for line in text.split("\n") if line.strip()]
        # Data sets often hold one record on each line, under this extension too.
        if error.msg == "Extra data" and lines[1:] and not any(map(_json, lines)):
            return None
        return Fault(error.lineno, error.msg)
    return None


def _json_with_comments(text: str) -> Fault | None:
    for allowed in (r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)", r",(?=\s*[]}])"):
        text = re.sub(
            f"{_JSON_STRING}|{allowed}", lambda match: match[1] or "\n" * match[0].count("\n"), text
        )
    return _json(text)


def _yaml(text: str) -> Fault | None:
    """Nothing is built from it, so any tag will do."""
    if re.search(r"^[ \t]*(\{\{|\{%)|\{\{-? *(\.|include )", text, re.MULTILINE):  # Jinja or Helm
        return None
    depth = 0
    try:
        for event in yaml.parse(text, QUICK_LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST_YAML:
                raise RecursionError
    except yaml.MarkedYAMLError as error:
        message = ", ".join(filter(None, (error.context, error.problem)))
        return Fault(error.problem_mark.line + 1 if error.problem_mark else 1, message)
    except yaml.reader.ReaderError as error:
        return Fault(text.count("\n", 0, text.find(chr(error.character))) + 1, error.reason)
    return None


def _toml(text: str) -> Fault | None:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        return Fault(int(line[1]) if line else text.count("\n") + 1, f"{message} (by TOML 1.0)")
    return None


def _shell(text: str) -> Fault | None:
    """With -n bash runs nothing, not even the `shopt` with which a script would switch extglob on."""
    done = subprocess.run(
        ["bash", "--norc", "-n", "-O", "extglob"],
        input=text.encode(errors="replace"),
        capture_output=True,
        env=bare_environment("PATH"),
        timeout=_PATIENCE_S,
    )
    said = re.search(r"line (\d+): (?!warning)(.*)", done.stderr.decode(errors="replace"))
    return Fault(int(said[1]), said[2]) if said else None
