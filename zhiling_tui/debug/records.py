"""One line of a debug log: JSON with some known keys, or plain text."""

import contextlib
import json
import re
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.text import printable

_JSON = json.JSONDecoder(strict=False)
# A plain line may name its hypothesis and location too: `H1 run.sh:12 x=3`.
_HYPOTHESIS = re.compile(rb'"hypothesis"\s*:\s*"?([^",}\n]{1,24})|^\[?(H\d{1,3})\b', re.MULTILINE)
_LOCATION = re.compile(r"([^\s:\"'(]+\.\w+):(\d{1,9})")
_STAMP = re.compile(rb'"timestamp"\s*:\s*(\d+\.?\d*)')
_LABEL = re.compile(r"\W*(H\d+)\b\W*|([A-Z]|\d+)[:：.)]\s*")
_MOST_HYPOTHESES = 100


@dataclass(frozen=True)
class LogRecord:
    """One parsed line of a debug log."""

    text: str
    hypothesis: str = ""
    location: str = ""
    time: str = ""

    @property
    def without_time(self) -> str:
        return " ".join(filter(None, (self.hypothesis, self.location, self.text)))

    @property
    def place(self) -> tuple[str, int] | None:
        match = _LOCATION.search(self.location or self.text[:400])
        return (match[1], int(match[2])) if match else None


def parse_line(line: bytes) -> list[LogRecord]:
    """Several, where one writer was cut off and the next went on in the same line."""
    decoded = decode(line)
    text = (decoded.text if decoded else line.decode("utf-8", "replace")).rstrip("\r")
    records, done, tries = [], 0, 0
    for opening in re.finditer(r'\{\s*"(?:hypothesis|location|message|data|timestamp)"', text):
        if opening.start() >= done and (tries := tries + 1) <= 8:
            with contextlib.suppress(ValueError, RecursionError):
                value, end = _JSON.raw_decode(text, opening.start())
                if not text[end:].strip() or text[end:].startswith("{"):
                    records += [*_plain(text[done : opening.start()]), _record(value)]
                    done = end
    return records + _plain(text[done:])


def _plain(text: str) -> list[LogRecord]:
    with contextlib.suppress(ValueError, RecursionError):
        if text.lstrip().startswith("{") and isinstance(value := _JSON.decode(text), dict):
            return [_record(value)]
    return [LogRecord(printable(text).expandtabs(4))] if text.strip() else []


def _record(value: dict[str, Any]) -> LogRecord:
    hypothesis, location, stamp = (value.pop(key, "") for key in ("hypothesis", "location", "timestamp"))
    message, data = value.pop("message", ""), value.pop("data", {})
    fields = (data if isinstance(data, dict) else {"data": data}) | value
    pairs = (f"{key}={json.dumps(item, ensure_ascii=False)}" for key, item in fields.items())
    text, hypothesis, location, clock = (
        printable(" ".join(str(part or "").split("\n"))).expandtabs(1)
        for part in (" ".join([str(message or ""), *pairs]).strip(), hypothesis, location, _clock(stamp))
    )
    return LogRecord(text, hypothesis[:24], location[:200], clock)


def _clock(stamp: object) -> str:
    if isinstance(stamp, int | float):
        with contextlib.suppress(OverflowError, OSError, ValueError):
            seconds = stamp / 1000 if stamp > 1e11 else stamp  # JavaScript counts milliseconds
            return time.strftime("%H:%M:%S", time.localtime(seconds)) + f".{int(seconds * 1000) % 1000:03}"
    match = re.search(r"\d\d:\d\d:\d\d(\.\d{1,3})?", str(stamp))
    return match[0] if match else str(stamp or "")[:12]


def stamp_of(line: bytes) -> float:
    """For putting lines in order without parsing them. 0 if it has none."""
    stamp = float(match[1]) if (match := _STAMP.search(line)) else 0
    return stamp / 1000 if stamp > 1e11 else stamp


def count_hypotheses(lines: list[bytes], counts: Counter[str]) -> None:
    """Without parsing, which could not keep up with a flood."""
    for (in_json, plain), count in Counter(_HYPOTHESIS.findall(b"\n".join(lines))).items():
        name = (in_json or plain).decode("utf-8", "replace").strip().upper()
        if name in counts or len(counts) < _MOST_HYPOTHESES:
            counts[name] += count


def is_about(line: bytes, hypothesis: str) -> bool:
    name = hypothesis.encode()
    return name in line.upper() and any(
        name == (a or b).strip().upper() for a, b in _HYPOTHESIS.findall(line)
    )


def labelled(hypotheses: list[str]) -> list[tuple[str, str]]:
    """Each with the name that its log lines carry: its own, or H and its number."""
    matches = [(_LABEL.match(text), text) for text in hypotheses]
    return [
        (match[1] or match[2], text[match.end() :]) if match else (f"H{number}", text)
        for number, (match, text) in enumerate(matches, 1)
    ]
