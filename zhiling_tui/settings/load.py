"""The settings in force for a project: the user's file, with the project's over it."""

from dataclasses import dataclass, field
from pathlib import Path

from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import config_home
from zhiling_tui.settings.document import Document, plain_key, read_source
from zhiling_tui.settings.schema import HARMLESS_KEYS, Settings


@dataclass
class Loaded:
    settings: Settings
    warnings: list[str] = field(default_factory=list)


def settings_file(folder: Path) -> Path:
    names = ("settings.yaml", "settings.yml", "settings.json")
    return next((folder / name for name in names if (folder / name).exists()), folder / names[0])


def _document(folder: Path) -> Document:
    path = settings_file(folder)
    return Document(path, read_source(path) if path.exists() else "")


def load_settings(project: Path) -> Loaded:
    user, local = _document(config_home()), _document(project / ".zhiling")
    values = user.fields(Settings, user.data)
    harmless = set(map(plain_key, HARMLESS_KEYS))
    for name, value in local.fields(Settings, local.data).items():
        if plain_key(name) in harmless:
            values[name] = value
        else:
            place = local.place([name])
            local.warnings.append(
                tr(f"{place} counts only in your own settings.", f"{place} 只在你的个人设置中生效。")
            )
    return Loaded(Settings(**values), user.warnings + local.warnings)
