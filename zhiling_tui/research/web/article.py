"""A page's main text, found in a child process: 50 KB of spaces can hold the library for a minute."""

import json
import subprocess
import sys

from zhiling_tui.base.child import child_command, child_lines
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line

TIME_LIMIT = 30.0


def main_text(html: str, url: str) -> str:
    command = child_command(__name__, seconds=TIME_LIMIT)
    try:
        return b"\n".join(child_lines(command, json.dumps([html, url]).encode(), TIME_LIMIT)).decode()
    except (TimeoutError, subprocess.CalledProcessError):
        raise Refusal("The page's HTML cannot be read. Try another source.") from None


def main() -> None:
    import trafilatura

    html, url = json.load(sys.stdin)
    tree = trafilatura.load_html(html if "<html" in html[:4096].lower() else f"<html>{html}</html>")
    if tree is not None:
        tree.make_links_absolute(url, handle_failures="discard")
        title = one_line(tree.findtext(".//title") or "")
        text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True) or ""
        print(f"Title: {title}\n\n{text}" if title and text else text)
