"""What a server says about its models."""

from zhiling_tui.providers.http import get_json
from zhiling_tui.settings.endpoint import Endpoint

_WINDOW_FIELDS = ("context_length", "context_window", "max_model_len", "n_ctx")


async def list_models(endpoint: Endpoint) -> dict[str, int | None]:
    """Each model's name, and its context window where the server tells it."""
    body = await get_json(endpoint, "/models")
    entries = body.get("data") if isinstance(body, dict) else None
    models = {}
    for entry in entries if isinstance(entries, list) else []:
        if isinstance(entry, dict) and entry.get("id"):
            facts = entry | (entry["meta"] if isinstance(entry.get("meta"), dict) else {})
            windows = (facts.get(name) for name in _WINDOW_FIELDS)
            models[str(entry["id"])] = next((size for size in windows if isinstance(size, int)), None)
    return models
