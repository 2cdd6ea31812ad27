"""The providers that Zhiling knows by name. They are data, in `presets.yaml`."""

import os
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import yaml

from zhiling_tui.settings.schema import Api


class Preset(msgspec.Struct, rename="camel", frozen=True):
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


@cache
def presets() -> dict[str, Preset]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return msgspec.convert(
        yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), loader), dict[str, Preset]
    )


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
