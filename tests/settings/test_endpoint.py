import msgspec
import pytest

from zhiling_tui.base.errors import UsageError
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.settings.keys import save_key
from zhiling_tui.settings.schema import Settings


def chosen(session_model="", **settings):
    return choose_endpoint(msgspec.convert(settings, Settings), session_model)


def test_a_preset_needs_no_entry(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from-the-variable")
    endpoint = chosen(provider="anthropic", model="m", reasoningEffort="high")
    assert (endpoint.api, endpoint.vendor, endpoint.effort) == ("anthropic", "anthropic", "high")
    assert (endpoint.key, endpoint.key_source) == ("from-the-variable", "ANTHROPIC_API_KEY")
    save_key("anthropic", "pasted-later")
    assert chosen("anthropic:m").key == "pasted-later"


@pytest.mark.parametrize(
    ("name", "url", "vendor", "key"),
    [
        ("mine", "https://API.moonshot.cn/v1", "kimi", "usual"),
        ("kimi", "https://relay.example/v1", "kimi", ""),
        ("mine", "https://api.moonshot.cn.example/v1", "", ""),
        ("mine", "http://localhost:11434/v1", "", ""),
        ("mine", "http://[", "", ""),
    ],
)
def test_the_vendor_and_who_gets_its_key(monkeypatch, name, url, vendor, key):
    monkeypatch.setenv("MOONSHOT_API_KEY", "usual")
    endpoint = chosen(model="m", providers={name: {"baseUrl": url, "api": "responses"}})
    assert (endpoint.vendor, endpoint.key, endpoint.api) == (vendor, key, "responses")


def test_a_model_named_like_a_preset_stays_with_its_server(monkeypatch):
    assert chosen(provider="ollama", model="qwen:7b").provider == "ollama"
    assert chosen("ollama:qwen:7b").model == "qwen:7b"
    monkeypatch.setenv("ZHILING_BASE_URL", "http://lab.example/v1")
    assert chosen("qwen:7b").base_url == "http://lab.example/v1"
    monkeypatch.setenv("ZHILING_MODEL", "qwen:7b")
    providers = {"qwen": {"baseUrl": "https://qwen.example"}}
    assert chosen(providers=providers).model == "qwen:7b"
    assert chosen("qwen:max", providers=providers).provider == "qwen"


def test_the_format_from_the_environment(monkeypatch):
    monkeypatch.setenv("ZHILING_BASE_URL", "https://api.deepseek.com/anthropic")
    monkeypatch.setenv("ZHILING_API", " Anthropic")
    assert (chosen("m").api, chosen("m").vendor) == ("anthropic", "deepseek")
    monkeypatch.setenv("ZHILING_API", "soap")
    with pytest.raises(UsageError, match="chat, responses or anthropic"):
        chosen("m")
