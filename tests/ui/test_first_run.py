import json

import pytest

from tests.support.driver import until
from tests.support.model import ScriptedModel, Status
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.settings.keys import stored_keys
from zhiling_tui.settings.load import load_settings


@pytest.fixture
def server():
    scripted = ScriptedModel()
    yield scripted
    scripted.close()


@pytest.fixture
def only_presets(tmp_path, monkeypatch):
    def write(**presets):
        (path := tmp_path / "presets.json").write_text(json.dumps(presets))
        monkeypatch.setenv("ZHILING_PRESETS", str(path))

    return write


async def answer(user, question, *keys):
    await user.sees(question)
    await user.press(*keys, "enter")


async def test_with_no_model_the_first_screen_sets_one_up_and_no_message_is_lost(workspace, home, server):
    server.script("OK", "hello there")
    async with workspace() as user:
        await user.sees("Choose a model", "Qwen3 4B")
        await user.press("pagedown", "enter")
        await user.sees("Which GGUF?")
        await user.send("/no/such.gguf")
        await user.sees("✗", "A server")
        await user.press("escape")
        await user.send("hi")
        await user.sees("No model is set up")
        assert user.typed == "hi"
        await user.press("ctrl+p")
        await user.send("/model")
        await answer(user, "A server", "down", "down")
        await user.sees("address")
        await user.send(server.url + "/chat/completions")
        await answer(user, "Which format")
        await user.sees("API key")
        await user.send("a-key-typed-in")
        await answer(user, "Which model?")
        await user.misses("no model")
        await user.press("enter")
        await user.sees("hello there")
    assert server.headers[1]["Authorization"] == "Bearer a-key-typed-in"
    assert "a-key" not in (home / "config/zhiling/settings.yaml").read_text()


async def test_a_refused_key_is_mended_before_anything_is_saved(workspace, project, server, only_presets):
    abroad = server.url + "/abroad"
    only_presets(kimi={"title": "Kimi", "baseUrl": abroad, "mainlandUrl": server.url, "keys": ["K_API_KEY"]})
    server.script(Status(401, {"error": {"message": "sk-wrong-key has lapsed"}}), "OK")
    async with workspace() as user:
        await answer(user, "A provider", "down")
        await answer(user, "Which provider?")
        await answer(user, "Mainland China")
        await user.sees("API key")
        await user.type("sk-wrong-key")
        assert "sk-wrong" not in user.screen
        await user.press("enter")
        await answer(user, "Which model?")
        await user.sees("lapsed")
        assert "sk-wrong" not in user.screen
        assert not stored_keys() and not load_settings(project).settings.providers
        await answer(user, "Change the key", "down")
        await user.sees("API key")
        await user.send("sk-right-key")
        await user.sees("scripted answered")
        await user.misses("no model")
    endpoint = choose_endpoint(load_settings(project).settings)
    assert (endpoint.base_url, endpoint.key, endpoint.vendor) == (server.url, "sk-right-key", "kimi")


async def test_a_found_key_comes_first_and_a_local_server_gets_none(
    workspace, project, server, only_presets, monkeypatch
):
    only_presets(
        ollama={"title": "Ollama", "baseUrl": server.url + "/local"},
        deepseek={"title": "DeepSeek", "baseUrl": server.url, "keys": ["DEEPSEEK_API_KEY"]},
    )
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-in-a-variable")
    server.script("OK")
    async with workspace() as user:
        await user.sees("found in DEEPSEEK_API_KEY", "Ollama?")
        assert not server.requests
        await user.press("enter")
        await answer(user, "Which model?")
        await user.misses("no model")
        assert server.headers[0]["Authorization"] == "Bearer sk-in-a-variable"
        assert not stored_keys()
        server.script("OK")
        await user.send("/model")
        await answer(user, "Ollama?", "down", "down", "down")
        await answer(user, "Which model?")
        await until(lambda: user.app.workspace.session.state.model == "ollama:scripted")
    assert "Authorization" not in server.headers[1]


async def test_switching_provider_and_effort(workspace, project, server, settings):
    providers = f"  a: {{baseUrl: '{server.url}/a'}}\n  b: {{baseUrl: '{server.url}'}}"
    settings(f"provider: a\nmodel: m\nproviders:\n{providers}\n")
    server.script("OK")
    async with workspace() as user:
        await user.send("/model")
        await answer(user, "Reasoning effort…", "down")
        await answer(user, "costs more", "down", "down")
        await until(
            lambda: user.app.workspace.setup.endpoint and user.app.workspace.setup.endpoint.effort == "low"
        )
        await user.send("/model")
        await answer(user, "Now: m", "down", "down")
        await answer(user, "Which model?")
        await until(lambda: user.app.workspace.session.state.model == "b:scripted")
    assert load_settings(project).settings.provider == "b"


async def test_azure_asks_for_a_resource_a_key_and_a_deployment(workspace, project, server, only_presets):
    only_presets(azure={"title": "Azure", "baseUrl": "https://*.invalid/openai/v1", "keys": ["AZ_API_KEY"]})
    server.script("OK")
    root = server.url.removesuffix("/v1")
    async with workspace() as user:
        await answer(user, "A provider", "down")
        await answer(user, "Which provider?")
        for question, text in [("resource", root), ("API key", "an-azure-key"), ("deployment", "mine")]:
            await user.sees(question)
            await user.send(text)
        await user.sees("mine answered")
        await user.misses("no model")
    assert server.headers[0]["api-key"] == "an-azure-key" and "Authorization" not in server.headers[0]
    endpoint = choose_endpoint(load_settings(project).settings)
    assert (endpoint.base_url, endpoint.model, endpoint.key) == (f"{root}/openai/v1", "mine", "an-azure-key")


async def test_a_relays_token_is_offered_for_the_relay(workspace, project, server, only_presets, monkeypatch):
    vendor = {"title": "Vendor", "baseUrl": "https://vendor.invalid/v1", "urlVariable": "V_BASE_URL"}
    only_presets(vendor=vendor | {"keys": ["V_AUTH_TOKEN"]})
    monkeypatch.setenv("V_BASE_URL", server.url)
    monkeypatch.setenv("V_AUTH_TOKEN", "a-relays-token")
    server.script("OK")
    async with workspace() as user:
        await user.sees(server.url.split("/")[2], "found in V_AUTH_TOKEN")
        await user.press("enter")
        await answer(user, "Which model?")
        await user.misses("no model")
    endpoint = choose_endpoint(load_settings(project).settings)
    assert (endpoint.base_url, endpoint.key) == (server.url, "a-relays-token") and not stored_keys()
