"""`@file` in a message: the file's first page goes to the model with it."""

import contextlib
import re

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.store import Changeset
from zhiling_tui.tools.known import Reading

MOST_FILES = 20
_MENTION = re.compile(r'(?<![A-Za-z0-9._])@(?:"([^"\n]+)"|([^\s，。；：！？、]+))')
_LONGEST_PATH = 300


def attach_mentions(changes: Changeset, reading: Reading, text: str) -> list[str]:
    attached: dict[str, str] = {}
    for quoted, bare in _MENTION.findall(text)[:MOST_FILES]:
        # Punctuation, or Chinese with no space before it, may follow the name.
        ends = [match.start() for match in re.finditer(r"[^\x00-\x7f]|[.,;:!?)']|$", bare[:_LONGEST_PATH])]
        for path in [quoted] if quoted else [bare[:end] for end in reversed(ends) if end]:
            with contextlib.suppress(Refusal, OSError):
                place = changes.locate(path)
                if place.is_relative_to(changes.project) and changes.source(path):
                    page = reading.read(changes, path)
                    attached[path] = f'<file path="{path}">\n{page.text}\n</file>'
                    break
    return list(attached.values())
