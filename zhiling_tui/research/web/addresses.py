"""Which hosts may be fetched. Nothing here resolves a name or connects."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr

Address = IPv4Address | IPv6Address

_LOCAL_ENDINGS = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa")
_NAT64 = ip_network("64:ff9b::/96")
_IPV6_INTERNET = ip_network("2000::/3")
# Some versions of Python call the first two global; the third is Azure's service for its own machines.
_SPECIAL = [ip_network(each) for each in ("192.0.0.0/24", "2002::/16", "168.63.129.16/32")]
_PROXY_STAND_INS = ip_network("198.18.0.0/15")  # what Clash and its kind answer for every name


def literal(host: str) -> Address | None:
    """The address that `host` spells, also in the forms of 127.1, 0x7f000001 and 0177.0.0.1."""
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host.rstrip(".")))
    with suppress(ValueError):
        return ip_address(host)
    return None


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in _IPV6_INTERNET:
            return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _SPECIAL)


def is_listed(host: str, port: int, allowed: list[str]) -> bool:
    name = f"[{host}]" if ":" in host else host.lower().rstrip(".")
    return any(entry.strip().lower().rstrip(".") in (host, name, f"{name}:{port}") for entry in allowed)


def check_name(host: str) -> None:
    """What can be refused without asking a name server."""
    name = host.lower().rstrip(".")
    if address := literal(name):
        check_addresses(host, [address], proxied=False)
    elif "." not in name or name.endswith(_LOCAL_ENDINGS):
        raise _not_public(host)


def check_addresses(host: str, addresses: list[Address], *, proxied: bool) -> None:
    for address in addresses:
        if not (is_public(address) or (proxied and address in _PROXY_STAND_INS)):
            raise _not_public(host if host == str(address) else f"{host} ({address})")


def _not_public(host: str) -> Refusal:
    refusal = Refusal(
        f"{host} is not a public address, so it was not fetched. Do not try to get round that; "
        "the user can list the host under allowedHosts in their settings."
    )
    refusal.summary = tr("not a public address", "非公网地址")
    return refusal
