"""`completion`: a script for bash or zsh, made from the grammar. Pressing Tab starts no process."""

import re
from argparse import Action, Namespace
from collections.abc import Iterator
from shlex import quote

from zhiling_tui.cli.arguments import grammar
from zhiling_tui.plans.plan import TODO_STATES

# Finds the command and the place within it, and from those what to offer. `word` is the one at the cursor.
_SHARED = """\
  local at=zhiling count=0 flag= each paths=
  local -a offer
  for each in "${before[@]}"; do
    if [ "$each" = = ]; then continue; elif [ -n "$flag" ]; then flag=; continue; fi
    case "$at $each" in
      @COMMANDS@) at="$at $each" ;;
      @VALUED@) flag=$each ;;
      "$at -"?*) ;;
      *) count=$((count + 1)) ;;
    esac
  done
  case "$word" in
    --*=*) flag=${word%%=*} ;;
    -*) flag=${flag:--} ;;
  esac
  case "$at:${flag:-$count}" in
@OFFERS@
  esac"""
_SCRIPTS = {
    "bash": """\
_zhiling() {
  local word=${COMP_WORDS[COMP_CWORD]#=} before=("${COMP_WORDS[@]:1:COMP_CWORD-1}")
@SHARED@
  mapfile -t COMPREPLY < <(compgen -W "${offer[*]}" -- "$word")
  case "$paths" in files) compopt -o default ;; folders) compopt -o plusdirs ;; esac
}
complete -F _zhiling zhiling""",
    "zsh": """\
#compdef zhiling
_zhiling() {
  local word=$PREFIX
  local -a before=("${(@)words[2,CURRENT-1]}")
@SHARED@
  compset -P '--*='
  local -i found=$compstate[nmatches]
  _describe zhiling offer
  case "$paths" in files) _files ;; folders) _path_files -/ ;; esac
  (( compstate[nmatches] > found ))
}
if [ "$funcstack[1]" = _zhiling ]; then _zhiling; else compdef _zhiling zhiling; fi""",
}
_PATHS = {
    "dir": "folders",
    "file": "files",
    "files": "files",
    "paths": "files",
    "forget": "folders",
    "move_from": "folders",
}


def _places(modes: dict[str, str]) -> Iterator[tuple[str, dict[str, str], str]]:
    """A pattern for each place in a command line, its words with their descriptions, and its paths."""

    def values(action: Action) -> dict[str, str]:
        answers = ("apply", "allow", "session", "always", "deny", "proceed", "mark_as_fixed")
        words = action.choices or {"state": TODO_STATES, "answer": answers}.get(action.dest, ())
        return modes if action.dest == "mode" else dict.fromkeys(words, "")

    parsers = grammar()
    for name, parser in parsers.items():
        flags = {flag: action for action in parser._actions for flag in action.option_strings}
        yield quote(f"{name}:-"), {flag: action.help or "" for flag, action in flags.items()}, ""
        for flag, action in flags.items():
            yield quote(f"{name}:{flag}"), values(action), _PATHS.get(action.dest, "")
        below = {
            words[2]: each.description or ""
            for each in parsers.values()
            if (words := each.prog.rpartition(" "))[0] == name
        }
        for index, action in enumerate(each for each in parser._actions if not each.option_strings):
            place = quote(f"{name}:") + ("[0-9]*" if action.nargs in ("*", "+") else str(index))
            yield place, below or values(action), _PATHS.get(action.dest, "")


def completion(arguments: Namespace) -> int:
    def entry(word: str, description: str) -> str:
        return quote(f"{word}:{description}" if description and arguments.shell == "zsh" else word)

    parsers = grammar()
    # Bash expands the words that it offers, and a mode's id comes from a file.
    modes = {id: "" for id in arguments.configuration.modes.by_id if re.fullmatch(r"[\w-]+", id)}
    valued = {
        flag for each in parsers.values() for a in each._actions if a.nargs != 0 for flag in a.option_strings
    }
    offers = [
        f"    {place}) offer=({' '.join(entry(*each) for each in words.items())}) paths={paths} ;;"
        for place, words, paths in _places(modes)
        if words or paths
    ]
    script = _SCRIPTS[arguments.shell].replace("@SHARED@", _SHARED).replace("@OFFERS@", "\n".join(offers))
    script = script.replace("@COMMANDS@", "|".join(map(quote, parsers)))
    print(script.replace("@VALUED@", "|".join(f'"$at {flag}"' for flag in sorted(valued))))
    return 0
