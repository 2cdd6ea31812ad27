"""The settings in force for a project: the user's file, with the project's over it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from zhiling_tui.base.errors import UsageError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import config_home
from zhiling_tui.settings.document import SettingsDocument, plain_key, read_source
from zhiling_tui.settings.policy import POLICY_KEYS, Policy
from zhiling_tui.settings.schema import McpServer, ProjectMcpServer, Settings
from zhiling_tui.settings.trust import is_trusted, needs_trust


@dataclass
class Loaded:
    """The settings in force, with their warnings and what the project's file sets."""

    settings: Settings
    warnings: list[str]
    untrusted: dict[str, Any]  # what the project sets, and does not count yet
    set_by_project: dict[str, str]  # the place of each key, spelled plainly
    custom_modes: list[tuple[SettingsDocument, list[Any]]]  # each file's `customAgentModes`
    policy: Policy


def settings_folders(project: Path) -> tuple[Path, Path]:
    return config_home(), project / ".zhiling"


def settings_file(folder: Path) -> Path:
    names = ("settings.yaml", "settings.yml", "settings.json")
    present = {path.name.lower(): path for path in sorted(folder.glob("[sS]*.*"))}
    return next((present[name] for name in names if name in present), folder / names[0])


def _document(folder: Path) -> SettingsDocument:
    path = settings_file(folder)
    return SettingsDocument(path, read_source(path) if path.exists() else "")


def _shared_servers(project: Path) -> tuple[dict[str, McpServer], str, list[str]]:
    """Those of `.mcp.json`, their place, and warnings. Other programs use it too, so no fault is fatal."""
    path = project / ".mcp.json"
    try:
        if not path.exists():
            return {}, "", []
        document = SettingsDocument(path, read_source(path))
        ours = {key: value for key, value in document.data.items() if plain_key(key) == "mcpservers"}
        if not ours and all(isinstance(server, dict) for server in document.data.values()):
            ours = {
                "mcpServers": document.data.get("servers", document.data)
            }  # the bare form, or an editor's
        servers = document.fields(Settings, ours).get("mcp_servers", {})
        return servers, document.place(["mcpServers"]), document.warnings
    except (UsageError, OSError) as error:
        return {}, "", [explain(error)]


def _policy(project: Path, user_file: SettingsDocument, project_file: SettingsDocument) -> Policy:
    is_set = any(plain_key(key) in POLICY_KEYS for key in (*user_file.data, *project_file.data))
    if not (is_set or any(os.path.lexists(folder / ".claude") for folder in (project, Path.home()))):
        return Policy()
    from zhiling_tui.settings.policy_files import read_policy

    return read_policy(project, user_file, project_file)


def load_settings(project: Path) -> Loaded:
    documents = user_file, project_file = tuple(map(_document, settings_folders(project)))
    user, local = (document.fields(Settings, document.data) for document in documents)
    custom_modes = [
        (user_file, user.pop("custom_agent_modes", [])),
        (project_file, local.pop("custom_agent_modes", [])),
    ]
    for name in ("permissions", "hooks", "disable_all_hooks"):
        user.pop(name, None)
        local.pop(name, None)
    policy = _policy(project, user_file, project_file)
    as_typed = {plain_key(key): str(key) for key in project_file.data}
    places = {plain_key(name): project_file.place([as_typed[plain_key(name)]]) for name in local}
    shared, shared_place, shared_warnings = _shared_servers(project)
    shared = {name: server for name, server in shared.items() if name not in user.get("mcp_servers", {})}
    if servers := shared | local.pop("mcp_servers", {}):
        local["mcp_servers"] = {name: ProjectMcpServer(**asdict(each)) for name, each in servers.items()}
        places.setdefault("mcpservers", shared_place)
    untrusted = {name: value for name, value in local.items() if needs_trust(name, value, user)}
    if untrusted and is_trusted(project, untrusted):
        untrusted = {}
    warnings = user_file.warnings + project_file.warnings + shared_warnings + policy.warnings
    set_by_project = {}
    for name, value in local.items():
        place = places[plain_key(name)]
        if name in untrusted:
            warnings.append(
                tr(
                    f"{place} is ignored until you trust this project: `zhiling trust`, or /trust.",
                    f"{place} 在你信任此项目之前不会生效：请运行 `zhiling trust` 或 /trust。",
                )
            )
        else:
            set_by_project[plain_key(name)] = place
            user[name] = user.get(name, {}) | value if isinstance(value, dict) else value
    settings = Settings(**user)
    settings.additional_directories += policy.folders
    return Loaded(settings, warnings, untrusted | policy.untrusted, set_by_project, custom_modes, policy)
