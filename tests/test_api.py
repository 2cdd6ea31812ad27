"""The Python API, against a real worker."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from tests.support.model import call
from zhiling_tui.api import Session, UserError, describe, events

PAGE = (Path(__file__).parent.parent / "docs" / "python.md").read_text("utf-8")


def test_the_manuals_example(project, model):
    example = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
    model.script(call("write_file", path="hello.txt", content="Hello\n"), "Greeted.")
    code = example + "import sys; assert 'textual' not in sys.modules"
    ran = subprocess.run([sys.executable, "-c", code], cwd=project, capture_output=True, text=True)
    assert (ran.stderr, ran.stdout) == ("", "Greeted.['hello.txt']\n")
    assert (project / "hello.txt").read_text() == "Hello\n"


async def test_answering_applying_and_going_back(project, model):
    model.script(call("ask_user", question="Which?"), call("write_file", path="a", content="a"), "Done.")
    async with Session.open(project) as session:
        await session.send("go")
        assert [asked.text for asked in (await session.wait()).requests.values()] == ["Which?"]
    async with Session.open(project, session.id) as session:
        await session.answer("the first")
        assert (await session.wait()).last_turn.outcome == "done"
        assert os.listdir(project) == []
        applied = await session.apply()
        assert (applied.paths, describe(applied)) == (["a"], "Applied changes to 1 file.")
        assert (await session.apply()).paths == (await session.discard()).paths == []
        assert (await session.undo()).paths == (await session.redo()).paths == ["a"]
        with pytest.raises(UserError, match="nothing to redo"):
            await session.redo()
        heard = [event async for event in session.events() if isinstance(event, events.Written)]
    assert heard == [events.Written(action, ["a"], 1) for action in ("apply", "undo", "redo")]
    assert heard == [event for event in session.files.read().events if isinstance(event, events.Written)]
    with pytest.raises(UserError, match="closed"):
        await session.apply()


async def test_waiting_ends_when_the_worker_dies(project, model):
    gate = model.gate()
    model.script([gate, "never"])
    async with Session.open(project) as session:
        await session.send("go")
        os.kill(session.files.owner().pid, signal.SIGKILL)
        with pytest.raises(UserError, match="process stopped"):
            await session.wait()
    gate.set()


@pytest.mark.parametrize(
    ("folder", "id", "words"), [("gone", None, "not a folder"), (".", "f00", "No single")]
)
async def test_what_cannot_be_opened(project, folder, id, words):
    with pytest.raises(UserError, match=words):
        async with Session.open(project / folder, id):
            pass


def test_no_client_module_is_in_an_import_circle():
    """Imports inside functions and for type checking count too."""
    graph = grimp.build_graph("zhiling_tui", cache_dir=None)
    clients = [name for name in graph.modules if re.match(r"zhiling_tui\.(ui|cli|api|worker)\b", name)]
    circles = [
        (module, imported)
        for module in clients
        for imported in graph.find_modules_directly_imported_by(module)
        if graph.chain_exists(imported, module)
    ]
    assert len(clients) > 100 and circles == []
