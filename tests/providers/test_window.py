"""Windows that only a server's native routes tell, and Ollama's silent dropping of messages."""

import json

import pytest

from tests.support.model import ScriptedModel, call, chunk
from zhiling_tui.agent.model import Model
from zhiling_tui.providers.messages import ProviderError, Request, TooLarge, UserSaid
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.schema import Settings

LISTING = {"/v1/models": {"data": [{"id": "scripted:latest"}, {"id": "other"}]}}


def load(model, window):
    """Ollama, on a port that is not its own."""
    loaded = [{"name": "other", "context_length": 99}, {"name": "scripted:latest", "context_length": window}]
    model.pages = LISTING | {"/api/ps": {"models": loaded if window else []}}


async def ask(line, text="hi", **settings):
    events = []
    reply = await line.ask(Settings(**settings), "", Request("s", [UserSaid(text)], []), events.append)
    return reply.usage.window, [event.text for event in events if isinstance(event, ev.Notice)]


async def test_the_window_is_read_once_the_first_request_has_loaded_the_model(model):
    load(model, 0)
    model.script(lambda _: load(model, 4096) or "ok", "ok", "ok")
    line = Model()
    window, (notice,) = await ask(line)
    assert window == 4096 and "4,096" in notice and "OLLAMA_CONTEXT_LENGTH" in notice
    assert await ask(line, context_window=128_000) == (4096, [])
    assert await ask(line, context_window=2000) == (2000, [])


async def test_what_would_not_fit_is_not_sent_until_ollama_has_room(model):
    load(model, 512)
    line = Model()
    with pytest.raises(TooLarge, match=r"window of 512.*OLLAMA_CONTEXT_LENGTH"):
        await ask(line, "word " * 900)
    assert not model.requests
    load(model, 64_000)
    model.script("ok")
    assert await ask(line, "word " * 900) == (64_000, [])


async def test_a_reply_to_a_request_that_cannot_have_fitted_is_not_used(model):
    load(model, 0)
    model.script(lambda _: load(model, 512) or call("run_shell", command="true"))
    with pytest.raises(TooLarge):
        await ask(Model(), "word " * 900)


async def test_a_low_count_gives_away_an_ollama_that_tells_no_window(model):
    load(model, None)
    model.script("ok", "ok")
    line = Model()
    assert await ask(line, "word " * 900) == (0, [])
    assert "dropped" in (await ask(line, "word " * 2000))[1][0]


async def test_the_task_outlives_a_conversation_larger_than_the_window(engine, model, project):
    window = 8000
    load(model, window)

    def read(number):
        def step(request):
            usage = {"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": 9}
            function = call("read_file", path=f"{number}.txt")
            return chunk({"tool_calls": [{"id": "c", "function": function}]}, "tool_calls", usage=usage)

        (project / f"{number}.txt").write_text("some words on a line\n" * 200)
        return step

    await engine.turn(*map(read, range(8)), "ok", text="Count the herons.")
    assert engine.state.last_turn.outcome == "done" and engine.events(ev.Compacted)
    assert all(len(json.dumps(each)) // 4 < window and "herons" in str(each) for each in model.requests)


async def test_lm_studio_tells_the_loaded_window_in_its_own_list(model):
    loaded = [{"id": "scripted", "config": {"context_length": 8192}}]
    model.pages = LISTING | {
        "/api/ps": {"error": "Unexpected endpoint or method."},
        "/api/v1/models": {
            "models": [{"key": "scripted", "max_context_length": 99, "loaded_instances": loaded}]
        },
    }
    model.script("ok")
    assert await ask(Model()) == (8192, [])


async def test_an_ollama_that_was_down_at_first_is_still_recognised(model):
    line, port = Model(), model._server.server_port
    model.close()
    with pytest.raises(ProviderError):
        await ask(line)
    restarted = ScriptedModel(port)
    try:
        load(restarted, 64_000)
        restarted.script("ok")
        assert await ask(line) == (64_000, [])
    finally:
        restarted.close()
