"""`@file` in a message: the file's first page, or the picture, goes to the model with it."""

import contextlib
import re
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.store import Changeset
from zhiling_tui.tools.read_tracker import ReadTracker, keep_if_picture

MOST_FILES = 20
_MENTION = re.compile(r'(?<![A-Za-z0-9._])@(?:"([^"\n]+)"|([^\s，。；：！？、]+))')
_LONGEST_PATH = 300


def attach_mentions(
    changes: Changeset, read_tracker: ReadTracker, media: Path, text: str
) -> tuple[list[str], list[str]]:
    """Read the files that `text` mentions. Returns their texts, and the media keys of the pictures."""
    attached: dict[str, str] = {}
    images: dict[str, str] = {}
    for quoted, bare in _MENTION.findall(text)[:MOST_FILES]:
        # Punctuation, or Chinese with no space before it, may follow the name.
        ends = [match.start() for match in re.finditer(r"[^\x00-\x7f]|[.,;:!?)']|$", bare[:_LONGEST_PATH])]
        for path in [quoted] if quoted else [bare[:end] for end in reversed(ends) if end]:
            with contextlib.suppress(Refusal, OSError):
                if not changes.locate(path).is_relative_to(changes.project):
                    continue
                if key := keep_if_picture(media, changes.source(path)):
                    images[path] = key
                elif not path.lower().endswith(".pdf"):  # that may take long, so the model asks for it
                    attached[path] = f'<file path="{path}">\n{read_tracker.read(changes, path).text}\n</file>'
                break
    return list(attached.values()), list(images.values())
