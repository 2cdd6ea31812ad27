"""A shell's state as text: printing it, reading that, and the lines that give it to another shell."""

import os
import re
from collections import defaultdict

# By kind, then by name. A `value` is a variable's bare text. Each other entry is the line that restores it.
ShellState = defaultdict[str, dict[str, str]]

_MARK = "\0zhiling-state\0"
_KEPT_BY_BASH = re.compile(
    r"BASH.*|_|__zhiling.*|S?RANDOM|SECONDS|EPOCH\w+|LINENO|PIPESTATUS|FUNCNAME|PWD|DIRSTACK|SHELLOPTS|HISTCMD"
)
# Defines the function that prints the state. It starts no process, so it takes milliseconds.
PRINT_STATE = r"""__zhiling_state() {
    builtin printf '\0zhiling-state\0options\0set\0'; set +o
    set +eux
    local IFS=$'\n' __zhiling_name
    shopt -p; umask -p; builtin printf 'cd %q\n' "$PWD"
    for __zhiling_name in c d f l m n s t u v; do
        builtin printf 'ulimit -S -%s ' $__zhiling_name; ulimit -S -$__zhiling_name
    done
    declare -Fx
    for __zhiling_name in $(compgen -v); do
        builtin printf '\0value\0%s\0%s\0variable\0%s\0' $__zhiling_name "${!__zhiling_name}" $__zhiling_name
        declare -p $__zhiling_name
    done
    for __zhiling_name in $(compgen -A function); do
        builtin printf '\0function\0%s\0' "$__zhiling_name"; declare -f -- "$__zhiling_name"
    done
    for __zhiling_name in $(compgen -a); do
        builtin printf '\0alias\0%s\0' "$__zhiling_name"; alias -- "$__zhiling_name"
    done
    builtin printf '\0end\0\0\0'
} 2>/dev/null"""


def read_states(output: bytes) -> tuple[list[ShellState], str]:
    """Each state that was printed whole, and all else that was printed."""
    other, *printed = os.fsdecode(output).split(_MARK)
    states = []
    for text in printed:
        entries, ended, after = text.partition("\0end\0\0\0")
        if ended:
            state: ShellState = defaultdict(dict)
            fields = entries.split("\0")
            for kind, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
                if not _KEPT_BY_BASH.fullmatch(name):
                    state[kind][name] = value
            states.append(state)
            other += after
    return states, other


def difference(before: ShellState, after: ShellState) -> list[str]:
    """The lines that take a shell from one state to the other."""
    lines = [f"unset {name}" for name in before["variable"] if name not in after["variable"]]
    for kind in ("variable", "function"):
        lines += [text for name, text in after[kind].items() if text != before[kind].get(name)]
    old_options = before["options"]["set"].splitlines()
    return lines + [line for line in after["options"]["set"].splitlines() if line not in old_options]
