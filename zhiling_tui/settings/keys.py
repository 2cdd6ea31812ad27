"""API keys: where they are kept, and keeping them out of everything else."""

import os
import re
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.paths import config_home, private_folder
from zhiling_tui.settings.document import SettingsDocument, read_source
from zhiling_tui.settings.redaction import HIDDEN_KEY
from zhiling_tui.settings.save import save_value
from zhiling_tui.settings.schema import Settings

_KEY_VARIABLE = re.compile(r"_(API_KEY|AUTH_TOKEN)$")
# Anything shorter is a placeholder such as "none", and hiding it would garble ordinary text.
_SHORTEST_KEY = 8
# Local servers take any key, and their manuals suggest such as "lm-studio" or "sk-no-key-required".
# Only a key made of nothing but these words is no secret: one that merely looks simple may be a password.
_PLACEHOLDER = re.compile(
    r"(?:[-_. ]|sk|lm|studio|ollama|vllm|llama|cpp|localhost|local|api|key|token|none|not|no|needed|required"
    r"|used|unused|empty|dummy|fake|placeholder|anything|your|here)++",
    re.IGNORECASE,
)


def keys_file() -> Path:
    return config_home() / "keys.yaml"


def stored_keys() -> dict[str, str]:
    path = keys_file()
    data = SettingsDocument(path, read_source(path)).data if path.exists() else {}
    return {str(name): str(key).strip() for name, key in data.items() if key}


def save_key(provider: str, key: str) -> None:
    private_folder(config_home())
    save_value(keys_file(), [provider], key, mode=0o600)


def is_key_variable(variable: str, settings: Settings) -> bool:
    named = [settings.web_search.api_key_env, *(each.api_key_env for each in settings.providers.values())]
    return bool(_KEY_VARIABLE.search(variable)) or variable in named


def known_keys(settings: Settings) -> set[str]:
    from_environment = {
        value.strip() for name, value in os.environ.items() if is_key_variable(name, settings)
    }
    return {key for key in from_environment | set(stored_keys().values()) if is_secret(key)}


def is_secret(key: str) -> bool:
    return len(key) >= _SHORTEST_KEY and not _PLACEHOLDER.fullmatch(key)


def refuse_hidden_key(command: str) -> None:
    """A command would run with the placeholder itself, and might write it over the real key."""
    if HIDDEN_KEY in command:
        raise Refusal(
            f"Not run: {HIDDEN_KEY} only stands for a key that you may not see. Have the command read the "
            "key from its file, or ask the user to run it. To search for that very text, leave out a bracket."
        )


def child_environment(settings: Settings, keys: set[str]) -> dict[str, str]:
    return without_keys(dict(os.environ), settings, keys)


def without_keys(environment: dict[str, str], settings: Settings, keys: set[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if not is_key_variable(name, settings) and value.strip() not in keys
    }
