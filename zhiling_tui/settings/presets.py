"""The providers that Zhiling knows by name. They are data, in `presets.yaml`."""

from functools import cache
from pathlib import Path

import msgspec
import yaml

from zhiling_tui.settings.schema import Api


class Preset(msgspec.Struct, rename="camel", frozen=True):
    title: str
    base_url: str
    mainland_url: str = ""  # a key works in only one of the two
    api: Api = "chat"
    keys: tuple[str, ...] = ()


@cache
def presets() -> dict[str, Preset]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return msgspec.convert(
        yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), loader), dict[str, Preset]
    )
