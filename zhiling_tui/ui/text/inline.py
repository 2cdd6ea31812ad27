"""The Markdown parser, and the styles within one paragraph."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from zhiling_tui.base.text import printable
from zhiling_tui.ui.text.literals import literal_signs
from zhiling_tui.ui.text.wrap import CJK
from zhiling_tui.ui.theme import Palette, palette, style

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

_SPECIAL = re.compile(r"[\\`*_~\[<&$\n]")
# `$5 and $6` is money: a formula has no space inside its dollars and no digit after them.
_MATH = re.compile(r"\\\(.+?\\\)|\\\[.+?\\\]|\$\$.+?\$\$|\$(?![\s$])[^$`\n]+(?<![\s\\])\$(?!\d)", re.DOTALL)
_WORD = re.compile(r"[A-Za-z0-9_{$]")  # beside a dollar, as in $HOME/$USER
_EMPHASIS = {"strong": Style(bold=True), "em": Style(italic=True), "s": Style(strike=True)}
_LINK = Style(underline=True)


@cache
def parser() -> "MarkdownIt":
    """It parses blocks only; `inline` does the rest, so that unchanged cells and paragraphs are cached."""
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    markdown.disable("reference")  # or `[1]: a source` would vanish
    markdown.disable("lheading")  # or the first `-` of a list would flash the line above as a heading
    markdown.core.ruler.disable("inline")
    markdown.inline.ruler.before("escape", "math", _math)
    markdown.inline.ruler.before("escape", "literal_signs", literal_signs)
    markdown.inline.ruler.before("emphasis", "chinese_emphasis", _chinese_emphasis)
    return markdown


def inline(text: str) -> list[Segment]:
    return list(_styled(text, palette())) if _SPECIAL.search(text) else [Segment(text, style("text"))]


@lru_cache(512)
def _styled(text: str, _: Palette) -> tuple[Segment, ...]:
    segments: list[Segment] = []
    looks = [style("text")]
    address, label_start = "", 0
    for token in parser().inline.parse(text, parser(), {}, []):
        name = token.type.rpartition("_")[0]
        if token.nesting > 0:
            looks.append(looks[-1] + _EMPHASIS.get(name, _LINK))
            if name == "link":
                address, label_start = _address(token, "href"), len(segments)
        elif token.nesting < 0:
            looks.pop()
            label = "".join(segment.text for segment in segments[label_start:])
            if name == "link" and address.removeprefix("mailto:") not in (label, ""):
                segments.append(Segment(f" ({address})", style("muted")))
        elif token.type in ("softbreak", "hardbreak"):
            segments.append(Segment("\n", looks[-1]))
        elif token.type == "image":
            segments.append(Segment(f"![{token.content}]({_address(token, 'src')})", style("muted")))
        elif token.type in ("code_inline", "math"):
            segments.append(Segment(token.content, looks[-1] + style("code")))
        else:  # an entity can spell a control character
            segments.append(Segment(printable(token.content), looks[-1]))
    return tuple(segments)


def _address(token: "Token", attribute: str) -> str:
    return printable(parser().normalizeLinkText(str(token.attrs[attribute])))


def formula(written: str) -> str:
    from zhiling_tui.ui.text.maths import readable  # most answers never need its tables

    return readable(written)


def _math(state: "StateInline", silent: bool) -> bool:
    if not (match := _MATH.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        before, after = state.src[state.pos - 1 : state.pos], state.src[match.end() : match.end() + 1]
        in_word = match[0][0] == "$" and _WORD.search(before + after)
        state.push("math", "", 0).content = match[0] if in_word else formula(match[0])
    state.pos = match.end()
    return True


def _chinese_emphasis(state: "StateInline", silent: bool) -> bool:
    """CommonMark wants a space beside `**注意：**`. Chinese has none, so a character stands for one."""
    from markdown_it.rules_inline import emphasis

    start, first = state.pos, len(state.delimiters)
    if state.src[start] != "*" or not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
    if not (before + after).isascii() and re.search(f"[{CJK}]", before + after):
        for delimiter in state.delimiters[first:]:
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
    return True
