"""The providers that Zhiling knows by name. They are data, in `presets.yaml`."""

import os
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import yaml

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.settings.document import QUICK_LOADER
from zhiling_tui.settings.schema import Api


class Preset(msgspec.Struct, rename="camel", frozen=True):
    """A provider that Zhiling knows by name."""

    title: str
    base_url: str
    mainland_url: str = ""  # a key works in only one of the two
    api: Api = "chat"
    keys: tuple[str, ...] = ()

    @property
    def is_local(self) -> bool:
        return not self.keys

    def key_variable(self) -> str:
        """The first of the usual variables that is set."""
        return next((name for name in self.keys if os.environ.get(name, "").strip()), "")


def presets() -> dict[str, Preset]:
    """ZHILING_PRESETS names a file to use instead, such as a site's own."""
    return _read(Path(os.environ.get("ZHILING_PRESETS") or Path(__file__).with_suffix(".yaml")))


@cache
def _read(path: Path) -> dict[str, Preset]:
    try:
        return msgspec.convert(yaml.load(path.read_bytes(), QUICK_LOADER), dict[str, Preset])
    except (OSError, yaml.YAMLError, msgspec.ValidationError) as error:
        cause = one_line(str(error))
        raise UsageError(
            tr(
                f"Cannot use {path} ({cause}). Mend it, or unset ZHILING_PRESETS.",
                f"无法使用 {path}（{cause}）。请修正，或取消 ZHILING_PRESETS。",
            )
        ) from None


def vendor_at(url: str) -> str:
    """The hosted preset at this address. A local port says nothing about what listens there."""
    for name, preset in presets().items():
        own = [_host(each) for each in (preset.base_url, preset.mainland_url) if each]
        if not preset.is_local and _host(url) in own:
            return name
    return ""


def _host(url: str) -> tuple[str | None, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None, None
