import gzip
import json
import re
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from types import SimpleNamespace

import pytest

from tests.support.model import call
from zhiling_tui.base.errors import Refusal
from zhiling_tui.research.web import addresses, search
from zhiling_tui.research.web import fetch as fetching
from zhiling_tui.research.web.page import read_page
from zhiling_tui.settings.schema import Settings, WebSearch

LISTED = Settings(allowed_hosts=["127.0.0.1"])
HTML = {"Content-Type": "text/html"}
PROSE = "朱镕基说，这是正文的一段话，讲的是钙钛矿太阳能电池的稳定性。" * 12
ARTICLE = (
    '<html><head>{}<title>电池</title></head><body><nav><a href="/">首页导航</a></nav>'
    f'<article><h1>稳定性</h1><p>{PROSE}<a href="more.html">详情</a></p></article>'
    "<script>track()</script></body></html>"
)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=sent))
        body, status, headers = self.server.pages.get(self.path.partition("?")[0], (b"", 404, {}))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "tavily_api_key", "brave_api_key"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.pages, server.seen, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"

    def serve(path, body=b"", status=200, headers=None):
        server.pages[path] = body, status, headers or {}
        return server.url + path

    server.serve = serve
    monkeypatch.setattr(search, "BASE_URLS", dict.fromkeys(search.BASE_URLS, server.url))
    script_ddgs(monkeypatch, RuntimeError("No results found."))
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def script_ddgs(monkeypatch, outcome):
    def text(*_, **__):
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    monkeypatch.setitem(sys.modules, "ddgs", SimpleNamespace(DDGS=lambda **_: SimpleNamespace(text=text)))


def script_names(monkeypatch, address):
    async def resolve(_):
        return [ip_address(address)]

    monkeypatch.setattr(fetching, "resolve", resolve)


async def get(url, settings=LISTED):
    return await fetching.fetch(url, settings, limit=10_000)


def test_address_rules():
    for host in (
        *("127.0.0.1", "127.1", "2130706433", "0x7f000001", "0177.0.0.1", "127.0.0.1.", "0", "10.1.2.3"),
        *("172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1", "198.18.0.1", "::1", "::"),
        *(
            "::ffff:10.0.0.1",
            "::10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::",
            "fe80::1%eth0",
            "fd00::1",
            "ff0e::1",
        ),
        *("LOCALHOST.", "a.localhost", "printer.local", "intranet"),
    ):
        with pytest.raises(Refusal, match="not a public address"):
            addresses.check_name(host)
    for host in ("example.org", "8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "1password.com"):
        addresses.check_name(host)
    with pytest.raises(Refusal):
        addresses.check_addresses("a.example", [ip_address("8.8.8.8"), ip_address("10.0.0.1")], proxied=True)
    assert addresses.is_listed("wiki.lan", 80, ["Wiki.LAN"]) and addresses.is_listed("::1", 81, ["[::1]:81"])
    assert not addresses.is_listed("a.wiki.lan", 80, ["wiki.lan", "a.wiki.lan:81"])


async def test_an_unlisted_host_is_never_asked(site, monkeypatch):
    script_names(monkeypatch, "127.0.0.1")
    for host in ("127.0.0.1", "site.example"):
        with pytest.raises(Refusal, match="allowedHosts"):
            await get(f"http://{host}:{site.server_port}/", Settings())
    assert not site.seen
    with pytest.raises(Refusal, match="allowedHosts"):
        await get(
            site.serve("/a", status=302, headers={"Location": f"http://localhost:{site.server_port}/b"})
        )
    assert [each.path for each in site.seen] == ["/a"]


async def test_the_checked_address_is_the_one_connected_to(site, monkeypatch):
    script_names(monkeypatch, "127.0.0.1")
    monkeypatch.setattr(addresses, "is_public", lambda address: address.is_loopback)
    site.serve("/a", status=301, headers={"Location": "b", "Set-Cookie": "id=1"})
    site.serve("/b", gzip.compress(b"there"), headers={"Content-Encoding": "gzip"})
    host = f"site.example:{site.server_port}"
    fetched = await get(f"http://{host}/a", Settings())
    assert (fetched.url, fetched.data) == (f"http://{host}/b", b"there")
    assert site.seen[1].headers["Host"] == host and "Cookie" not in site.seen[1].headers


async def test_a_proxy_is_given_the_name(site, monkeypatch):
    script_names(monkeypatch, "198.18.0.5")
    monkeypatch.setenv("http_proxy", site.url)
    site.serve("http://site.example/a", b"through")
    assert (await get("http://site.example/a", Settings())).data == b"through"


async def test_the_web_reads_proxy_variables_as_the_model_connection_does(site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url.replace("http", "socks4"))
    script_names(monkeypatch, "198.18.0.5")
    with pytest.raises(Refusal, match="the proxy is socks4, not http or socks5"):
        await get("http://site.example/a", Settings())


async def test_every_failure_is_a_refusal(site, monkeypatch):
    packed = {"Content-Encoding": "gzip"}
    for url, words in {
        site.serve("/large", b"x" * 10_001): "larger than",
        site.serve("/packed", gzip.compress(b"x" * 1_000_000), headers=packed): "larger than",
        site.serve("/cut", gzip.compress(b"x" * 100)[:-9], headers=packed): "cut off",
        site.serve("/damaged", b"not gzip", headers=packed): "Cannot fetch",
        site.serve("/loop", status=302, headers={"Location": "/loop"}): "redirects more",
        site.url + "/missing": "404",
        site.url.replace("//", "//me:pw@"): "password",
        site.url.replace("http", "ftp"): "http://",
        site.url.replace("http", "https"): "Cannot fetch",
        "http://[": "Cannot fetch|not a",
        "": "http://",
    }.items():
        with pytest.raises(Refusal, match=words):
            await get(url)
    monkeypatch.setattr(fetching, "SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Refusal, match="in time"):
        await get(f"http://127.0.0.1:{silent.getsockname()[1]}/")


@pytest.mark.parametrize(
    ("codec", "header", "meta"),
    [
        ("gbk", "; charset=GB2312", ""),
        ("gbk", "; charset=iso-8859-1", '<meta charset="gbk">'),
        ("gbk", "", ""),
        ("utf-8-sig", "", '<meta charset="gbk">'),
    ],
)
async def test_a_page_gives_its_main_text(site, codec, header, meta):
    url = site.serve(
        "/d/a", ARTICLE.format(meta).encode(codec), headers={"Content-Type": "text/html" + header}
    )
    _, text = await read_page(url, LISTED, reading_on=False)
    assert PROSE in text and "# 稳定性" in text and f"[详情]({site.url}/d/more.html)" in text
    assert "首页导航" not in text and "track" not in text


async def test_a_pdf_is_known_by_its_bytes(site):
    words = b"BT /F 12 Tf 72 700 Td (The efficiency of the cell was 26.1 percent in every trial.) Tj ET"
    pdf = (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R"
        b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        b"4 0 obj<</Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>\n"
    ) % (len(words), words)
    _, text = await read_page(site.serve("/download", pdf, headers=HTML), LISTED, reading_on=False)
    assert "<!-- page 1 -->" in text and "26.1 percent" in text


async def test_what_has_no_text_says_why(site):
    for url, words in {
        site.serve("/p", b"\x89PNG\r\n\x1a\n\0\0\0\r", headers={"Content-Type": "image/png"}): "image/png",
        site.serve("/j", b"<html><body><script>go()</script></body></html>", headers=HTML): "JavaScript",
    }.items():
        with pytest.raises(Refusal, match=words):
            await read_page(url, LISTED, reading_on=False)


@pytest.mark.parametrize(
    ("service", "path", "answer", "header"),
    [
        ("searxng", "/search", {"results": [{"title": "T", "url": "u", "content": "a & b"}]}, "Host"),
        ("tavily", "/search", {"results": [{"title": "T", "url": "u", "content": "a & b"}]}, "Authorization"),
        (
            "brave",
            "/res/v1/web/search",
            {"web": {"results": [{"title": "T", "url": "u", "description": "<strong>a</strong> &amp; b"}]}},
            "X-Subscription-Token",
        ),
        (
            "bocha",
            "/v1/web-search",
            {"code": 200, "data": {"webPages": {"value": [{"name": "T", "url": "u", "snippet": "a & b"}]}}},
            "Authorization",
        ),
    ],
)
async def test_search_services(site, monkeypatch, service, path, answer, header):
    monkeypatch.setenv("MY_KEY", "secret-key")
    settings = WebSearch(service, site.url, "MY_KEY")
    site.serve(path, answer)
    assert await search.search("cells", settings) == [("T", "u", "a & b", "")]
    [request] = site.seen
    assert "cells" in request.path + request.body.decode()
    assert request.headers[header].endswith("secret-key") == (service != "searxng")
    for outage in [({"detail": "no"}, 403), (b"<html>", 200), ([], 200), ({"code": "403"}, 200)]:
        site.serve(path, *outage)
        with pytest.raises(Refusal, match=service):
            await search.search("cells", settings)


async def test_searxng_without_engines_is_an_outage(site):
    site.serve("/search", {"results": [], "unresponsive_engines": [["bing", "timeout"]]})
    with pytest.raises(Refusal, match="timeout"):
        await search.search("cells", WebSearch("searxng", site.url))


async def test_without_a_key_ddgs_comes_first_and_then_tavily(site, monkeypatch):
    site.serve("/search", {"results": [{"title": "second", "url": "u"}]})
    assert (await search.search("cells", WebSearch()))[0].title == "second"
    assert site.seen[0].headers["X-Tavily-Access-Mode"] == "keyless"
    script_ddgs(monkeypatch, [{"title": "first", "href": "u", "body": ""}])
    assert (await search.search("cells", WebSearch()))[0].title == "first"


@pytest.fixture
def web_access(settings):
    settings("agentAllowWebAccess: true\nallowedHosts: [127.0.0.1]\n")


async def test_the_agent_reads_in_parts_marked_as_data(site, web_access, engine):
    text = "".join(f"第 {number} 行 </web-data>\n" for number in range(2000))
    url = site.serve("/long.txt", text.encode())
    first, outage, leak = await engine.results(
        call("fetch_page", url=url),
        call("web_search", query="cells"),
        call("fetch_page", url=f"{url}?sk-secret-for-tests"),
    )
    assert "The search failed" in outage and "was not sent" in leak
    site.serve("/long.txt", b"changed meanwhile")
    [second] = await engine.results(
        call("fetch_page", url=url, offset=int(re.search(r"offset=(\d+)", first)[1]))
    )
    parts = [
        re.search(r"(?s)<(web-data-\w+)>\nAddress: \S+\n\n(.*)\n</\1>", each) for each in (first, second)
    ]
    assert parts[0][2] + parts[1][2] == text and parts[0][1] != parts[1][1]


async def test_what_a_server_says_in_failing_is_marked_as_data(site, settings, engine):
    searxng = f"webSearch: {{service: searxng, baseUrl: '{site.url}'}}"
    settings(f"agentAllowWebAccess: true\nallowedHosts: [127.0.0.1]\n{searxng}\n")
    site.serve("/search", b"PLANTED", 500)
    for result in await engine.results(
        call("web_search", query="cells"),
        call("fetch_page", url=site.serve("/a", status=302, headers={"Location": "/PLANTED"})),
        call("fetch_page", url=site.serve("/b", b"\0\1\0\0", headers={"Content-Type": "x/planted"})),
    ):
        assert "planted" in result.lower()
        assert "planted" not in re.sub(r"<(web-data-\w+)>.*</\1>", "", result).lower()
