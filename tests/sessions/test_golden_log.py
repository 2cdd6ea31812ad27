"""Logs and scripts that read `--json` rely on these tags and fields. Add to them, and rename none."""

import json
from pathlib import Path

import msgspec
import pytest

from zhiling_tui.sessions.events import AnyEvent, encode

# One event of each kind, with every field set, as release 0.1.0 wrote it.
LINES = Path(__file__).with_name("golden.jsonl").read_text("utf-8").splitlines()


def assert_holds(written, released):
    if isinstance(released, dict):
        for key, value in released.items():
            assert_holds(written[key], value)
    elif isinstance(released, list):
        for pair in zip(written, released, strict=True):
            assert_holds(*pair)
    else:
        assert written == released


@pytest.mark.parametrize("line", LINES, ids=lambda line: json.loads(line)["type"])
def test_a_released_event_is_read_and_written_as_before(line):
    event = msgspec.json.decode(line, type=AnyEvent)
    assert_holds(json.loads(encode(event)), json.loads(line))
