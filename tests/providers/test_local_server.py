import asyncio
import json
import os
import signal
import struct
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.paths import state_home
from zhiling_tui.providers.local.catalog import installed
from zhiling_tui.providers.local.server import acquire

REAL_MODEL = os.environ.get("ZHILING_TEST_GGUF")
pytestmark = pytest.mark.skipif(not installed(), reason="needs the `local` extra")


def write_tiny_model(path):
    """A one-layer llama with a vocabulary of bytes and weights of zero."""

    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    def number(value):
        return struct.pack("<II", 4, value)

    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    fields = {
        "general.architecture": struct.pack("<I", 8) + text("llama"),
        "llama.context_length": number(1024),
        "llama.embedding_length": number(32),
        "llama.feed_forward_length": number(32),
        "llama.block_count": number(1),
        "llama.attention.head_count": number(1),
        "llama.attention.layer_norm_rms_epsilon": struct.pack("<If", 6, 1e-5),
        "tokenizer.ggml.model": struct.pack("<I", 8) + text("llama"),
        "tokenizer.ggml.tokens": struct.pack("<IIQ", 9, 8, len(tokens)) + b"".join(map(text, tokens)),
    }
    shapes = {"token_embd": (32, len(tokens)), "output_norm": (32,)}
    shapes |= {f"blk.0.{name}_norm": (32,) for name in ("attn", "ffn")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        shapes[f"blk.0.{name}"] = (32, 32)
    head = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(fields))
    head += b"".join(text(name) + value for name, value in fields.items())
    offset = 0
    for name, shape in shapes.items():
        head += text(f"{name}.weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, offset)
        offset += 4 * 32 * (shape[1] if shape[1:] else 1)
    path.write_bytes(head + bytes(-len(head) % 32 + offset))
    return path


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return write_tiny_model(tmp_path / "小 模型.gguf")


def ask(lease, route, body=None, key=None):
    url = lease.base_url.removesuffix("/v1") + route
    headers = {"Authorization": f"Bearer {key or lease.key}"}
    return httpx.request(
        "POST" if body else "GET", url, json=body, headers=headers, trust_env=False, timeout=100
    )


def address_file():
    (path,) = state_home().glob("models/*/address.json")
    return path


async def until_gone(pid):
    while True:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return
        await asyncio.sleep(0.05)


async def test_starters_share_one_private_server(model):
    model.with_suffix(".jinja").write_text(
        "beside{% for m in messages %}{{ m.content }}{% endfor %}", "utf-8-sig"
    )
    first, second = await asyncio.gather(*(acquire(model, context=4096, template=None) for _ in range(2)))
    assert (first.base_url, first.key) == (second.base_url, second.key)
    assert first.base_url.startswith("http://127.0.0.1:")
    assert first.context == 1024
    chat = {"messages": [{"role": "user", "content": "hi"}], "max_tokens": 1, "temperature": 0}
    assert ask(first, "/v1/chat/completions", chat).status_code == 200
    assert ask(first, "/v1/chat/completions", chat, key="wrong").status_code == 401
    assert ask(first, "/apply-template", chat).json()["prompt"] == "besidehi"
    assert address_file().stat().st_mode & 0o777 == 0o600
    assert first.key[-4:] not in address_file().with_name("log").read_text() + repr(first)
    first.release()
    second.release()


async def test_a_dead_server_is_replaced_and_a_killed_holder_lets_go(model):
    first = await acquire(model, context=512, template=None)
    pid = json.loads(address_file().read_text())["pid"]
    os.kill(pid, signal.SIGKILL)
    await until_gone(pid)
    second = await acquire(model, context=512, template=None)
    assert second.key != first.key
    pid = json.loads(address_file().read_text())["pid"]
    script = (
        "import asyncio, pathlib, sys; from zhiling_tui.providers.local.server import acquire;"
        "lease = asyncio.run(acquire(pathlib.Path(sys.argv[1]), context=256, template=None));"
        "print(lease.base_url, flush=True); input()"
    )
    command = [sys.executable, "-c", script, model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline().strip() == second.base_url
        first.release()
        second.release()
        await asyncio.sleep(6)  # Longer than an unused server lingers.
        assert ask(second, "/props").status_code == 200
        holder.kill()
    await until_gone(pid)
    assert not list(state_home().glob("models/*/address.json"))


async def test_a_cancelled_start_does_not_block_the_next(model):
    start = asyncio.create_task(acquire(model, context=512, template=None))
    while not list(state_home().glob("models/*/log")):
        await asyncio.sleep(0)
    start.cancel()
    lease = await acquire(model, context=512, template=None)
    assert start.cancelled()
    assert ask(lease, "/props").status_code == 200
    lease.release()


async def test_a_model_that_cannot_load_gives_the_reason(model, tmp_path):
    with pytest.raises(UserError, match=r"gone\.jinja: No such file"):
        await acquire(model, context=512, template=tmp_path / "gone.jinja")
    (tmp_path / "bad.jinja").write_text("{% for %}")
    with pytest.raises(UserError, match="template"):
        await acquire(model, context=512, template=tmp_path / "bad.jinja")
    model.write_bytes(model.read_bytes()[:-1000])
    with pytest.raises(UserError, match="corrupted or incomplete"):
        await acquire(model, context=512, template=None)


@pytest.mark.skipif(not REAL_MODEL, reason="set ZHILING_TEST_GGUF to a real model")
async def test_a_real_model_streams_a_tool_call(model):
    lease = await acquire(Path(REAL_MODEL), context=2048, template=None)
    parameters = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    tool = {"name": "read_file", "description": "Read a file.", "parameters": parameters}
    chat = {
        "messages": [{"role": "user", "content": "Read the file hello.py"}],
        "tools": [{"type": "function", "function": tool}],
        "stream": True,
        "max_tokens": 300,
    }
    lines = ask(lease, "/v1/chat/completions", chat).text.splitlines()
    lease.release()
    deltas = [json.loads(line[6:])["choices"][0]["delta"] for line in lines if line.startswith("data: {")]
    pieces = [call["function"] for delta in deltas for call in delta.get("tool_calls", [])]
    assert pieces[0]["name"] == "read_file"
    assert json.loads("".join(piece.get("arguments", "") for piece in pieces)) == {"path": "hello.py"}
