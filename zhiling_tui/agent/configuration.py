"""Settings, modes and keys, read together."""

from dataclasses import dataclass
from pathlib import Path

from zhiling_tui.modes.catalog import Modes
from zhiling_tui.settings.keys import child_environment, known_keys
from zhiling_tui.settings.load import load_settings
from zhiling_tui.settings.schema import Settings


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    modes: Modes
    keys: set[str]
    warnings: list[str]

    @property
    def environment(self) -> dict[str, str]:
        return child_environment(self.settings, self.keys)


def load_configuration(project: Path) -> Configuration:
    loaded = load_settings(project)
    return Configuration(loaded.settings, Modes(), known_keys(loaded.settings), loaded.warnings)
