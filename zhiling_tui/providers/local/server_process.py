"""The process that serves one model until nobody holds a lease. `server.py` describes the locks."""

import fcntl
import http.client
import json
import math
import os
import secrets
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from zhiling_tui.base.files import write_atomically
from zhiling_tui.providers.local.server import open_lock, try_lock

# Long enough that one command after another finds the model still loaded.
_LINGER_SECONDS = 5
# More threads gain little, as memory is the bottleneck, and a login node has other users.
_MOST_THREADS = 8


def _usable_cpus() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # No file, or a quota of "max".
                quota, period = Path(f"/sys/fs/cgroup/{level}/cpu.max").read_text().split()
                count = min(count, math.ceil(int(quota) / int(period)))
    return count


def _stop_when_unused(folder: Path) -> None:
    last_used = time.monotonic()
    # With the folder gone, nobody can find this server again.
    with suppress(OSError):
        while True:
            time.sleep(0.2)
            with open_lock(folder / "leases") as leases:
                if not try_lock(leases, fcntl.LOCK_EX):
                    last_used = time.monotonic()
                elif time.monotonic() - last_used > _LINGER_SECONDS:
                    (folder / "address.json").unlink(missing_ok=True)
                    os._exit(0)
    os._exit(1)


def _real_context(address: str, key: str) -> int:
    """llama.cpp rounds the size, and holds it to what the model was trained for."""
    connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=60)
    connection.request("GET", "/props", headers={"Authorization": f"Bearer {key}"})
    return int(json.load(connection.getresponse())["default_generation_settings"]["n_ctx"])


def main(folder: Path, gguf: str, context: int, template: str) -> None:
    threading.Thread(target=_stop_when_unused, args=[folder], daemon=True).start()
    import xllamacpp

    key = secrets.token_urlsafe(32)
    options = xllamacpp.CommonParams()
    options.model.path = gguf
    options.hostnames, options.port, options.api_keys = ["127.0.0.1"], 0, [key]
    options.ui = options.endpoint_slots = options.warmup = False
    options.verbosity = 1  # Errors only: higher levels log the end of the key.
    options.n_ctx = context
    options.cache_ram_mib = 1024
    options.use_jinja = True
    if template:
        options.chat_template = Path(template).read_text(encoding="utf-8-sig")
    options.sampling.temp = 0.2  # At the usual 0.8, small models garble their tool calls.
    threads = min(_usable_cpus(), _MOST_THREADS)
    options.cpuparams.n_threads = options.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(options)
    address = server.listening_address
    state = {
        "base_url": f"{address}/v1",
        "key": key,
        "context": _real_context(address, key),
        "pid": os.getpid(),
    }
    write_atomically(folder / "address.json", json.dumps(state).encode(), mode=0o600, durable=False)
    threading.Event().wait()


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4])
    except Exception as error:
        time.sleep(0.1)  # llama.cpp writes its log from another thread.
        print(error, flush=True)
        os._exit(1)  # An orderly exit can wait for ever on llama.cpp's threads.
