"""Matching a command line against the pattern of a `Bash(…)` rule."""

import os
import re
import shlex

_PART = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|[^;&|\n])+""", re.DOTALL)
_INNER = re.compile(r"[;&|\n`(){}]|\b(?:ba|z|da)?sh\s+-\w*c\b|\beval\b")
_WRAPPER = re.compile(
    r"(?:timeout(?:\s+-[sk]\s+\S+|\s+-\S+)*\s+\S+|nice(?:\s+-n)?(?:\s+-?\d+)?|stdbuf(?:\s+-\S+)*"
    r"|time(?:\s+-p)?|nohup|command|builtin|xargs)\s+(?!-)"
)
_LEADS = re.compile(
    r"(?:sudo|env|exec|setsid|watch|parallel|srun|mpirun|(?:uv|conda|poetry) run"
    r"|if|then|else|elif|do|while|until|!)(?:\s+-\S+)*\s+|\w+=\S*\s+"
)
_VARIABLES = re.compile(r"""(?:\w+=(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])*\s+)*""")
# Which of their options take a value is not known, so the command may begin at any later word.
_LAUNCHER = re.compile(
    r"(?:sudo|env|xargs|nice|ionice|taskset|setsid|watch|parallel|srun|mpirun|(?:uv|conda|poetry) run) (?=-)"
    r"|find .*? -(?:exec|execdir|ok) "
)
_MOST_OPTION_WORDS = 30
_PASTED_SPACES = str.maketrans("\u00a0\u3000", "  ")  # from a web page, or a Chinese input method
_HARMLESS_VARIABLE = re.compile(r"(?:LANG|LC_\w+|TZ|NO_COLOR|NODE_ENV|CI|CUDA_VISIBLE_DEVICES)=[\w.,/-]*\s+")
_HARMLESS_REDIRECTION = re.compile(r"\s*(?:\d?>&\d|[\d&]?>\s*/dev/null\b)")


def matches(pattern: str, command: str) -> bool:
    """`*` stands for any text. A final ` *`, or `:*`, stands for any further words."""
    pattern = pattern.translate(_PASTED_SPACES)
    stem = re.sub(r"(?: \*|:\*)$", "", pattern)
    regex = ".*".join(map(re.escape, stem.split("*"))) + (r"(?:\s.*)?" if stem != pattern else "")
    return bool(re.fullmatch(regex, command, re.DOTALL))


def readings(line: str) -> list[str]:
    """Every command that the line may run, for `deny` and `ask`. It errs towards finding too many."""
    found = [line.strip()]
    for part in [*_PART.findall(line), *_INNER.split(line)]:
        found.append(part := part.strip())
        part = " ".join(re.sub(r"""["'\\]""", "", _VARIABLES.sub("", part, count=1)).split())
        while True:
            found += [part, part := _without_folder(part)]
            if launcher := _LAUNCHER.match(part):
                words = part[launcher.end() :].split(" ", _MOST_OPTION_WORDS)
                found += [_without_folder(" ".join(words[at:])) for at in range(len(words))]
            if not (lead := _WRAPPER.match(part) or _LEADS.match(part)):
                break
            part = part[lead.end() :]
    return list(dict.fromkeys(found))


def _without_folder(command: str) -> str:
    program, space, rest = command.partition(" ")
    return command if "=" in program else os.path.basename(program) + space + rest


def plain_parts(line: str) -> list[str]:
    """The commands that `allow` must each cover. None if the line substitutes, or writes to a file."""
    line = _HARMLESS_REDIRECTION.sub("", line)
    unquoted = re.sub(r"""\\.|'[^']*'|"[^"$`\\]*\"""", "", line)
    if re.search(r"""[`<>(){}'"#]""", unquoted):
        return []
    parts = [part.strip() for part in _PART.findall(line) if part.strip()]
    for at, part in enumerate(parts):
        while lead := _WRAPPER.match(part) or _HARMLESS_VARIABLE.match(part):
            part = parts[at] = part[lead.end() :]
    return parts


def words_of(line: str) -> list[str]:
    """What in the line may be a path, with quotes taken off."""
    try:
        words = shlex.split(line)
    except ValueError:
        words = line.split()
    pieces = (piece for word in words for piece in [word, *re.split(r"""[\s;&|<>()=:@,"'`]""", word)])
    return [piece for piece in dict.fromkeys(pieces) if 0 < len(piece) < 256]
