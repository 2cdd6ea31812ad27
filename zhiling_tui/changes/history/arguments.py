"""The git commands and options that only read. Whatever is not listed here is refused."""

import os
import re
import shlex
from pathlib import Path

from zhiling_tui.base.errors import Refusal

_LONGEST = 4000
_DIFF = """
patch no-patch stat stat-width numstat shortstat dirstat compact-summary summary name-only name-status raw
unified patch-with-stat function-context inter-hunk-context word-diff word-diff-regex minimal patience
histogram diff-algorithm ignore-all-space ignore-space-change ignore-space-at-eol ignore-cr-at-eol
ignore-blank-lines find-renames find-copies find-copies-harder no-renames diff-filter pickaxe-regex
pickaxe-all relative no-prefix abbrev full-index check no-color no-ext-diff no-textconv
"""
_LOG = """
oneline format pretty date relative-date abbrev-commit no-abbrev-commit decorate no-decorate graph parents
source notes no-notes all branches tags remotes not max-count skip since after until before author committer
grep invert-grep all-match regexp-ignore-case extended-regexp fixed-strings perl-regexp merges no-merges
min-parents max-parents first-parent follow reverse topo-order date-order author-date-order left-right
left-only right-only cherry cherry-pick cherry-mark boundary ancestry-path full-history full-diff
simplify-by-decoration no-walk walk-reflogs cc root quiet encoding
"""
_BLAME = """
porcelain line-porcelain show-name show-number show-email date abbrev root reverse first-parent since
ignore-rev minimal encoding
"""
_DIFF_LETTERS = r"[puswbWRiEFPgmc]+|[UMCBn]\d*%?|\d+|[SGL].*"
# For each command: its long options, and a pattern for what may follow a single dash.
_OPTIONS = {
    "log": (_DIFF + _LOG, _DIFF_LETTERS),
    "show": (_DIFF + _LOG, _DIFF_LETTERS),
    "diff": (_DIFF + "cached staged merge-base", _DIFF_LETTERS),
    "blame": (_BLAME, r"[bceflnpstw]+|[MC]\d*|L.*"),
    "status": ("short branch long porcelain untracked-files ignored show-stash verbose", r"[sbv]+|[sb]*u\w*"),
}
_WITHOUT_EFFECT = ("--no-pager", "--color=never")


def parse_arguments(text: str, top: Path, project: Path) -> list[str]:
    """The command and its arguments. `top` is the repository's work tree."""
    if len(text) > _LONGEST or "\0" in text:
        raise Refusal(f"The arguments hold a NUL or are over {_LONGEST} characters. Give shorter ones.")
    try:
        words = [word for word in shlex.split(text) if word not in _WITHOUT_EFFECT]
    except ValueError as error:
        raise Refusal(f"The arguments cannot be split into words: {error}.") from None
    command, *rest = (words[1:] if words[:1] == ["git"] else words) or [""]
    if command not in _OPTIONS:
        raise Refusal(f"Start with one of: {', '.join(_OPTIONS)}. For example: log -3 --stat")
    # Even after `--`, which git may have taken as the value of the option before it.
    for word in rest:
        if word in ("|", "||", "&&", ";", ">", ">>", "2>&1"):
            raise Refusal(f"There is no shell here, so {word} cannot be used. Give one git command.")
        if word.startswith("-") and word != "--" and not _is_allowed(command, word):
            raise Refusal(
                f"{word} is not among the options known only to read. Leave it out. If it is a value, "
                "join it to its option; if a path, put ./ before it."
            )
        # Given a path outside the repository, diff would compare any two files.
        if command == "diff" and _leaves(word, top, project):
            raise Refusal(f"{word} is outside the repository. Use read_file for it.")
    return [command, *rest]


def _is_allowed(command: str, option: str) -> bool:
    names, letters = _OPTIONS[command]
    if option.startswith("--"):
        return option[2:].partition("=")[0] in names.split()
    return bool(re.fullmatch(letters, option[1:], re.DOTALL))


def _leaves(word: str, top: Path, project: Path) -> bool:
    """By its spelling alone, which is how git judges it."""
    if os.path.isabs(word):
        return ".." in Path(word).parts or not Path(word).is_relative_to(top)
    return os.path.normpath(project.relative_to(top) / word).split("/")[0] == ".."
