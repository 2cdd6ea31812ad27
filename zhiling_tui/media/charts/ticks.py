"""Round places on an axis, and their labels."""

import math
from datetime import datetime, timedelta
from typing import Literal

# A "log" axis holds powers of ten, a "date" axis days since EPOCH.
Scale = Literal["linear", "log", "date"]
Ticks = list[tuple[float, str]]
EPOCH = datetime(1970, 1, 1)

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SECONDS = (1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 172800, 604800, 1209600)


def ticks(low: float, high: float, count: int, scale: Scale) -> Ticks:
    """About `count` ticks, and always two or more."""
    for tried in range(max(count, 2), count + 12):
        found = {"linear": _linear, "log": _log, "date": _dates}[scale](low, high, tried)
        if len(found) > 1:
            return found
    return [(low, number(low)), (high, number(high))]


def number(value: float, digits: int = 4) -> str:
    if 10**digits <= abs(value) < 1e9:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def _step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * 0.999)


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [n * step for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def _linear(low: float, high: float, count: int) -> Ticks:
    step, largest = _step((high - low) / count), max(abs(low), abs(high))
    power = math.floor(math.log10(step) + 1e-9)
    if 1e-3 <= largest < 1e7:
        return [(value, f"{value:.{max(0, -power)}f}") for value in _multiples(low, high, step)]
    digits = max(1, math.floor(math.log10(largest)) - power + 1)
    return [(value, number(value, digits)) for value in _multiples(low, high, step)]


def _log(low: float, high: float, count: int) -> Ticks:
    if high - low < 2:
        found = _linear(10**low, 10**high, count)
        return [(math.log10(value), label) for value, label in found if value > 0]
    powers = _multiples(low, high, max(1, _step((high - low) / count)))
    return [(power, "10" + str(round(power)).translate(_RAISED)) for power in powers]


def _dates(low: float, high: float, count: int) -> Ticks:
    least = (high - low) / count * 86400
    if step := next((seconds for seconds in _SECONDS if seconds >= least), 0):
        clock = "%H:%M:%S" if step < 60 else "%H:%M" if high - low < 1 else "%m-%d %H:%M"
        form = "%Y-%m-%d" if step >= 86400 else clock
        seconds = _multiples(low * 86400, high * 86400, step)
        return [(second / 86400, f"{EPOCH + timedelta(seconds=second):{form}}") for second in seconds]
    least /= 86400 * 30.44
    step = next((months for months in (1, 2, 3, 6, 12) if months >= least), 0) or 12 * int(_step(least / 12))
    first, last = ((EPOCH + timedelta(days)).year * 12 for days in (low, high))
    starts = [datetime(n // 12, n % 12 + 1, 1) for n in range(first, last + 12) if n % step == 0]
    found = [((day - EPOCH).days, f"{day:%Y}" if step >= 12 else f"{day:%Y-%m}") for day in starts]
    return [(days, label) for days, label in found if low <= days <= high]
