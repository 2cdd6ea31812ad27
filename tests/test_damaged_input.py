"""Each reader gets damaged copies of a good input, and may fail only with an error that is meant to be read.

`DAMAGE_ROUNDS=5000` makes a longer search.
"""

import asyncio
import contextlib
import inspect
import io
import json
import os
import random
import re
from pathlib import Path

import msgspec
import pytest
from PIL import Image

from tests.support.model import chunk
from tests.support.pdfs import pdf, put
from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.agent.context import messages_from
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.board import store as board
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.applying.journal import recover
from zhiling_tui.changes.applying.undo import undo
from zhiling_tui.changes.diffing.patch import patch
from zhiling_tui.changes.operations import edit
from zhiling_tui.changes.store import Changeset
from zhiling_tui.debug.added import vetted
from zhiling_tui.debug.cleanup import hooks_on_disk
from zhiling_tui.debug.digest import digest
from zhiling_tui.media.charts.chart import Chart
from zhiling_tui.media.charts.shape import shape
from zhiling_tui.media.charts.table import read_table
from zhiling_tui.media.store import keep
from zhiling_tui.plans.files import read_plan, set_todo
from zhiling_tui.providers.messages import Request, UserSaid
from zhiling_tui.providers.wire import stream_reply
from zhiling_tui.research.citations.entries import in_bibtex
from zhiling_tui.research.citations.markdown import in_markdown
from zhiling_tui.research.pdf.convert import convert
from zhiling_tui.research.web.fetch import Fetched
from zhiling_tui.research.web.page import page_text
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.export import as_markdown
from zhiling_tui.sessions.owner import Owner
from zhiling_tui.sessions.store import SessionFiles, Summary, list_sessions
from zhiling_tui.settings.endpoint import Endpoint
from zhiling_tui.settings.save import save_value
from zhiling_tui.ui.chat.history import History
from zhiling_tui.ui.text.markdown import render_markdown
from zhiling_tui.ui.text.mermaid import draw_diagram

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", 20))
VALUES = b'null true -1 0 1e999 NaN 99999999999999999999 "" [] {} [[]] [null] {"a":1} 2024-13-45 *a'.split()
VALUES += [
    rb'"\ud800"',
    rb'"\u0000"',
    rb'"\U99999999"',
    b"!!set {a}",
    b"!!int x",
    b"!!timestamp x",
    b"9" * 5000,
]
NESTS = [b"[]", b"{}", b"()", (b'{"a":', b"}"), (b"<div>", b"</div>"), (b"> ", b""), (b"- ", b""), b"**"]
CASES = {}


def damaged(data, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 1, 8, 60])
        word = chance.choice([*re.finditer(rb'"[^"\n]*"|\[[^][]*\]|{[^{}]*}|[\w.-]+|$', data[:5000])])
        opening, closing = (bytes([each]) if isinstance(each, int) else each for each in chance.choice(NESTS))
        start, end, new = chance.choice(
            [
                (start, start + 1, chance.randbytes(1)),
                (start, end, b""),
                (start, len(data), b""),
                (start, start, data[start:end] * chance.choice([2, 300])),
                (start, start, data[chance.randrange(len(data) + 1) :][:80]),
                (start, start, (data[start : start + 1].strip(b"\n") or b" ") * 50_000),
                (*word.span(), opening * (depth := chance.choice([30, 600, 3000])) + b"1" + closing * depth),
                *[(*word.span(), chance.choice(VALUES))] * 6,
            ]
        )
        data = data[:start] + new + data[end:]
    return data


def reads(name, good, slowness=1):
    """The reader is given the project and the file `name` in it, and must return something for `good`."""

    def add(reader):
        CASES[name] = reader, good if isinstance(good, bytes) else good.encode(), slowness
        return reader

    return add


def text_of(file):
    return file.read_text(errors="replace")


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


YAML = """language: zh  # mine
contextWindow: 32000
providers:
  lab: &a {baseUrl: "http://lab.invalid/v1", api: chat}
prices: {m: {input: 1.5, output: 2}}
mcpServers: {s: {command: run, args: [a, 1], env: {A: b}, timeout: 5}}
tools: {run_shell: {for_modes: [agent]}}
customAgentModes:
  - id: mine
    toolPolicy: readonly
    markdown: |
      中文
"""


@reads(".zhiling/settings.yaml", YAML, 2)
@reads(".zhiling/settings.json", '{"theme": "dark", "providers": {"lab": {"baseUrl": "x"}}, "bell": true}')
def settings(project, file):
    load_configuration(project)
    save_value(file, ["providers", "lab", "api"], "responses")
    return load_configuration(project)


@reads(".zhiling/modes/a.md", "---\nname: 审阅\ntoolPolicy: plan\nreuseBuiltinInstructions: true\n---\nDo.\n")
@reads(".agents/skills/a/SKILL.md", '---\nname: "a"\ndescription: >\n  Does it.\n---\n# Steps\n')
def modes_and_skills(project, _):
    configuration = load_configuration(project)
    return configuration.modes.custom.modes or configuration.skills


@reads("a.plan.md", (Path(__file__).parent / "plans/samples/marks.plan.md").read_bytes())
@reads("b.plan.md", (Path(__file__).parent / "plans/samples/yaml.plan.md").read_bytes())
def plan(_, file):
    return [set_todo(file, todo.id, "completed") for todo in read_plan(file).todos[:1]]


@reads(
    ".zhiling/board.md", "<!-- zhiling-board: 1 -->\n## To do\n- [ ] 甲 <!-- id: a -->\n  b\n## Done\n1. c\n"
)
def cards(project, _):
    return board.update(project, lambda cards: cards.move(cards.add("new").id, "done"))


OUTPUTS = [{"output_type": "stream", "text": ["1\n"]}, {"output_type": "display_data", "data": {"a/b": "c"}}]
CELL = {"cell_type": "code", "id": "a", "source": ["x = 1\n", "y"], "outputs": OUTPUTS, "execution_count": 1}


@reads("a.ipynb", json.dumps({"cells": [CELL], "nbformat": 4, "nbformat_minor": 5}, indent=1))
def notebook(_, file):
    data = edit.edit(file.name, file.read_bytes(), "x = 1", "x = 2\n⟦new cell: code⟧\nz", False)
    return edit.as_text(file.name, data)


EVENTS = [
    ev.Session(1, "s", "/p", "agent", time=1),
    ev.UserMessage("m", "hi", "agent", time=1),
    ev.TurnStarted(1),
    ev.Requested(),
    ev.Text("**So**"),
    ev.Replied([ev.Call("c", "run_shell", '{"command": "ls"}', opaque={"a": [1]})], ev.Usage(9, 1, cost=1)),
    ev.ToolStarted("c"),
    ev.Asked("q", "c", "command", "ls", ["allow"]),
    ev.Answered("q", "allow"),
    ev.ToolFinished("c", "a\nb", added=1),
    ev.Compacted("Before", 1, 10),
    ev.TurnEnded("done"),
]


@reads("s.jsonl", b"".join(map(ev.encode, EVENTS)))
@reads("s.json", msgspec.json.encode(Summary("s", "A title", "agent", "running", None, 1, 1.5, ("q",))))
@reads("s/owner.json", msgspec.json.encode(Owner(os.uname().nodename, 2**30, "/none", born="1")))
def session(project, file):
    files, history = SessionFiles(project, "s"), History()
    files.folder.mkdir(parents=True, exist_ok=True)
    files.summary.unlink(missing_ok=True)
    files.log.write_bytes(CASES["s.jsonl"][1])
    (files.folder.parent / file.relative_to(project)).write_bytes(file.read_bytes())
    events = files.read().events
    for event in events:
        history.add(event)
    shown = [entry.parts for entry in history.entries]
    return list_sessions(project) and (files.owner(), as_markdown(files), messages_from(events), shown)


def version(blob):
    return {"blob": blob, "size": 2, "mode": 420, "link": False}


STEP = {"path": "f", "before": version("a"), "after": version("b")}
CHANGE = {"path": "g", "base": None, "proposed": version("b"), "accepted": [1], "revision": "r"}
JOURNAL = {"id": "j", "jobs": [{"step": STEP, "scratch": "t"}], "new_folders": ["n"], "stale_folders": []}


@reads("store/index.json", json.dumps({"format": 1, "changes": [CHANGE], "undoable": [version("entry")]}))
@reads("store/journal.json", json.dumps(JOURNAL | {"started": True}))
@reads("store/blobs/entry", json.dumps({"steps": [STEP], "made_folders": ["n"]}))
def changeset(project, file):
    others = {name: good for name, (reader, good, _) in CASES.items() if reader is changeset}
    others |= {"store/blobs/a": b"a\n", "store/blobs/b": b"b\n", "tree/f": b"b\n"}
    for name, data in others.items():
        if project / name != file:
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_bytes(data)
    (project / "tree/g").unlink(missing_ok=True)
    changes = Changeset(project / "tree", project / "store")
    try:
        return recover(changes), list(patch(changes)), undo(changes), apply(changes)
    except OSError as error:  # a record may be whole and name a file that cannot be; the user is told which
        raise UserError(error.filename) from error


@reads(
    ".zhiling/debug/a.log",
    '{"hypothesis":"H1","timestamp":1.7e12,"location":"a:7","data":[1]}\nH2 x\n',
)
def debug_log(project, _):
    return digest(project, [], ["H1"])[1]


HOOKED = """def f(x):
    # ZHILING_DEBUG_HOOK BEGIN
    log("a", x)
    # ZHILING_DEBUG_HOOK END
    return x
print(1)  # ZHILING_DEBUG_HOOK
"""


@reads("a.py", HOOKED)
def hooks(project, file):
    found = list(hooks_on_disk(Changeset(project, project / "store")))
    return vetted(file.name, b"def f(x):\n    return x\n", file.read_bytes()) and found


CALL = {"index": 0, "id": "c", "extra_content": {"a": "b"}, "function": {"name": "f", "arguments": "{}"}}
CHAT = chunk({"content": "a", "reasoning_details": [{"text": "b"}]}) + chunk({"tool_calls": [CALL]}, "stop")
ITEMS = [
    {"type": "reasoning", "id": "r", "summary": [{"text": "a"}], "encrypted_content": "e"},
    {"type": "message", "content": [{"type": "output_text", "text": "b"}]},
    {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
]
USAGE = {"input_tokens": 9, "output_tokens": 1, "prompt_tokens": 9, "cost": 0.5}
RESPONSES = stream(
    {"type": "response.output_text.delta", "delta": "b"},
    *({"type": "response.output_item.done", "item": item} for item in ITEMS),
    {"type": "response.completed", "response": {"usage": USAGE}},
)
MESSAGES = stream(
    {"type": "message_start", "message": {"usage": USAGE}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "signature": "s"}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "a"}},
    {
        "type": "content_block_start",
        "index": 1,
        "content_block": {"type": "tool_use", "id": "c", "name": "f"},
    },
    {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "{}"}},
    *({"type": "content_block_stop", "index": index} for index in (0, 1)),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": USAGE},
    {"type": "message_stop"},
)


@reads("chat", CHAT + chunk(usage=USAGE))
@reads("responses", RESPONSES)
@reads("anthropic", MESSAGES)
async def wire(_, file):
    async def answer(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + file.read_bytes())
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        endpoint = Endpoint("p", "m", url, api=file.name)
        reply = await stream_reply(endpoint, Request("", [UserSaid("hi")], []), ev.encode)
    # What cannot be stored and read back would cost the session its log.
    msgspec.json.decode(
        ev.encode(ev.Replied(reply.calls, reply.usage, reply.model, reply.opaque)), type=ev.Replied
    )
    return reply.calls


MARKDOWN = r"""# 标题 *a* [b](c) `d` $\frac{x^2}{\sqrt{y_1}}$
> 1. e
>    - [x] ~~f~~ &#35; <br>

| a | b |
|--:|---|
| 1 | 中 |

```python
def f(): return "a"
```
$$
\begin{pmatrix} \alpha & \hat{b} \\ \text{c} \end{pmatrix} \left( \sum_{i=1}^n \right)
$$
"""


@reads("answer.md", MARKDOWN, 2)
def markdown(_, file):
    return render_markdown(text_of(file), 1 + file.stat().st_size % 90)


@reads("a.mermaid", "flowchart LR\n  A[开始] -->|yes| B{b}\n  B --> A\n", 20)
async def diagram(_, file):
    return await draw_diagram(text_of(file), 80)


@reads("a.csv", 'day,loss (%),run\n2024-02-03,"1,500.5",a\n2024-02-04,2e-3,b\n2024-02-05,NA,a\n')
@reads("a.json", '{"rows": [{"step": 1, "m": {"loss": 0.5}}, {"step": 2, "m": {"loss": 0.25}}]}')
def chart(_, file):
    asked = Chart(["line", "scatter", "bar", "histogram"][file.stat().st_size % 4])
    return shape(read_table(file, asked), asked)


@reads("a.bib", '@string{n = "Nature"}\n@article{k, title={A \\"{o} $x$}, journal=n # "a", doi={10.1000/x}}')
@reads("notes.md", "“A quoted claim” (a.pdf, p. 3-4), arXiv:2401.01234, [b](https://doi.org/10.1000/x)\n")
def citations(_, file):
    return (in_bibtex if file.suffix == ".bib" else in_markdown)(text_of(file))


@reads(
    "a.html",
    '<html><meta charset="gbk"><title>T</title><p>Some <a href="/b">words</a>.<table><td colspan="2">1',
    20,
)
def page(_, file):
    return page_text(Fetched("https://example.org/", "text/html", file.read_bytes()))


@reads("a.pdf", pdf(put(72, 72, "Title", 18) + put(72, 100, "Some words") + put(72, 120, "中文")), 10)
async def paper(_, file):
    return await convert(file, file.name, high=True)


def picture(project, file):
    return keep(project / "media", file.read_bytes())


for kind in ("png", "jpeg", "gif", "webp", "bmp", "tiff"):
    Image.radial_gradient("L").resize((16, 16)).save(saved := io.BytesIO(), kind, compression="tiff_lzw")
    reads(f"a.{kind}", saved.getvalue(), 2)(picture)


@pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")
@pytest.mark.parametrize("name", CASES)
async def test_damage_is_read_or_refused(project, name, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    (reader, good, slowness), file = CASES[name], project / name
    file.parent.mkdir(parents=True, exist_ok=True)

    async def read(data):
        file.write_bytes(data)
        result = reader(project, file)
        return await result if inspect.isawaitable(result) else result

    assert await read(good)
    for seed in range(ROUNDS // slowness):
        with contextlib.suppress(UserError, Refusal):
            await read(damaged(good, random.Random(f"{name} {seed}")))


def test_a_page_that_would_take_hours_is_refused(monkeypatch):
    monkeypatch.setattr("zhiling_tui.research.web.article.TIME_LIMIT", 1)
    with pytest.raises(Refusal, match="cannot be read"):
        page_text(Fetched("https://example.org/", "text/html", b"<p>a" + b" " * 10**6 + b"b"))
