"""A page's main text, found in a child process: 50 KB of spaces can hold the library for a minute."""

import json
import signal
import subprocess
import sys

from zhiling_tui.base.child import bare_environment, child_command
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line

TIME_LIMIT = 30.0


def main_text(html: str, url: str) -> str:
    try:
        child = subprocess.run(
            child_command(__name__),
            input=json.dumps([html, url]).encode(),
            capture_output=True,
            env=bare_environment(),
            timeout=TIME_LIMIT,
            check=True,
        )
    except subprocess.SubprocessError:
        raise Refusal("The page's HTML cannot be read. Try another source.") from None
    return child.stdout.decode()


def main() -> None:
    import trafilatura

    signal.alarm(int(TIME_LIMIT) + 5)  # in case the worker is gone
    html, url = json.load(sys.stdin)
    tree = trafilatura.load_html(html if "<html" in html[:4096].lower() else f"<html>{html}</html>")
    if tree is not None:
        tree.make_links_absolute(url, handle_failures="discard")
        title = one_line(tree.findtext(".//title") or "")
        text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True) or ""
        sys.stdout.write(f"Title: {title}\n\n{text}" if title and text else text)
