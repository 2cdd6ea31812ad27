"""Numbers and dates as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime

from zhiling_tui.media.charts.chart import Decimal
from zhiling_tui.media.charts.ticks import EPOCH

_MISSING = {"", "-", "--", "—", "–", ".", "?", "/", "na", "n/a", "#n/a", "nan", "null", "none", "无", "缺失"}
_CLOCK = r"(?:[ T]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?)?"
_YEAR_FIRST = re.compile(r"(\d{4})[-/年](\d\d?)(?:[-/月](\d\d?)日?|月)?" + _CLOCK)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})" + _CLOCK)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_MARKS: dict[Decimal, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_NUMBERS = {
    name: re.compile(
        rf"([-+]?)[$€£¥]? ?([1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d*)(?:[{mark}](\d*))?"
        r"(?:[eEdD]([-+]?\d+))? ?[%€]?"
    )
    for name, (mark, group) in _MARKS.items()
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def to_number(cell: str, decimal: Decimal) -> float:
    """NaN for anything else."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").strip()
    if cell.endswith("-") or (cell.startswith("(") and cell.endswith(")")):  # negative, in accounts
        cell = "-" + cell.removesuffix("-").strip("()")
    match = _NUMBERS[decimal].fullmatch(cell)
    if not match or not (match[2] or match[3]):
        return math.nan
    whole = re.sub(r"\D", "", match[2])
    return float(f"{match[1]}{whole}.{match[3] or 0}e{match[4] or 0}")


def is_number(cell: str) -> bool:
    return any(not math.isnan(to_number(cell, decimal)) for decimal in _MARKS)


def is_value(cell: str) -> bool:
    cell = cell.strip()
    return is_number(cell) or any(form.match(cell) for form in (_YEAR_FIRST, _YEAR_LAST))


def decimal_marks(cells: Iterable[str]) -> dict[Decimal, str]:
    """Each decimal mark that some cell proves, with that cell. 1,234 proves neither."""
    found: dict[Decimal, str] = {}
    for cell in cells:
        if "," in cell or ("." in cell and "point" not in found):
            fits = [decimal for decimal in _MARKS if not math.isnan(to_number(cell, decimal))]
            if len(fits) == 1:
                found.setdefault(fits[0], cell)
    return found


def day_first(cells: Iterable[str]) -> bool | None:
    """Whether 01/02/2024 is in February. None unless the other dates settle it."""
    dates = [match for cell in cells if (match := _YEAR_LAST.fullmatch(cell.strip()))]
    first, second = (any(int(date[part]) > 12 for date in dates) for part in (1, 2))
    return None if first == second else first


def to_days(cell: str, day_is_first: bool | None) -> float:
    """Days since EPOCH, or NaN. A time with a zone becomes UTC."""
    cell = cell.strip()
    if cell.startswith(("0001", "9999")):  # what databases write for "no date"
        return math.nan
    try:
        if match := _YEAR_FIRST.fullmatch(cell):
            year, month, day, hour, minute, second = match.groups()
        elif day_is_first is not None and (match := _YEAR_LAST.fullmatch(cell)):
            month, day, year, hour, minute, second = match.groups()
            month, day = (day, month) if day_is_first else (month, day)
        elif _ISO.match(cell):
            moment = datetime.fromisoformat(cell)
            moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
            return (moment - EPOCH).total_seconds() / 86400
        else:
            return math.nan
        moment = datetime(int(year), int(month), int(day or 1), int(hour or 0), int(minute or 0))
    except (ValueError, OverflowError):
        return math.nan
    return ((moment - EPOCH).total_seconds() + float(second or 0)) / 86400
