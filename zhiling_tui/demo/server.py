"""The script behind chat completions on loopback, so that the engine knows nothing of the demo."""

import contextlib
import json
import re
import secrets
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from zhiling_tui.demo.script import Script
from zhiling_tui.demo.steps import Reply

_WORD = re.compile(r"[!-~]+\s*|.", re.DOTALL)  # or one Chinese character
_WORD_S, _CALL_S = 0.03, 0.45


class ScriptServer(ThreadingHTTPServer):
    """A chat-completions server on loopback that answers from the demo's script.

    `pace` scales every pause.
    """

    def __init__(self, script: Script, pace: float) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.pace = script, pace
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.key = secrets.token_hex()  # the host may be shared
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """Nothing may be printed over the screen. The engine reports a reply that broke off."""


class _Handler(BaseHTTPRequestHandler):
    server: ScriptServer

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        if self.headers["Authorization"] != f"Bearer {self.server.key}":
            return self.send_error(401)
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.script.answer(request["messages"])
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with contextlib.suppress(ConnectionError):  # the user pressed escape
            for pause, delta in _deltas(reply):
                time.sleep(pause * self.server.pace)
                self._send({"delta": delta})
            self._send({"delta": {}, "finish_reason": "stop"})
        return None

    def _send(self, choice: dict[str, Any]) -> None:
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())


def _deltas(reply: Reply) -> Iterator[tuple[float, dict[str, Any]]]:
    for word in (words := _WORD.findall(reply.text)):
        yield _WORD_S, {"content": word}
    if reply.calls:  # time to read, before they push the text away
        yield _WORD_S * len(words), {}
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": call.arguments}
        yield _CALL_S, {"tool_calls": [{"index": index, "id": call.id, "function": function}]}
