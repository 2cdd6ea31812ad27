"""Verdicts, and the table in which the user sees them."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line

Outcome = Literal["wrong", "unchecked", "exists", "verified"]
_MOST_ALIKE = 3
_ORDER: tuple[Outcome, ...] = ("wrong", "unchecked", "exists", "verified")
# Only what could be taken for markup, since `zhiling run` prints the table as it is. A link is broken at
# its closing bracket: a backslash before the opening one would start a formula.
_MARKUP = re.compile(r"[\\`*|$]|(?<![^\W_])_|_(?![^\W_])|\](?=\()|<(?! )|&(?=#?\w+;)|~(?=~)|(?<=~)~")


@dataclass(frozen=True)
class Verdict:
    """The result of checking one citation."""

    line: int
    citation: str
    outcome: Outcome
    detail: str


def worst_first(verdicts: list[Verdict]) -> list[Verdict]:
    return sorted(verdicts, key=lambda verdict: (_ORDER.index(verdict.outcome), verdict.line))


def summary(verdicts: list[Verdict]) -> str:
    counts = Counter(verdict.outcome for verdict in verdicts)
    wrong, unchecked, exists, verified = (counts[outcome] for outcome in _ORDER)
    return tr(
        f"{verified} verified, {wrong} wrong, {unchecked} unchecked",
        f"{verified} 条已核实，{wrong} 条有误，{unchecked} 条未核查",
    ) + tr(f", {exists} only exist", f"，{exists} 条仅确认存在") * bool(exists)


def table(verdicts: list[Verdict]) -> str:
    names = {
        "wrong": tr("**✗ wrong**", "**✗ 有误**"),
        "unchecked": tr("? unchecked", "? 未核查"),
        "exists": tr("○ exists", "○ 仅存在"),
        "verified": tr("✓ verified", "✓ 已核实"),
    }
    rows = [tr("| Line | Citation | Verdict | Detail |", "| 行 | 引用 | 结论 | 说明 |"), "|--:|---|---|---|"]
    alike: Counter[str] = Counter()  # many that are unchecked for one reason would bury the wrong ones
    for each in verdicts:
        if each.outcome == "unchecked":
            alike[each.detail] += 1
        if alike[each.detail] <= _MOST_ALIKE:
            cells = each.line, _cell(each.citation, 80), names[each.outcome], _cell(each.detail, 400)
            rows.append("| {} | {} | {} | {} |".format(*cells))
    for detail, count in alike.items():
        if (more := count - _MOST_ALIKE) > 0:
            label = tr(f"{more} more", f"另有 {more} 条")
            rows.append(f"| | {label} | {names['unchecked']} | {_cell(detail, 400)} |")
    return "\n".join(rows)


def _cell(text: str, limit: int) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text, limit))
