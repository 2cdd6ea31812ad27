"""No key reaches the log, a client, the model or a spool, however the text around it is cut."""

import json
import random

import pytest

from tests.support.model import call
from tests.view.engines import open_engine
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.changes.operations.browse import LINE_WIDTH
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.redaction import EventRedactor
from zhiling_tui.settings.redaction import HIDDEN_KEY, StreamRedactor, redact
from zhiling_tui.shell.output import HEAD_BYTES, Output

KEY = "sk-4f9a1c77e2b83d05aa19c6e0d2f7b1s"  # it ends as it starts


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", KEY)


async def exposed(engine):
    await engine.agent.log.flush()
    return engine.agent.log.files.log.read_text() + json.dumps(engine.model.requests)


def test_pieces_come_out_as_the_whole_text_would():
    chance, keys = random.Random(1), {KEY, f"{KEY}-more", "short-k3y"}
    for _ in range(500):
        text = "".join(chance.choices([*sorted(keys), "s", "sk-", " ", "-mo", "中"], k=6))
        cuts = sorted(chance.choices(range(len(text)), k=8))
        stream = StreamRedactor()
        pieces = [stream.feed(text[a:b], keys) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        assert "".join(pieces) + stream.finish(keys) == redact(text, keys)


def test_what_clipping_leaves_of_a_key_is_hidden_but_a_vendors_prefix_is_not():
    assert redact(f"a {KEY[:20]}\n{KEY[-17:]} b {KEY[:9]}…", {KEY}) == "a #\n# b #…".replace("#", HIDDEN_KEY)
    assert redact("starts with sk-ant-api03-", {f"sk-ant-api03-{KEY}"}) == "starts with sk-ant-api03-"


def test_signed_provider_data_with_a_key_is_left_out_whole():
    redactor, clean = EventRedactor(), ev.Replied(opaque={"thinking": "fine"})
    assert redactor.feed(ev.Replied(opaque={"thinking": KEY}), {KEY}) == [ev.Replied()]
    assert redactor.feed(clean, {KEY}) == [clean]


async def test_a_key_streamed_in_pieces(engine):
    heard = []
    engine.agent.log.listeners.add(heard.append)
    await engine.turn(["It is ", *KEY, ", as it says"])
    await engine.turn("ok")
    assert KEY[:8] not in await exposed(engine) + b"".join(heard).decode()
    assert engine.events(ev.Text)[0].text == f"It is {HIDDEN_KEY}, as it says"


async def test_a_call_runs_as_made_and_is_logged_without_its_key(engine):
    await engine.results(call("write_file", path="a", content=KEY))
    assert engine.pending["a"].strip() == KEY.encode()
    assert KEY not in await exposed(engine)


async def test_a_restart_never_runs_the_redacted_copy(engine, model):
    plan = call("write_plan", name="p", overview=KEY, todos=[{"id": 1, "content": "x"}], body="")
    await engine.turn([call("ask_user", question="?"), plan], "ok")
    await engine.agent.log.close()
    restarted = await open_engine(engine.agent.log.files, model)
    await restarted.answer("yes")
    await restarted.agent.log.close()
    assert model.results()[-1].startswith("Not run: the call held an API key")


async def test_a_key_cut_by_a_clipped_line_or_standing_in_guidance(engine, project):
    (project / "AGENTS.md").write_text(f"Use {KEY}")
    (project / "long").write_text("x" * (LINE_WIDTH - 12) + KEY)
    [result] = await engine.results(call("read_file", path="long"))
    assert f"{HIDDEN_KEY}…" in result and KEY[:8] not in await exposed(engine)


async def test_the_end_of_a_commands_output_is_not_held_back(engine):
    engine.agent.permissions.turn = Allowed(shell=True)
    assert (await engine.shell("printf 'a ask'", outside=True)).startswith("a ask\n")


def test_a_key_split_between_chunks_saves_and_the_clipped_middle():
    output, spooled = Output({KEY}), b""
    for chunk in ("x" * (HEAD_BYTES - 10) + KEY[:10], KEY[10:] + "y" * 50_000):
        output.add(chunk.encode())
        spooled += output.take_unsaved()
    assert output.clipped and KEY[:4] not in output.text()
    assert spooled.decode().strip("xy") == HIDDEN_KEY
