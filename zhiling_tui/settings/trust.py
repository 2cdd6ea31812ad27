"""A project's settings may come from a stranger. Those that could do harm count only once the user agrees."""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import Any

import msgspec

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder, project_state, state_home
from zhiling_tui.base.text import one_line
from zhiling_tui.settings.schema import Settings

# Besides settings, these wait for trust. Each is a list of lines, with a record of its own.
ALLOWED, PROJECT_HOOKS, IMPORTS, CLAUDE_HOOKS = _LISTS = "allowed", "hooks", "imports", "claude-hooks"
# Any other key needs trust, so a new one is safe until it is thought about.
_HARMLESS = (
    "language",
    "theme",
    "bell",
    "notify",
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
    texts = [f"{keys[name]}: {_spelled(value)}" for name, value in guarded.items() if name not in _LISTS]
    texts += [f"{title_of(name)}: {line}" for name in _LISTS for line in guarded.get(name, ())]
    return [one_line(text, len(text)) for text in texts]


def title_of(subject: str) -> str:
    return {
        ALLOWED: tr("allow", "允许"),
        PROJECT_HOOKS: tr("hook", "钩子"),
        IMPORTS: tr("import", "导入"),
        CLAUDE_HOOKS: tr("hook in ~/.claude", "~/.claude 中的钩子"),
    }[subject]


def _spelled(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), sort_keys=True, ensure_ascii=False)


def _record(guarded: dict[str, Any]) -> dict[str, object]:
    return {"version": 1, "digest": hashlib.sha256(_spelled(guarded).encode(errors="replace")).hexdigest()}


def _records(project: Path, guarded: dict[str, Any]) -> dict[Path, dict[str, object]]:
    """The user's own hooks are answered for once, whatever the project."""
    records = {}
    if settings := {name: value for name, value in guarded.items() if name not in _LISTS}:
        records[project_state(project) / "trust.json"] = _record(settings)
    for name in guarded.keys() & _LISTS:
        folder = state_home() if name == CLAUDE_HOOKS else project_state(project)
        records[folder / f"trust-{name}.json"] = _record({name: guarded[name]})
    return records


def _is_recorded(project: Path, guarded: dict[str, Any], **more: object) -> bool:
    with contextlib.suppress(OSError, ValueError):
        records = _records(project, guarded).items()
        return all(json.loads(path.read_bytes()) == record | more for path, record in records)
    return False


def _save(project: Path, guarded: dict[str, Any], **more: object) -> None:
    for path, record in _records(project, guarded).items():
        private_folder(path.parent)
        write_atomically(path, json.dumps(record | more).encode(), mode=0o600)


def is_trusted(project: Path, guarded: dict[str, Any]) -> bool:
    return _is_recorded(project, guarded)


def trust(project: Path, guarded: dict[str, Any]) -> None:
    _save(project, guarded)


def is_declined(project: Path, guarded: dict[str, Any]) -> bool:
    return _is_recorded(project, guarded, declined=True)


def decline(project: Path, guarded: dict[str, Any]) -> None:
    """So that the question is not put again, until they change or the user asks."""
    _save(project, guarded, declined=True)


def reminders(project: Path, untrusted: dict[str, Any]) -> list[str]:
    """One warning for the lists that wait, unless the user has said no."""
    waiting = [n for n in _LISTS if n in untrusted and not is_declined(project, {n: untrusted[n]})]
    counts = ", ".join(f"{title_of(name)} ×{len(untrusted[name])}" for name in waiting)
    text = tr(
        f"Not in force until you trust them ({counts}): `zhiling trust`, or /trust.",
        f"以下内容在你信任之前不会生效（{counts}）：请运行 `zhiling trust` 或 /trust。",
    )
    return [text] if waiting else []
