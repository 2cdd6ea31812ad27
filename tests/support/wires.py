"""A scripted service on loopback that refuses what a strict provider would."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from zhiling_tui.providers.messages import ModelSaid, Request, ToolSaid, UserSaid
from zhiling_tui.providers.wire import stream_reply
from zhiling_tui.sessions.events import Call
from zhiling_tui.settings.endpoint import Endpoint


class StrictService:
    """Each step is a list of events. `check(service, path, headers, body)` asserts the provider's rules."""

    def __init__(self, check, **endpoint):
        self.steps, self.requests, self.pieces = [], [], []
        self.forgot = False  # it no longer accepts the reasoning that it signed
        service = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                try:
                    assert "Write a title" not in str(body), "no titles"
                    service.requests.append(body)
                    check(service, self.path, self.headers, body)
                    status, text = 200, "".join(f"data: {json.dumps(e)}\n\n" for e in service.steps.pop(0))
                except (AssertionError, LookupError) as error:
                    status, text = 400, json.dumps({"error": {"message": repr(error)}})
                self.send_response(status)
                self.end_headers()
                self.wfile.write(text.encode())

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self._endpoint = {"provider": "p", "base_url": self.url, "key": "sk-test", **endpoint}
        threading.Thread(target=self._server.serve_forever, args=(0.002,), daemon=True).start()

    async def ask(self, events, *history, images=None, **endpoint):
        self.steps = [events]
        request = Request("system", [UserSaid("hi"), *history], [], images or {})
        reply = await stream_reply(Endpoint(**self._endpoint | endpoint), request, self.pieces.append)
        for number, call in enumerate(reply.calls):
            call.id = f"call_{len(self.requests)}_{number}"
        return reply

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def answered(reply):
    return [reply, *(ToolSaid(call, "", False) for call in reply.calls)]


def foreign_history():
    """Ids that repeat or hold odd characters, broken arguments, a bad name, blank text, loose reasoning."""
    calls = [
        Call("a", "read", '{"path": ', "functions.read:0"),
        Call("b", "读 it", "[1]", "call_0"),
        Call("c", "read", '{"n": NaN}', "call_0"),
    ]
    reply = ModelSaid("\n", "private", calls, "other", {"reasoning_field": "reasoning_content"})
    return [*answered(reply), ModelSaid(" "), UserSaid("", ["seen", "gone"])]
