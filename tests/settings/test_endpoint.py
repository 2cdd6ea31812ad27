import msgspec
import pytest

from zhiling_tui.base.errors import UsageError
from zhiling_tui.providers.http import authorisation
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.settings.keys import save_key
from zhiling_tui.settings.presets import presets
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


def credentials(endpoint):
    return {name: value for name, value in authorisation(endpoint).items() if name != "anthropic-version"}


def test_a_relays_token_goes_to_the_relay_as_a_bearer(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://relay.example/api")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    assert credentials(chosen("anthropic:m")) == {"x-api-key": "key"}
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token")
    endpoint = chosen("anthropic:m")
    assert endpoint.base_url == "https://relay.example/api"
    assert credentials(endpoint) == {"Authorization": "Bearer token"}


@pytest.mark.parametrize("name", ["anthropic", "openai"])
def test_a_relays_key_never_goes_to_the_vendor_nor_the_vendors_to_a_relay(monkeypatch, name):
    own = presets()[name].base_url
    monkeypatch.setenv(f"{name.upper()}_BASE_URL", "https://relay.example/v1")
    monkeypatch.setenv(f"{name.upper()}_API_KEY", "for-the-relay")
    saved_earlier = chosen(model="m", providers={name: {"baseUrl": own}})
    assert not saved_earlier.key and "was not sent" in saved_earlier.key_source
    assert not chosen(model="m", providers={name: {"baseUrl": "https://other.example"}}).key
    assert chosen(model="m", providers={"x": {"baseUrl": "https://relay.example/v1"}}).key == "for-the-relay"
    save_key(name, "for-the-vendor")
    assert (chosen(f"{name}:m").base_url, chosen(f"{name}:m").key) == (own, "for-the-vendor")


@pytest.mark.parametrize(
    ("name", "variable", "url", "vendor"),
    [
        ("glm-plan", "ZAI_API_KEY", "https://api.z.ai/api/coding/paas/v4", "glm"),
        ("kimi-plan", "KIMI_API_KEY", "https://api.kimi.com/coding/v1", "kimi"),
        ("qwen-plan", "BAILIAN_CODING_PLAN_API_KEY", "https://coding-intl.dashscope.aliyuncs.com/v1", "qwen"),
        ("siliconflow", "SILICONFLOW_API_KEY", "https://api.siliconflow.cn/v1", "siliconflow"),
        ("gemini", "GOOGLE_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai", "gemini"),
    ],
)
def test_presets_find_their_address_and_key(monkeypatch, name, variable, url, vendor):
    monkeypatch.setenv(variable, "key")
    endpoint = chosen(f"{name}:m", maxOutputTokens=900)
    assert (endpoint.base_url, endpoint.key, endpoint.vendor, endpoint.max_output) == (
        url,
        "key",
        vendor,
        900,
    )


def test_siliconflows_international_site_is_known(monkeypatch):
    monkeypatch.setenv("SILICONFLOW_API_KEY", "key")
    endpoint = chosen(model="m", providers={"x": {"baseUrl": "https://api.siliconflow.com/v1"}})
    assert (endpoint.vendor, endpoint.key) == ("siliconflow", "key")


@pytest.mark.parametrize(
    "resource",
    ["lab", "lab.openai.azure.com"]
    + [
        f"https://lab.openai.azure.com{path}"
        for path in ("/", "/openai", "/openai/v1/", "/openai/deployments/d?v=1")
    ],
)
def test_azure_by_key(monkeypatch, resource):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key")
    with pytest.raises(UsageError, match="AZURE_OPENAI_ENDPOINT"):
        chosen("azure:d")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", resource)
    endpoint = chosen("azure:d")
    assert (endpoint.base_url, endpoint.model) == ("https://lab.openai.azure.com/openai/v1", "d")
    assert credentials(endpoint) == {"api-key": "key"}
    assert not chosen(model="d", providers={"x": {"baseUrl": "https://else.openai.azure.com/openai/v1"}}).key
