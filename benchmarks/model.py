"""A model on loopback that streams seeded Markdown, as chat completions or through the Responses API."""

import contextlib
import itertools
import json
import random
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

NAME, WINDOW = "bench", 1_000_000  # so that no program summarises its history
_WORDS = re.findall(
    r"\w+",
    "a the of in to and is it on for with from then only once loss batch epoch tensor shard device loader "
    "weight sample metric scales drops loads saves grows splits slow fast whole next rate step seed memory",
)
_HANZI = "模型训练数据显存梯度损失批次权重评估日志节点任务配置保存加载收敛"
# w: some words, n: a name, d: a number, z: a Chinese clause
_SECTION = '''## <w>

<w> <w>, `<n>` <w>. <w> **<w>** <w>. <w> <w>, <w> `<n>`. <w> <w> <w>.

- <w> <w>
- <w> `<n>` <w>
- <w> <w>
- <w> <w>

```python
def <n>(rows: list[float], limit: int = <d>) -> float:
    """<w>."""
    total = <n>(rows, <d>)
    for row in rows:  # <w>
        if <n>(row) > <d>:
            total += <n>(row, "<w>")
    <n> = max(total, <d>)
    return total / limit
```

<w> <w> *<w>*, <w>. <w> `<n>` <w> <w>. <w> <w>, <w> <w>.

| Setting | Value | Effect |
|---|---|---|
| <n> | <d> | <w> |
| <n> | <d> | <w> |
| <n> | <d> | <w> |
| <n> | <d> | <w> |

<z>，<z>，<z>。<z>，<z>。

'''


def tokens(count: int, seed: int, last: str) -> list[str]:
    """Pieces of about four characters. Prose fills the end, so that no block is left open."""
    pick = random.Random(seed)
    fill = {
        "w": lambda: " ".join(pick.choices(_WORDS, k=pick.randint(3, 6))),
        "n": lambda: "_".join(pick.choices(_WORDS[15:], k=2)),
        "d": lambda: str(pick.randrange(1000)),
        "z": lambda: "".join(pick.choices(_HANZI, k=12)),
    }
    pieces: list[str] = []
    for block in itertools.cycle(_SECTION.split("\n\n")[:-1]):
        text = re.sub("<(.)>", lambda slot: fill[slot[1]](), block) + "\n\n"
        more = re.findall(r"(?a) *\w{1,7}| *[^\w\s]{1,2}\n*|\s+", text)
        if len(pieces) + len(more) >= count:
            break
        pieces += more
    return [*pieces, *(f"{word} " for word in pick.choices(_WORDS, k=count - len(pieces) - 1)), f"\n\n{last}"]


@dataclass
class Answer:
    question: str
    pieces: list[str]
    rate: float  # tokens a second
    delay: float = 0  # before the first
    asked: float = 0
    began: float = 0
    ended: float = 0  # when the last token left
    over: threading.Event = field(default_factory=threading.Event)

    @property
    def last_word(self) -> str:
        return self.pieces[-1].strip()


def _chat(pieces: list[str], used: int) -> tuple[list[Any], list[Any], list[Any]]:
    """The events before the text, those that carry it, and those after it."""

    def chunk(delta: dict[str, str], finish: str | None = None) -> dict[str, Any]:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": NAME, "choices": choices}

    usage = {"prompt_tokens": used, "completion_tokens": len(pieces), "total_tokens": used + len(pieces)}
    closing = [chunk({}, "stop") | {"usage": usage}, "[DONE]"]
    return [chunk({"role": "assistant"})], [chunk({"content": piece}) for piece in pieces], closing


def _responses(pieces: list[str], used: int) -> tuple[list[Any], list[Any], list[Any]]:
    def event(kind: str, **fields: object) -> dict[str, Any]:
        return {"type": f"response.{kind}", **fields}

    message = {"type": "message", "role": "assistant", "id": f"m{used}", "content": []}
    whole = message | {"content": [{"type": "output_text", "text": "".join(pieces)}]}
    usage = {"input_tokens": used, "output_tokens": len(pieces), "total_tokens": used + len(pieces)}
    return (
        [event("created", response={"id": f"r{used}"}), event("output_item.added", item=message)],
        [event("output_text.delta", item_id=message["id"], delta=piece) for piece in pieces],
        [
            event("output_item.done", item=whole),
            event("completed", response={"id": f"r{used}", "usage": usage}),
        ],
    )


def _http_chunk(event: object) -> bytes:
    data = f"data: {event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(data), data)


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.due: Answer | None = None
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Model
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_: object) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # an interrupted program hangs up
            super().handle()

    def _begin(self, kind: str, header: str, value: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header(header, str(value))
        self.end_headers()

    def do_GET(self) -> None:
        body = json.dumps({"data": [{"id": NAME, "max_model_len": WINDOW}]}).encode()
        self._begin("application/json", "Content-Length", len(body))
        self.wfile.write(body)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        now, answer, request = time.perf_counter(), self.server.due, json.loads(body)
        if not request.get("stream"):
            self.send_error(400, "This model only streams")
            return
        if not (answer and not answer.asked and request.get("tools") and answer.question.encode() in body):
            answer = Answer("", ["Notes"], 1)  # for a title, or the like
        answer.asked = now
        wire = _responses if self.path.endswith("/responses") else _chat
        opening, text, closing = ([*map(_http_chunk, part)] for part in wire(answer.pieces, len(body) // 4))
        try:
            self._begin("text/event-stream", "Transfer-Encoding", "chunked")
            self.wfile.write(b"".join(opening))
            time.sleep(answer.delay)
            answer.began = time.perf_counter()
            for index, chunk in enumerate(text):
                if (early := answer.began + index / answer.rate - time.perf_counter()) > 0:
                    time.sleep(early)
                answer.ended = time.perf_counter()
                self.wfile.write(chunk)
            self.wfile.write(b"".join(closing) + b"0\r\n\r\n")
        finally:
            answer.over.set()
