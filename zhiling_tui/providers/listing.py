"""What a server says about its models."""

from typing import Any

from zhiling_tui.providers.http import get_json
from zhiling_tui.settings.endpoint import Endpoint

# The window in use comes before a model's ceiling. What it was trained for says nothing of the server.
_WINDOW_FIELDS = (
    "loaded_instances.config.context_length",
    "meta.n_ctx",
    "n_ctx",
    "max_model_len",
    "context_length",
    "context_window",
    "token_limits.context_window",
    "top_provider.context_length",
    "max_input_tokens",
)


async def list_models(endpoint: Endpoint) -> dict[str, int | None]:
    """Each model's name, and its context window where the server tells it."""
    if endpoint.vendor == "azure":
        return {}  # it lists what could be deployed, but a request names a deployment
    body = await get_json(endpoint, "/models?limit=1000" if endpoint.api == "anthropic" else "/models")
    entries = (body.get("data") or body.get("models")) if isinstance(body, dict) else body
    models = {}
    for entry in entries if isinstance(entries, list) else []:
        if isinstance(entry, dict) and (name := entry.get("id") or entry.get("key")):
            name = str(name).removeprefix("models/" if endpoint.vendor == "gemini" else "")
            models[name] = next(filter(None, (size_at(entry, path) for path in _WINDOW_FIELDS)), None)
    return models


def size_at(value: Any, path: str) -> int | None:
    for name in path.split("."):
        value = value[0] if isinstance(value, list) and value else value
        value = value.get(name) if isinstance(value, dict) else None
    return value if type(value) is int and value > 0 else None
