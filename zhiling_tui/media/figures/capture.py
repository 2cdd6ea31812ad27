"""Having a command's matplotlib figures described, and taking the descriptions in. Use a thread."""

import contextlib
import os
import re
import shlex
import stat
import sys
from pathlib import Path

import msgspec

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.files import remove_tree
from zhiling_tui.media.charts.preview import Preview, draw
from zhiling_tui.media.store import keep_copy, keep_preview

_LARGEST = 8 << 20
_FALLBACK = """\
{name}() {{
  if command {name} -c 'import importlib.util as u; exit(not u.find_spec("matplotlib"))' 2>/dev/null
  then command {name} "$@"
  else echo "[{name} has no matplotlib, so Zhiling's own Python ran this:" {python} "]" >&2; {python} "$@"; fi
}}"""


def prepare(folder: Path, as_commands_see: str) -> str:
    """Fill the folder, and return the shell lines that are to come before the command."""
    folder.mkdir(0o700, parents=True)
    for name, copy in (("sitecustomize.py", "sitecustomize.py"), ("artists.py", "zhiling_artists.py")):
        (folder / copy).write_bytes(Path(__file__).with_name(name).read_bytes())
    lines = [
        _FALLBACK.format(name=name, python=shlex.quote(sys.executable)) for name in ("python", "python3")
    ]
    return "\n".join(
        [*lines, f"export PYTHONPATH={shlex.quote(as_commands_see)}${{PYTHONPATH:+:$PYTHONPATH}}"]
    )


def collect(folder: Path, media: Path) -> None:
    """A command wrote these, so they are checked like any other input."""
    if folder.is_symlink():
        return
    for file in folder.glob("*.*"):
        with contextlib.suppress(
            OSError, Refusal, msgspec.MsgspecError, ValueError, LookupError, ArithmeticError
        ):
            status = os.lstat(file)
            if (
                re.fullmatch("[0-9a-f]{64}", file.stem)
                and stat.S_ISREG(status.st_mode)
                and status.st_size < _LARGEST
            ):
                if file.suffix == ".png":
                    keep_copy(media, file.stem, file.read_bytes())
                else:
                    draw(preview := msgspec.json.decode(file.read_bytes(), type=Preview), 100, 30)
                    keep_preview(media, file.stem, preview)
    remove_tree(folder)
