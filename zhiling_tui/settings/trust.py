"""A project's settings may come from a stranger. Those that could do harm count only once the user agrees."""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import Any

import msgspec

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder, project_state
from zhiling_tui.base.text import one_line
from zhiling_tui.settings.schema import Settings

# Any other key needs trust, so a new one is safe until it is thought about.
_HARMLESS = (
    "language",
    "theme",
    "bell",
    "mouse",
    "context_window",
    "custom_agent_modes",
    "agent_task_board_mode_enabled",
)


def needs_trust(name: str, value: Any, user: dict[str, Any]) -> bool:
    if name in ("model", "background_agent_model"):  # these forms name a provider, a download or a file
        return any(sign in value.lower() for sign in (":", "/", ".gguf"))
    if name == "tools":  # it could widen what the user narrowed
        return bool(value.keys() & user.get("tools", {}).keys())
    return name not in _HARMLESS and not (name.startswith("agent_allow") and value is False)


def describe(guarded: dict[str, Any]) -> list[str]:
    """Whole, since nothing may hide past the end of a clipped line."""
    keys = {field.name: field.encode_name for field in msgspec.structs.fields(Settings)}
    texts = {keys[name]: _spelled(value) for name, value in guarded.items()}
    return [f"{key}: {one_line(text, len(text))}" for key, text in texts.items()]


def _spelled(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), sort_keys=True, ensure_ascii=False)


def _record(guarded: dict[str, Any]) -> dict[str, object]:
    return {"version": 1, "digest": hashlib.sha256(_spelled(guarded).encode(errors="replace")).hexdigest()}


def is_trusted(project: Path, guarded: dict[str, Any]) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return bool(json.loads((project_state(project) / "trust.json").read_bytes()) == _record(guarded))
    return False


def trust(project: Path, guarded: dict[str, Any]) -> None:
    path = private_folder(project_state(project)) / "trust.json"
    write_atomically(path, json.dumps(_record(guarded)).encode(), mode=0o600)
