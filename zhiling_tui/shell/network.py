"""What a sandboxed command needs, besides the host's interfaces, to use the network as the user does."""

import os
import re
from dataclasses import replace
from pathlib import Path

from zhiling_tui.shell.exposure import Layout

RESOLVER = "/run/systemd/resolve"  # systemd-resolved's files and socket
_NAME_FILES = ("/etc/resolv.conf", "/etc/hosts")  # often links into /run, which the sandbox replaces
_NPM_ROUTE = re.compile(
    r"\s*((@[^:=\s]+:)?registry|(https?[-_])?proxy|noproxy|cafile|strict-ssl|\w+_mirror|disturl)\s*="
)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


def with_network(layout: Layout, environment: dict[str, str]) -> tuple[Layout, dict[str, str]]:
    """The same view, with the host's network, name resolution and package mirrors."""
    # A resolver replaces its file when the network changes, so the folder is kept where there is one.
    files = [path for path in map(os.path.realpath, _NAME_FILES) if path.startswith("/run/")]
    places = {RESOLVER, *(path if path.count("/") == 2 else os.path.dirname(path) for path in files)}
    kept = layout.kept + sorted(filter(os.path.exists, places))
    return replace(layout, kept=kept, network=True), _npm_routes(layout) | environment


def _npm_routes(layout: Layout) -> dict[str, str]:
    """~/.npmrc is hidden for its tokens, but also names the mirror and the proxy. Those lines are copied."""
    tmp = next((host for host, path in layout.private if path == os.path.realpath("/tmp")), None)
    try:
        lines = (Path.home() / ".npmrc").read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return {}
    if tmp is None:
        return {}
    copy = Path(tmp, ".npmrc")
    copy.unlink(missing_ok=True)  # a command may have left a link there
    with copy.open("x", encoding="utf-8") as file:
        file.writelines(f"{_LOGIN.sub('', line)}\n" for line in lines if _NPM_ROUTE.match(line))
    return {"NPM_CONFIG_USERCONFIG": "/tmp/.npmrc"}
