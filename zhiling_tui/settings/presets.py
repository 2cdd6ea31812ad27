"""The providers that Zhiling knows by name. They are data, in `presets.yaml`."""

import os
from fnmatch import fnmatchcase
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
    # The other region's address, where there are two. A key works in only one of them.
    mainland_url: str = ""
    international_url: str = ""
    api: Api = "chat"
    keys: tuple[str, ...] = ()
    url_variable: str = ""  # when it is set, the keys in the environment belong to that address
    vendor: str = ""  # for a coding plan, the preset whose models it serves

    @property
    def is_local(self) -> bool:
        return not self.keys

    @property
    def has_regions(self) -> bool:
        return bool(self.mainland_url or self.international_url)

    @property
    def needs_resource(self) -> bool:
        """Whether each customer has an address of their own."""
        return "*" in self.base_url

    def is_at(self, url: str) -> bool:
        """Whether this is one of the vendor's own hosts."""
        host, port = _host(url)
        own = (_host(each) for each in (self.base_url, self.mainland_url, self.international_url) if each)
        return any(fnmatchcase(host, own_host) and port == own_port for own_host, own_port in own)

    def paired_url(self) -> str:
        """The address that the environment gives for its keys, if any."""
        url = os.environ.get(self.url_variable, "").strip()
        return self.resource_url(url) if url and self.needs_resource else url

    def resource_url(self, resource: str) -> str:
        """The API's address, from a resource's name or from any address that the vendor's portal shows."""
        if "." not in resource and "/" not in resource:
            return self.base_url.replace("*", resource)
        scheme, _, rest = resource.rpartition("://")
        path = urlsplit(self.base_url).path
        first_folder = f"/{path.split('/')[1]}/"
        root = f"{rest.rstrip('/')}/".partition(first_folder)[0].rstrip("/")
        return f"{scheme or 'https'}://{root}{path}"

    def key_variable(self) -> str:
        """The first of the usual variables that is set. Relays hand out tokens, so there one comes first."""
        found = [name for name in self.keys if os.environ.get(name, "").strip()]
        tokens = [name for name in found if is_token_variable(name) and self.paired_url()]
        return next(iter(tokens + found), "")

    def keys_belong_to(self, url: str) -> bool:
        """Whether the keys in the usual variables may be sent there."""
        paired = self.paired_url()
        return _host(url) == _host(paired) if paired else not self.is_local and self.is_at(url)


def is_token_variable(name: str) -> bool:
    return name.endswith("_AUTH_TOKEN")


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
        if not preset.is_local and preset.is_at(url):
            return preset.vendor or name
    return ""


def _host(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return "", 0
