"""Proxies, certificates and stalls. The proxies answer by themselves, so `model.test` is never looked up."""

import asyncio
import contextlib
import json
import os
import shutil
import ssl
import subprocess

import pytest

from zhiling_tui.providers import http
from zhiling_tui.providers.listing import list_models
from zhiling_tui.providers.messages import ProviderError
from zhiling_tui.providers.network import proxy_for
from zhiling_tui.settings.endpoint import Endpoint

REMOTE = Endpoint("", "m", "http://model.test/v1")


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "SSL_CERT_FILE":
            monkeypatch.delenv(name)


@contextlib.asynccontextmanager
async def serving(answer, tls=None):
    async def handle(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            await answer(reader, writer)

    async with await asyncio.start_server(handle, "127.0.0.1", 0, ssl=tls) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


def replying(body=None, head="200 OK"):
    """With no body, the request's own head comes back."""

    async def answer(reader, writer):
        request = await reader.readuntil(b"\r\n\r\n")
        data = json.dumps(body or request.decode())
        writer.write(f"HTTP/1.0 {head}\r\nContent-Length: {len(data)}\r\n\r\n{data}".encode())

    return answer


async def test_an_http_proxy_is_used_but_not_for_loopback(monkeypatch):
    async with serving(replying()) as address:
        monkeypatch.setenv("HTTP_PROXY", f"me:word@{address}")
        monkeypatch.setenv("NO_PROXY", "[::1]")
        head = await http.get_json(REMOTE, "/models")
        assert head.startswith("GET http://model.test/v1/models ") and "Proxy-Authorization" in head
        local = Endpoint("", "m", f"http://{address}/v1/?v=1", "k", api="anthropic")
        head = await http.get_json(local, "/models", {"extra": "yes"})
        assert head.startswith("GET /v1/models?v=1 ") and "x-api-key: k" in head and "extra: yes" in head


async def test_socks_means_socks5(monkeypatch):
    async def socks(reader, writer):
        assert await reader.readexactly(3) == b"\5\1\0"
        writer.write(b"\5\0")
        assert await reader.readexactly(17) == b"\5\1\0\3\x0amodel.test\0\x50"
        writer.write(b"\5\0\0\1" + bytes(6))
        await replying()(reader, writer)

    async with serving(socks) as address:
        monkeypatch.setenv("ALL_PROXY", f"socks://{address}/")
        assert (await http.get_json(REMOTE, "/models")).startswith("GET /v1/models ")


async def test_a_bad_proxy_is_named_without_its_password(monkeypatch):
    async def not_socks(reader, writer):
        await reader.read(9)
        writer.write(b"what?")

    async with serving(not_socks) as address:
        for scheme, words in (("socks", f"proxy socks5://{address}"), ("socks4", "proxy is socks4")):
            monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:hunter2@{address}")
            with pytest.raises(ProviderError, match=words) as caught:
                await http.get_json(REMOTE, "/models")
            assert "hunter2" not in str(caught.value)


def test_no_proxy(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "http://proxy.test")
    monkeypatch.setenv("NO_PROXY", "[2001:db8::1], .lab.test,192.0.2.0/24,one.test:81,,<local>")
    for host in ("[::1]:8", "[2001:db8::1]", "a.lab.test", "lab.test", "192.0.2.7", "one.test:81"):
        assert not proxy_for(f"http://{host}/")
    for host in ("slab.test", "one.test", "198.51.100.1"):
        assert proxy_for(f"http://{host}/")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
async def test_a_private_authority(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for rest in (
        "-subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout key -out pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1",
    ):
        await asyncio.to_thread(
            subprocess.run, f"{make} {rest}".split(), cwd=tmp_path, check=True, capture_output=True
        )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "pem", tmp_path / "key")
    async with serving(replying(), tls) as address:
        endpoint = Endpoint("", "m", f"https://{address}")
        with pytest.raises(ProviderError, match=r"certificate.*SSL_CERT_FILE") as caught:
            await http.get_json(endpoint, "/")
        assert not caught.value.passing
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
        with pytest.raises(ProviderError, match=r"gone\.pem"):
            await http.get_json(endpoint, "/")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert (await http.get_json(endpoint, "/")).startswith("GET / ")


async def test_keep_alives_are_not_progress(monkeypatch):
    async def stall(reader, writer):
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while True:
            writer.write(b': keep-alive\n\ndata: {"type":"ping"}\n\n')
            await writer.drain()
            await asyncio.sleep(0.01)

    monkeypatch.setattr(http, "NO_PROGRESS_SECONDS", 0.1)
    async with serving(stall) as address:
        with pytest.raises(ProviderError, match="nothing came") as caught:
            await anext(http.post_for_events(Endpoint("", "m", f"http://{address}"), "/", {}))
        assert caught.value.passing


async def test_a_wait_is_read_from_the_headers():
    async with serving(replying("slow down", "429 No\r\nRetry-After: 7")) as address:
        with pytest.raises(ProviderError, match="slow down") as caught:
            await anext(http.post_for_events(Endpoint("", "m", f"http://{address}"), "/", {}))
    assert caught.value.passing and caught.value.wait == 7


async def test_every_servers_word_for_the_window():
    told = [
        {"context_length": 9},
        {"context_window": 9},
        {"token_limits": {"context_window": 9}},
        {"max_model_len": 9},
        {"max_input_tokens": 9},
        {"meta": {"n_ctx": 9, "n_ctx_train": 99}},
        {"loaded_instances": [{"config": {"context_length": 9}}], "max_context_length": 99},
        {"meta": {"n_ctx_train": 99}, "context_length": 0},
    ]
    body = {"data": ["junk", *({"id": index} | facts for index, facts in enumerate(told, 1))]}
    async with serving(replying(body)) as address:
        models = await list_models(Endpoint("", "", f"http://{address}"))
    assert list(models.values()) == [9] * 7 + [None]
