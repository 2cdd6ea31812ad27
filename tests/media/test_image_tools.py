import base64
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from tests.support.model import call
from zhiling_tui.media.store import for_model
from zhiling_tui.sessions.events import Picture


def picture(kind):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(file, kind)
    return file.getvalue()


PNG, JPEG = picture("png"), picture("jpeg")
B64 = base64.b64encode(PNG).decode()
INLINE = {"data": [{"b64_json": B64}]}


@pytest.fixture
def painter(settings, monkeypatch):
    """An image service. It answers 404 on any path that is not in `replies`."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def answer(self, status, kind, body):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            server.downloads.append(self.headers.get("Authorization"))
            self.answer(200, "application/octet-stream", PNG)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((body, self.headers["Authorization"]))
            reply = server.replies.get(self.path.removeprefix("/v1"), 404)
            status, reply = (reply, {"error": "no"}) if isinstance(reply, int) else (200, reply)
            self.answer(status, "application/json", json.dumps(reply).replace("URL", f"{url}/p").encode())

    def set_up(provider, model, replies):
        server.replies = replies
        settings(
            f"providers: {{{provider}: {{baseUrl: '{url}/v1', apiKeyEnv: PAINTER}}}}\n"
            f"imageModel: {{provider: {provider}, model: {model}}}"
        )

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    url = f"http://127.0.0.1:{server.server_port}"
    server.requests, server.downloads, server.set_up = [], [], set_up
    monkeypatch.setenv("PAINTER", "painter-key")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


async def in_sub_session(engine, *calls):
    engine.model.tasks["Paint"] = [list(calls), "Done."]
    await engine.results(call("delegate_image", task="Paint"))
    return engine.model.results(-2)


def fox(path="art/fox.png"):
    return call("generate_image", prompt="a fox", path=path)


ROUTE, ASKED = "/images/generations", {"prompt": "a fox"}
CHAT = {"choices": [{"message": {"images": [{"image_url": {"url": f"data:image/png;base64,{B64}"}}]}}]}


@pytest.mark.parametrize(
    ("provider", "name", "replies", "body"),
    [
        ("openai", "gpt-image", {ROUTE: INLINE}, ASKED),
        (
            "mine",
            "doubao-seedream-5",
            {ROUTE: {"data": [{"error": {"message": "no"}}, {"url": "URL"}]}},
            ASKED | {"size": "2K", "response_format": "b64_json", "watermark": False},
        ),
        ("siliconflow", "kolors", {ROUTE: {"images": [{"url": "URL"}]}}, ASKED | {"image_size": "1024x1024"}),
        ("zhipu", "cogview-3-flash", {ROUTE: {"data": [{"url": "URL"}]}}, ASKED),
        ("openrouter", "seedream", {"/images": INLINE}, ASKED),
        (
            "openrouter",
            "older",
            {"/chat/completions": CHAT},
            {"messages": [{"role": "user", "content": "a fox"}], "modalities": ["image", "text"]},
        ),
    ],
)
async def test_each_provider_gives_a_pending_picture(painter, engine, project, provider, name, replies, body):
    painter.set_up(provider, name, replies)
    assert "Saved art/fox.png" in (await in_sub_session(engine, fox()))[0]
    assert painter.requests[-1] == ({"model": name} | body, "Bearer painter-key")
    assert painter.downloads == [None] * ("URL" in str(replies))
    assert engine.pending == {"art/fox.png": PNG} and not (project / "art").exists()
    (shown,) = engine.events(Picture)
    assert shown.path == "art/fox.png" and for_model(engine.agent.log.files.media, shown.key)


async def test_the_ending_follows_the_bytes_and_replaces_no_other_file(painter, engine, project):
    painter.set_up("openai", "m", {ROUTE: {"data": [{"b64_json": base64.b64encode(JPEG).decode()}]}})
    (project / "fox.jpg").write_bytes(b"mine")
    assert "Saved fox-2.jpg" in (await in_sub_session(engine, fox("fox.png")))[0]
    assert engine.pending == {"fox-2.jpg": JPEG}


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (500, "500"),
        ({"data": [{"error": {"message": "Sensitive content"}}]}, "Sensitive content"),
        ({"data": [{"b64_json": "aGVsbG8="}]}, "not saved"),
    ],
)
async def test_a_failure_stages_nothing_and_is_not_paid_for_twice(painter, engine, reply, words):
    painter.set_up("openrouter", "m", {"/images": reply})
    outside, failed = await in_sub_session(engine, fox("../fox.png"), fox())
    assert "outside the project" in outside and words in failed
    assert len(painter.requests) == 1 and not engine.pending


async def test_without_an_image_model_it_says_how_to_set_one_up_and_still_shows_files(engine, project):
    (project / "a.png").write_bytes(PNG)
    (project / "b.png").write_text("<html>")
    shows = (call("show_media", path=path) for path in ("a.png", "b.png"))
    generated, shown, refused = await in_sub_session(engine, fox(), *shows)
    assert "imageModel: {provider" in generated and "Showed a.png" in shown and "not a PNG" in refused
    assert [event.path for event in engine.events(Picture)] == ["a.png"]
