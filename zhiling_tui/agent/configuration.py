"""Settings, modes and keys, read together."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from zhiling_tui.base.errors import UsageError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.modes.catalog import Modes
from zhiling_tui.modes.custom import CustomModes
from zhiling_tui.settings.keys import child_environment, known_keys
from zhiling_tui.settings.load import load_settings
from zhiling_tui.settings.schema import Settings


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    modes: Modes
    keys: set[str]
    warnings: list[str]
    untrusted: dict[str, Any]

    @property
    def environment(self) -> dict[str, str]:
        return child_environment(self.settings, self.keys)


def load_configuration(project: Path, last: Configuration | None = None) -> Configuration:
    """With `last`, what is broken now stays as it was, and is a warning."""
    try:
        loaded = load_settings(project)
        keys = known_keys(loaded.settings)
    except (UsageError, OSError) as error:
        if last is None:
            raise
        return replace(
            last, warnings=[explain(error) + tr(" The last good settings stay.", "仍沿用上一次正确的设置。")]
        )
    custom = CustomModes(loaded, last.modes.custom if last else None)
    return Configuration(
        loaded.settings, Modes(custom), keys, loaded.warnings + custom.warnings, loaded.untrusted
    )
