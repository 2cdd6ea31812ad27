"""The tool that docs/architecture.md gives as an example."""

import re
from pathlib import Path

from tests.support.model import call
from zhiling_tui.tools.registry import TOOLS


async def test_it_runs_and_sees_pending_files(engine, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], names)
    monkeypatch.setitem(TOOLS, "count_lines", names["count_lines"])
    write = call("write_file", path="a", content="1\n2\n")
    assert (await engine.results(write, call("count_lines", path="a")))[1] == "2"
