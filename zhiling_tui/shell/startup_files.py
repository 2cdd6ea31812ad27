"""What the user's start-up files, such as `~/.bashrc`, define: `conda`, `module`, and their own aliases."""

import os
import re
import shlex
from pathlib import Path

from zhiling_tui.shell.state import PRINT_STATE, ShellState

_FILES = (".bashrc", ".bash_aliases", ".bash_profile", ".bash_login", ".profile", ".zshrc", ".zshenv")
# The agent gets only these. A function of the user's own called `cd` or `rm` would mislead it.
_MANAGER_FUNCTION = re.compile(r"_*(conda|mamba|micromamba|module|ml|switchml|add_sys_prefix_to_path)(_\w+)?")
# Where the managers are. Not what they have activated, which would be untrue without their PATH.
_MANAGER_VARIABLE = re.compile(
    r"CONDA_(PYTHON_)?EXE|CONDA_ENVS_(PATH|DIRS)|MAMBA_(EXE|ROOT_PREFIX)|MODULE(PATH|SHOME|S_CMD)"
    r"|LMOD_(CMD|DIR|PKG|ROOT)"
)

# Run by an interactive shell, since most files return early in any other. It is one block, so that it is
# parsed before any alias exists. `exec` does nothing, for files that go on to another shell.
_BASH = f"""{PRINT_STATE}
{{
    trap 'unset HISTFILE; __zhiling_state >&19' EXIT
    __zhiling_conda=$(type -P conda)
    exec 19>&1 >/dev/null 2>&1
    exec() {{ :; }}
    cd
    [ -r /etc/profile ] && . /etc/profile
    for __zhiling_file in ~/.bash_profile ~/.bash_login ~/.profile; do
        [ -r "$__zhiling_file" ] && {{ . "$__zhiling_file"; break; }}
    done
    [ -r ~/.bashrc ] && . ~/.bashrc
    set +eu
    unset -f exec
    # For users of other shells, whose files for bash set nothing up.
    declare -F conda || eval "$("${{CONDA_EXE:-$__zhiling_conda}}" shell.bash hook)"
    declare -F micromamba || declare -F mamba || eval "$("$MAMBA_EXE" shell hook --shell bash)"
    declare -F module || {{ [ "$MODULESHOME" ] && . "$MODULESHOME/init/bash"; }}
    trap 'unset HISTFILE; __zhiling_state >&19' EXIT
}}"""
# In zsh, IFS holds a NUL, which would part the entries.
_ZSH = r"""unset HISTFILE
builtin printf '\0zhiling-state\0'
for name in ${(k)aliases}; do
    builtin printf 'alias\0%s\0%s\0' $name "alias -- ${(qq)name}=${(qq)aliases[$name]}"
done
for name in ${(k)parameters[(R)scalar*]}; do
    [[ $name = IFS ]] || builtin printf 'value\0%s\0%s\0' $name "${(P)name}"
done
builtin printf 'end\0\0\0'"""
# Without its own HISTFILE, an interactive bash would cut the user's history to the default length.
READ_BASH = f'HISTFILE=/dev/null "$BASH" --noprofile --norc -ic {shlex.quote(_BASH)}'
READ_ZSH = f'cd; "$SHELL" -ic {shlex.quote(_ZSH)}'


def uses_zsh(environment: dict[str, str]) -> bool:
    return os.path.basename(environment.get("SHELL", "")) == "zsh"


def startup_files() -> list[Path]:
    return [Path.home() / name for name in _FILES]


def manager_variables(state: ShellState) -> dict[str, str]:
    return {name: value for name, value in state["value"].items() if _MANAGER_VARIABLE.fullmatch(name)}


def manager_functions(state: ShellState) -> list[str]:
    return [text for name, text in state["function"].items() if _MANAGER_FUNCTION.fullmatch(name)]


def own_definitions(state: ShellState) -> list[str]:
    """All functions and aliases, and the variables that they use, for the user's own commands."""
    definitions = [*state["function"].values(), *state["alias"].values()]
    used = set(re.findall(r"\$\{?([A-Za-z]\w*)", "\n".join(definitions)))
    variables = [
        f'[ "${{{name}+set}}" ] || {name}={shlex.quote(value)}'
        for name, value in state["value"].items()
        if name in used
    ]
    return [*variables, *definitions, "shopt -s expand_aliases"]
