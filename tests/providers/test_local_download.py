import asyncio
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from zhiling_tui.base.errors import UserError
from zhiling_tui.providers.local.catalog import installed
from zhiling_tui.providers.local.download import fetch

needs_extra = pytest.mark.skipif(not installed(), reason="needs the `local` extra")
SIZE = 1_000_000
FILES = {
    "org/model": [
        "README.md",
        "mmproj-Q4_K_M.gguf",
        "the-model-Q2_K.gguf",
        "the-model-Q4_K_M.gguf",
        "big/the-model-Q8_0-00001-of-00002.gguf",
        "big/the-model-Q8_0-00002-of-00002.gguf",
    ],
    "org/weights": ["model.safetensors"],
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        repository, _, name = self.path[1:].partition("/resolve/main/")
        listed = self.path.removeprefix("/api/models/").partition("?")[0]
        if listed in FILES:
            body = json.dumps({"id": listed, "siblings": [{"rfilename": n} for n in FILES[listed]]}).encode()
        elif name in FILES.get(repository, []):
            body = (b"GGUF" + name.encode()).ljust(SIZE)
        else:
            self.send_error(403 if "gated" in self.path else 404)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: SIZE // 2] if self.server.stalls else body)
            if self.server.stalls:
                self.rfile.read()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.stalls = [], False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.shutdown()


def ignore(done, total):
    pass


async def test_a_path_is_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = tmp_path / "a/b/model.gguf"
    model.parent.mkdir(parents=True)
    model.write_bytes(b"GGUF")
    assert await fetch("a/b/model.gguf", ignore) == model
    model.write_text("<html>")
    with pytest.raises(UserError, match="not a GGUF model"):
        await fetch(str(model), ignore)
    for spec in ("", "qwen", "a/gone.gguf", str(tmp_path), "nul\0.gguf", "~nobody-here/x.gguf"):
        with pytest.raises(UserError, match="no model file"):
            await fetch(spec, ignore)


@needs_extra
async def test_a_download_is_quiet_reports_progress_and_happens_once(hub, capfd):
    seen = []
    path = await fetch("org/model", lambda *step: seen.append(step))
    assert path.read_bytes().strip() == b"GGUFthe-model-Q4_K_M.gguf"
    assert (seen[0], seen[-1]) == ((0, SIZE), (SIZE, SIZE))
    hub.requests.clear()
    for spec in ("org/model", "org/model:q4_k_m", "org/model/the-model-Q4_K_M.gguf"):
        assert await fetch(spec, ignore) == path
    assert hub.requests == []
    assert capfd.readouterr() == ("", "")


@needs_extra
async def test_a_split_model_comes_whole(hub):
    path = await fetch("org/model:Q8_0", ignore)
    assert path.name == "the-model-Q8_0-00001-of-00002.gguf"
    assert path.with_name("the-model-Q8_0-00002-of-00002.gguf").is_file()


@needs_extra
async def test_cancelling_a_stalled_download_leaves_nothing(hub, tmp_path):
    hub.stalls = True
    begun = asyncio.Event()
    download = asyncio.create_task(fetch("org/model/the-model-Q2_K.gguf", lambda *_: begun.set()))
    await begun.wait()
    assert list(tmp_path.rglob("*.incomplete"))
    download.cancel()
    with pytest.raises(asyncio.CancelledError):
        await download
    assert not list(tmp_path.rglob("*.incomplete"))


@needs_extra
@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("org/gone", "HTTP 404"),
        ("org/gated/model.gguf", "HTTP 403.*HF_TOKEN"),
        ("org/weights", "has no GGUF file"),
        ("org/model:Q2", "has no Q2 GGUF file"),
    ],
)
async def test_what_the_hub_lacks_is_named(hub, spec, message):
    with pytest.raises(UserError, match=message):
        await fetch(spec, ignore)


@needs_extra
async def test_an_unwritable_cache_and_an_unreachable_hub(hub, tmp_path):
    (tmp_path / "hf").write_text("a file in the way")
    with pytest.raises(UserError, match="set HF_HOME"):
        await fetch("org/model", ignore)
    (tmp_path / "hf").unlink()
    hub.shutdown()
    hub.server_close()
    with pytest.raises(UserError, match=r"refused.*HF_ENDPOINT"):
        await fetch("org/model", ignore)
