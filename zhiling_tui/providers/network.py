"""The way out: the proxy and the certificates that the environment names."""

import asyncio
import ipaddress
import os
import ssl
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx

from zhiling_tui import __version__
from zhiling_tui.base.language import tr


async def client_for(url: str) -> httpx.AsyncClient:
    """The shared client for this address's host. Raises ValueError if the environment is unusable."""

    return await asyncio.to_thread(lambda: _client(tls_context(url), proxy_for(url)))


def tls_context(url: str) -> ssl.SSLContext:
    """The certificates to trust for this address. Raises ValueError if SSL_CERT_FILE is unusable."""
    if url.lower().startswith("http://"):  # loading them takes a tenth of a second, which it need not pay
        return _trusting_nobody()
    return _trusting(os.environ.get("SSL_CERT_FILE", ""))


def proxy_for(url: str) -> str:
    """Empty for a direct connection. httpx's own reading fails on `socks://` and on `NO_PROXY=[::1]`."""
    parts, proxies = urlsplit(url), getproxies()
    direct = ["localhost", "127.0.0.0/8", "::1", *proxies.get("no", "").replace(",", " ").split()]
    port = parts.port or (443 if parts.scheme == "https" else 80)
    proxy = (proxies.get(parts.scheme) or proxies.get("all") or "").strip()
    if not proxy or any(_covers(entry.lower(), parts.hostname or "", port) for entry in direct):
        return ""
    scheme, _, rest = proxy.partition("://") if "://" in proxy else ("http", "", proxy)
    scheme = "socks5" if scheme.lower() in ("socks", "socks5h") else scheme.lower()
    if scheme not in ("http", "https", "socks5"):
        raise ValueError(
            tr(f"the proxy is {scheme}, not http or socks5", f"代理类型是 {scheme}，应为 http 或 socks5")
        )
    return f"{scheme}://{rest}"


def _covers(entry: str, host: str, port: int) -> bool:
    if entry.startswith("[") or entry.count(":") == 1:
        entry = entry.removesuffix(f":{port}").strip("[]")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith("." + entry.lstrip("*."))


@cache
def _client(verify: ssl.SSLContext, proxy: str) -> httpx.AsyncClient:
    proxy_trust = tls_context(proxy) if proxy.startswith("https:") else None
    return httpx.AsyncClient(
        verify=verify,
        proxy=httpx.Proxy(proxy, ssl_context=proxy_trust) if proxy else None,
        trust_env=False,
        timeout=httpx.Timeout(600, connect=15),
        headers={"User-Agent": f"zhiling/{__version__}"},
    )


@cache
def _trusting_nobody() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@cache
def _trusting(authorities: str) -> ssl.SSLContext:
    """The system's authorities, and those in the given file."""
    import certifi
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    defaults = ssl.get_default_verify_paths()
    if not (defaults.cafile or defaults.capath):
        context.load_verify_locations(certifi.where())
    try:
        if authorities:
            context.load_verify_locations(os.path.expanduser(authorities))
    except OSError:
        raise ValueError(
            tr(
                f"SSL_CERT_FILE is {authorities}, which is no readable PEM file",
                f"SSL_CERT_FILE 指向的 {authorities} 不是可读的 PEM 文件",
            )
        ) from None
    return context
