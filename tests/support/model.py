"""A scripted model behind real HTTP on loopback, speaking chat completions."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Status:
    """A script step: answer with this HTTP status and body."""

    def __init__(self, code, body):
        self.code, self.body = code, body


def call(name, /, **arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def chunk(delta=None, finish=None, **more):
    data = {"choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish}], **more}
    return f"data: {json.dumps(data)}\n\n".encode()


class ScriptedModel:
    """Each step of the script is one reply: a part, a list of parts, or a function of the request.

    A part is text, a `call(...)`, or a `threading.Event` to wait for. Bytes alone are the raw body.
    """

    def __init__(self, port=0):
        self.steps, self.requests, self.headers = [], [], []
        self.tasks = {}  # the scripts of sub-sessions, by the start of their task
        self.title_requests, self.summary_requests, self.summaries = [], [], []
        self.pages = None  # what GET finds, by path; by default a model list everywhere
        self._gates = []
        self._server = ThreadingHTTPServer(("127.0.0.1", port), self._handler())
        self._server.handle_error = lambda *_: None  # an interrupted client hangs up
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *steps):
        self.steps += steps

    def gate(self):
        self._gates.append(threading.Event())
        return self._gates[-1]

    def close(self):
        for gate in self._gates:
            gate.set()
        self._server.shutdown()
        self._server.server_close()

    def results(self, request=-1):
        return [m["content"] for m in self.requests[request]["messages"] if m["role"] == "tool"]

    def said(self, request=-1):
        """The last user turn."""
        return [m["content"] for m in self.requests[request]["messages"] if m["role"] == "user"][-1]

    def tools(self, request=-1):
        return [tool["function"]["name"] for tool in self.requests[request].get("tools", [])]

    def system(self, request=-1):
        return self.requests[request]["messages"][0]["content"]

    def _next_step(self, request, headers):
        system, first = (message["content"] for message in request["messages"][:2])
        if system.startswith("Write a title"):
            self.title_requests.append(request)
            return "“A title”"
        if system.startswith("Summarise"):
            self.summary_requests.append(request)
            return self.summaries.pop(0) if self.summaries else "A vague summary."
        self.headers.append(headers)
        self.requests.append(request)
        steps = next((steps for task, steps in self.tasks.items() if first.startswith(task)), self.steps)
        return steps.pop(0) if steps else Status(400, {"error": "the script has ended"})

    def _handler(model):
        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def _begin(self, code, kind):
                self.send_response(code)
                self.send_header("Content-Type", kind)
                self.end_headers()

            def do_GET(self):
                listing = {"data": [{"id": "scripted", "max_model_len": 200_000}]}
                page = listing if model.pages is None else model.pages.get(self.path)
                self._begin(200 if page else 404, "application/json")
                self.wfile.write(json.dumps(page).encode())

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                step = model._next_step(request, self.headers)
                step = step(request) if callable(step) else step
                step = _unanswered_call(request.get("messages", [])) or step
                if isinstance(step, Status):
                    self._begin(step.code, "application/json")
                    self.wfile.write(json.dumps(step.body).encode())
                    return
                self._begin(200, "text/event-stream")
                for data in [step] if isinstance(step, bytes) else _stream(step):
                    self.wfile.write(data)

        return Handler


def _unanswered_call(messages):
    """Real providers refuse a history in which a call is not directly followed by its one result."""
    due = []
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool" and due[:1] == [message["tool_call_id"]]:
            due.pop(0)
        elif due or message["role"] == "tool":
            return Status(400, {"error": {"message": "tool calls and results do not pair up"}})
        else:
            due = [each["id"] for each in message.get("tool_calls", [])]
    return None


def _stream(step):
    calls = 0
    for part in step if isinstance(step, list) else [step]:
        if isinstance(part, threading.Event):
            part.wait(60)
        elif isinstance(part, str):
            yield chunk({"content": part})
        else:
            opening = {
                "index": calls,
                "id": f"call_{calls}",
                "function": {"name": part["name"], "arguments": ""},
            }
            yield chunk({"tool_calls": [opening]})
            yield chunk({"tool_calls": [{"index": calls, "function": {"arguments": part["arguments"]}}]})
            calls += 1
    yield chunk(finish="tool_calls" if calls else "stop")
    yield b'data: {"choices":[],"usage":{"prompt_tokens":900,"completion_tokens":60}}\n\ndata: [DONE]\n\n'
