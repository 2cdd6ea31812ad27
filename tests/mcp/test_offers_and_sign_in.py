"""Pictures, prompts, resources, `/mcp` and OAuth, against real SDK servers."""

import asyncio
import json
import socket
import subprocess
import sys

import httpx
import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.base.errors import UserError
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.trust import trust

SERVER = """
import io, socket, sys, PIL.Image, uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken, AuthorizationCode, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Image
from mcp.shared.auth import OAuthToken

class Provider:
    clients, codes = {}, {}
    async def get_client(self, id): return self.clients.get(id)
    async def register_client(self, info): self.clients[info.client_id] = info
    async def authorize(self, client, asked):
        self.codes["c0de"] = AuthorizationCode(
            code="c0de", scopes=[], expires_at=2**32, client_id=client.client_id,
            redirect_uri=asked.redirect_uri,
            code_challenge=asked.code_challenge, redirect_uri_provided_explicitly=True)
        return construct_redirect_uri(str(asked.redirect_uri), code="c0de", state=asked.state)
    async def load_authorization_code(self, client, code): return self.codes.get(code)
    async def exchange_authorization_code(self, client, code): return OAuthToken(access_token="t0ken-t0ken")
    async def load_access_token(self, token):
        return AccessToken(token=token, client_id="c", scopes=[]) if token == "t0ken-t0ken" else None

options = {}
if sys.argv[1:]:
    listener = socket.socket(fileno=int(sys.argv[1]))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    options = {"auth_server_provider": Provider(), "auth": AuthSettings(
        issuer_url=url, resource_server_url=f"{url}/mcp",
        client_registration_options=ClientRegistrationOptions(enabled=True))}
server = MCPServer("lab", **options)

@server.tool()
def photo() -> Image:
    PIL.Image.new("RGB", (8, 8), "red").save(data := io.BytesIO(), "PNG")
    return Image(data=data.getvalue(), format="png")

@server.prompt()
def review(file: str, focus: str) -> str:
    return f"Review {file} for {focus}."

@server.resource("lab://rules", description="The lab's rules")
def rules() -> str:
    return "Wear goggles."

if options:
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
"""


async def test_pictures_prompts_and_resources_from_a_bare_file(engine, project, model):
    (project / ".mcp.json").write_text(
        json.dumps({"lab": {"command": sys.executable, "args": ["-c", SERVER]}})
    )
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text('{"permissions": {"allow": ["mcp__lab"]}}')
    trust(project, load_configuration(project).untrusted)
    try:
        read = "mcp__lab__read_resource"
        _, listed, text = await engine.results(
            call("mcp__lab__photo"), call(read), call(read, uri="lab://rules")
        )
        assert "lab://rules: The lab's rules" in listed and "Wear goggles." in text
        assert "data:image/" in json.dumps(model.requests[-1]) and engine.events(ev.Picture)
        await engine.turn("ok", text="/mcp__lab__review a.py speed and style")
        assert "Review a.py for speed and style." in json.dumps(model.said())
        with pytest.raises(UserError, match="Usage: /mcp__lab__review file focus"):
            await engine.turn(text="/mcp__lab__review")
    finally:
        await engine.agent.runtime.project_context.mcp.close()


async def test_signing_in_by_pasting_the_returned_address(workspace, settings, model, home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings(f"mcpServers: {{lab: {{url: 'http://127.0.0.1:{listener.getsockname()[1]}/mcp'}}}}")
        command = [sys.executable, "-c", SERVER, str(listener.fileno())]
        server = await asyncio.to_thread(subprocess.Popen, command, pass_fds=[listener.fileno()])
    try:
        async with workspace() as user:
            await user.send("/mcp")
            await user.sees("not connected", "a sign-in through /mcp")
            await user.press("down", "enter")
            await user.sees("Paste that")
            async with httpx.AsyncClient(trust_env=False) as browser:
                returned = (await browser.get(user.app.clipboard)).headers["location"]
            await user.send(returned)
            await user.sees("connected, tools: 2", "/mcp__lab__review")
            await user.press("down", "down", "enter")
            await until(lambda: user.typed == "/mcp__lab__review ")
            stored = [file for file in home.rglob("*") if file.is_file() and b"t0ken" in file.read_bytes()]
            assert {(file.parent.name, file.stat().st_mode & 0o77) for file in stored} == {
                ("mcp-sign-ins", 0)
            }
    finally:
        server.kill()
        server.wait()
