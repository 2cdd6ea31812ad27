"""The diagnostic log, which is off unless `ZHILING_LOG` is set.

Log names, statuses and times only. Messages, arguments, headers and whole addresses may hold a key.
Use `logger.info`: anything higher would reach the terminal while the log is off.
"""

import logging
import os
from pathlib import Path

from zhiling_tui.base.paths import private_folder, state_home

logger = logging.getLogger("zhiling")


def start_diagnostics() -> None:
    """Open the file that `ZHILING_LOG` names, if any. Raises OSError if it cannot be written."""
    wanted = os.environ.get("ZHILING_LOG", "")
    if wanted in ("", "0"):
        return
    if wanted == "1":
        path = private_folder(state_home()) / "diagnostic.log"
    else:
        path = Path(os.path.expanduser(wanted)).absolute()
    os.environ["ZHILING_LOG"] = str(path)  # for the worker, which starts in another folder
    path.touch(mode=0o600)
    handler = logging.FileHandler(path, encoding="utf-8", errors="replace")
    handler.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(message)s"))
    logging.raiseExceptions = False  # a full disk must not print over the screen
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
