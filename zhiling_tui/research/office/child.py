"""The converting process. It prints one JSON line: the text, or a problem."""

import contextlib
import json
import resource
import sys

from zhiling_tui.research.office.convert import SHEETS
from zhiling_tui.research.office.package import Package, TooLarge
from zhiling_tui.research.office.sheets import workbook_lines
from zhiling_tui.research.office.slides import slide_lines
from zhiling_tui.research.office.word import document_lines

_MEMORY_LIMIT = 3 << 30


def main() -> None:
    path, ending = sys.argv[1:]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_LIMIT, _MEMORY_LIMIT))
    try:
        if ending in SHEETS:
            lines = workbook_lines(path)
        else:
            lines = (document_lines if ending == ".docx" else slide_lines)(Package(path))
        print(json.dumps(["text", "\n".join(lines).replace("\0", "")]))
    except (TooLarge, MemoryError):
        print(json.dumps(["problem", "large"]))
    except Exception:
        print(json.dumps(["problem", "damaged"]))
