"""The process that downloads one model. Unlike a thread, it can be stopped and kept off the terminal.

Arguments: repository, then a file name, a quantisation or "". It writes JSON lines, the last of which has
`path` or `problem`, and stops when its standard input closes.
"""

import errno
import json
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

_PREFERRED = ("Q4_K_M", "Q4_K_S", "Q5_K_M", "Q4_0", "Q8_0")
_PART = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)")


def _say(**message: object) -> None:
    print(json.dumps(message), flush=True)


def _parts(name: str) -> list[str]:
    """Every file of a model; large ones are split."""
    if match := _PART.search(name):
        return [_PART.sub(f"-{part:05}-of-{match[1]}", name) for part in range(1, int(match[1]) + 1)]
    return [name]


def _choose(files: list[str], wanted: str) -> str | None:
    whole = [name for name in files if name.lower().endswith(".gguf") and set(_parts(name)) <= set(files)]
    if wanted.lower().endswith(".gguf"):
        return wanted if wanted in whole else None
    # An mmproj file is a model's image encoder, not a model.
    models = sorted((name for name in whole if "mmproj" not in name.lower()), key=lambda n: (len(n), n))
    for quantisation in [wanted] if wanted else _PREFERRED:
        for name in models:
            if re.search(rf"(?<![a-z0-9]){re.escape(quantisation)}[.-]", name, re.IGNORECASE):
                return name
    return models[0] if models and not wanted else None


def _cached(repository: str, wanted: str) -> Path | None:
    from huggingface_hub.constants import HF_HUB_CACHE

    for snapshot in Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}").glob("snapshots/*"):
        files = [str(path.relative_to(snapshot)) for path in snapshot.rglob("*") if path.is_file()]
        if name := _choose(files, wanted):
            return snapshot / _parts(name)[0]
    return None


def _download(repository: str, wanted: str) -> Path | None:
    from huggingface_hub import constants, hf_hub_download, model_info
    from huggingface_hub.utils import tqdm

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            # Xet draws a second bar, for the compressed bytes on the wire.
            self.reported = "downloading bytes" not in options.get("desc", "")
            super().__init__(*arguments, **options | {"disable": False, "mininterval": 0.2, "miniters": 1})

        def display(self, *_arguments: Any, **_options: Any) -> None:
            if self.reported and self.total:
                _say(done=int(self.n), total=int(self.total))

    constants.DOWNLOAD_CHUNK_SIZE = 256 * 1024  # With the usual 10 MB, a slow line looks stuck.
    name: str | None = wanted
    if not wanted.lower().endswith(".gguf"):
        name = _choose([file.rfilename for file in model_info(repository, timeout=20).siblings or []], wanted)
    if name is None:
        return None
    paths = [hf_hub_download(repository, part, tqdm_class=Progress) for part in _parts(name)]
    return Path(paths[0])


def _diagnose(error: BaseException) -> dict[str, str]:
    """The hub wraps the telling error in more general ones."""
    from huggingface_hub.constants import HF_HUB_CACHE

    cause: BaseException | None = error
    while cause is not None:
        error, cause = cause, cause.__cause__
        if status := getattr(getattr(error, "response", None), "status_code", None):
            problem = "refused" if status in (401, 403, 404) else "network"
            return {"problem": problem, "detail": f"HTTP {status}"}
        if type(error).__name__ == "HFValidationError":
            return {"problem": "name", "detail": ""}
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EFBIG):
            if os.strerror(code) in str(error):  # Xet's errors have only the text.
                return {"problem": "disk", "detail": f"{HF_HUB_CACHE}: {os.strerror(code)}"}
    return {"problem": "network", "detail": str(error) or type(error).__name__}


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGINT)  # Lets the hub remove its partial file.
    time.sleep(1)
    os._exit(1)


def main() -> None:
    repository, wanted = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        if path := _cached(repository, wanted) or _download(repository, wanted):
            _say(path=str(path.absolute()))
        else:
            _say(problem="no model", detail=wanted)
    except Exception as error:
        _say(**_diagnose(error))
