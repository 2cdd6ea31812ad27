"""Rewriting what Python 3.12 to 3.15 added, so that an older parser can judge the rest of a file.

The result is only ever parsed. Each line keeps its number.
"""

import ast
import re

_STRING_OR_COMMENT = re.compile(r"""#[^\n]*|(?:\b([A-Za-z]{1,2}))?("{3}|'{3}|"|')""")
_GENERIC = re.compile(r"\b(?:def|class|type)[ \t]+\w+[ \t]*(?=\[)")
_REWRITES = [
    (r"(^|[:;])([ \t]*)type[ \t]+(?=\w+[ \t]*(\\\n)*[ \t]*=)", r"\1\2"),
    (r"^([ \t]*except\b\*?)((?:(?!\bas\b)[^:\n])+,(?:(?!\bas\b)[^:\n])*):", r"\1(\2):"),
    (r"^([ \t]*)lazy[ \t]+(?=import\b|from\b)", r"\1"),
    (r"([\[({]\s*)\*\*?(?=[^,\n]*\bfor\b)", r"\1"),
]


def in_older_syntax(source: str) -> str:
    code = _without_type_parameters(_without_strings(source))
    for newer, older in _REWRITES:
        code = re.sub(newer, older, code, flags=re.MULTILINE)
    return code


def _without_strings(source: str) -> str:
    """Comments go, and strings become plain. From a faulty string on, all stays for the parser to report."""
    parts, at = [], 0
    while match := _STRING_OR_COMMENT.search(source, at):
        try:
            end = _end_of_string(source, match) if match[2] else match.end()
        except SyntaxError:
            break
        breaks = "\n" * source.count("\n", match.start(), end)
        plain = f'"""{end}{breaks}""" '  # each differs, as the keys of a `case` must
        parts += [source[at : match.start()], plain if match[2] else ""]
        at = end
    return "".join([*parts, source[at:]])


def _end_of_string(source: str, opening: re.Match[str]) -> int:
    prefix, quote, at = (opening[1] or "").lower(), opening[2], opening.end()
    has_fields = prefix in ("f", "fr", "rf", "t", "tr", "rt")
    while not source.startswith(quote, at):
        if at >= len(source) or (source[at] == "\n" and len(quote) == 1):
            raise SyntaxError
        if source.startswith("\\N{", at) and "r" not in prefix:
            at = max(source.find("}", at), at) + 1
        elif source[at] == "\\":
            at += 1 if source.startswith(("{", "}"), at + 1) else 2
        elif has_fields and source.startswith(("{{", "}}"), at):
            at += 2
        elif has_fields and source[at] == "}":
            raise SyntaxError
        else:
            at = _end_of_field(source, at + 1) if has_fields and source[at] == "{" else at + 1
    if not has_fields and prefix in ("", "r", "b", "u", "rb", "br"):
        compile(source[opening.start() : at + len(quote)], "<edit>", "eval")  # it may hold a bad escape
    elif not has_fields and prefix not in ("if", "in", "is", "or"):
        raise SyntaxError
    return at + len(quote)


def _end_of_field(source: str, start: int) -> int:
    """Where `{expression!r:format}` ends. `start` is just past its brace."""
    at, depth = start, 0
    while at < len(source) and (depth or source[at] not in ":}"):
        if match := _STRING_OR_COMMENT.match(source, at):
            at = _end_of_string(source, match) if match[2] else match.end()
        else:
            depth += (source[at] in "([{") - (source[at] in ")]}")
            at += 1
    expression = re.sub(r"=?\s*(![rsa]\s*)?\Z", "", _without_strings(source[start:at]).strip())
    ast.parse(f"({expression},)")
    while at < len(source) and source[at] != "}":
        at = _end_of_field(source, at + 1) if source[at] == "{" else at + 1
    return at + 1


def _without_type_parameters(code: str) -> str:
    for match in reversed(list(_GENERIC.finditer(code))):
        depth = 0
        for at in range(match.end(), len(code)):
            depth += (code[at] == "[") - (code[at] == "]")
            if not depth:
                code = code[: match.end()] + "\\\n" * code.count("\n", match.end(), at) + code[at + 1 :]
                break
    return code
