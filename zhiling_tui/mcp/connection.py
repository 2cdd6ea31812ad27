"""The connection to one MCP server, through the official SDK."""

import asyncio
import contextlib
import importlib
import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder
from zhiling_tui.base.text import one_line
from zhiling_tui.mcp import sign_in
from zhiling_tui.mcp.content import Content, content_of
from zhiling_tui.mcp.offers import Listed, Prompt, list_prompts, list_resources, list_tools
from zhiling_tui.mcp.schema import safe_name
from zhiling_tui.settings.redaction import redact
from zhiling_tui.settings.schema import McpServer, ProjectMcpServer

START_LIMIT_S = 120  # `npx` and `uvx` download on first use
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_GUARD = str(Path(__file__).with_name("guard.py"))


class CallFailed(Exception):
    """A tool call to which the MCP server gave no result."""


class McpConnection:
    """The connection to one MCP server."""

    def __init__(
        self, name: str, server: McpServer, project: Path, environment: dict[str, str], log_folder: Path
    ) -> None:
        self.name = name
        self.server = server
        self.listed: list[Listed] = []  # kept while the server is down, so that a call can start it again
        self.prompts: list[Prompt] = []
        self.problem = ""
        self.failed_at = 0.0
        self.settled = asyncio.Event()  # the last start has succeeded or failed
        self._project = project
        self._environment = environment
        self._log = log_folder / f"{safe_name(f'mcp-{name}')}.log"
        self._secrets: set[str] = set()
        self._is_unauthorised = False
        self._client: Any = None
        self._task: asyncio.Task[None] | None = None
        self._leave = asyncio.Event()

    def start(self) -> None:
        if self._task is None or self._task.done():
            self.settled.clear()
            self._leave.clear()
            self._task = asyncio.create_task(self._hold())

    async def close(self) -> None:
        if self._task:
            if not self._leave.is_set() and not self.settled.is_set():
                self._task.cancel()
            self._leave.set()
            await asyncio.wait([self._task])
            if self._task.done():  # else another call has started it again
                self.settled.set()

    async def call(self, tool: Listed, arguments: dict[str, Any]) -> Content:
        async def send(client: Any) -> Content:
            if not tool.is_ours:
                result = await client.call_tool(tool.name, arguments)
                return content_of(result.content, result.structured_content, not result.is_error)
            if uri := arguments.get("uri"):
                return content_of((await client.read_resource(str(uri))).contents)
            return Content("\n".join(await list_resources(client)))

        return await self._request(send)

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Content:
        async def send(client: Any) -> Content:
            return content_of([each.content for each in (await client.get_prompt(name, arguments)).messages])

        return await self._request(send)

    async def sign_in(self, pasted: str) -> str:
        """With nothing `pasted` yet, returns the address for the user to open."""
        try:
            async with asyncio.timeout(START_LIMIT_S):
                if not pasted:
                    return await sign_in.begin(self._expanded(self.server.url))
                await sign_in.finish(pasted)
        except Exception as error:
            cause = self._cause(error)
            raise UserError(
                tr(f"Not signed in: {cause}. Try again in /mcp.", f"登录失败：{cause}。请在 /mcp 中重试。")
            ) from None
        return ""

    async def _request(self, send: Callable[[Any], Awaitable[Content]]) -> Content:
        """Never sent twice: the first may have acted."""
        if self._leave.is_set():
            await self.close()
        self.start()
        await self.settled.wait()
        if self._client is None:
            raise CallFailed(f"it is not running ({self.problem})")
        from mcp import MCPError
        from mcp.types import CONNECTION_CLOSED

        timeout = self.server.timeout
        seconds = timeout / 1000 if timeout >= 1000 else timeout  # other clients write milliseconds
        try:
            async with asyncio.timeout(seconds):
                return await send(self._client)
        except TimeoutError:
            self._leave.set()
            raise CallFailed(f"no answer came in {seconds:g} s, and it may have acted") from None
        except Exception as error:
            if not isinstance(error, MCPError) or error.code == CONNECTION_CLOSED or self.server.url:
                self._leave.set()
            raise CallFailed(self._cause(error)) from None

    async def _hold(self) -> None:
        """The SDK must be entered and left in one task."""
        try:
            await asyncio.to_thread(_load_sdk)
            from mcp import Client

            async with contextlib.AsyncExitStack() as stack:
                limit = await stack.enter_async_context(asyncio.timeout(START_LIMIT_S))
                transport = await (self._remote(stack) if self.server.url else self._local(stack))
                client = await stack.enter_async_context(Client(transport, validate_tool_results=False))
                self.listed, self.prompts = await list_tools(client), await list_prompts(client)
                limit.reschedule(None)
                self._client, self.problem = client, ""
                self.settled.set()
                try:
                    await self._leave.wait()
                finally:
                    self._client = None
                    self._leave.set()
        except Exception as error:
            self.problem, self.failed_at = self._cause(error), time.monotonic()
            if self._is_unauthorised:
                self.problem = tr("it wants a key, or a sign-in through /mcp", "需要密钥，或在 /mcp 中登录")
        finally:
            self.settled.set()

    async def _local(self, stack: contextlib.AsyncExitStack) -> Any:
        from mcp.client.stdio import StdioServerParameters, stdio_client

        if not self.server.command:
            raise UserError(tr("it has neither command nor url", "缺少 command 或 url"))
        environment = self._environment | self._expanded_values(self.server.env)
        folder, command = self._project / self._path(self.server.cwd), self._path(self.server.command)
        wanted = str(folder / command) if "/" in command else command
        if not (program := await asyncio.to_thread(shutil.which, wanted, path=environment.get("PATH"))):
            raise UserError(tr(f"{self.server.command} was not found", f"找不到 {self.server.command}"))
        arguments = ["-I", "-S", _GUARD, str(os.getpid()), program, *map(self._expanded, self.server.args)]
        await asyncio.to_thread(private_folder, self._log.parent)
        log = stack.enter_context(await asyncio.to_thread(self._log.open, "w", encoding="utf-8"))
        parameters = StdioServerParameters(
            command=sys.executable, args=arguments, env=environment, cwd=folder
        )
        return stdio_client(parameters, errlog=log)

    async def _remote(self, stack: contextlib.AsyncExitStack) -> Any:
        import httpx2
        from mcp.client.sse import sse_client
        from mcp.client.streamable_http import streamable_http_client

        url, headers = self._expanded(self.server.url), self._expanded_values(self.server.headers)
        auth, self._is_unauthorised = await sign_in.stored_auth(url), False
        if self.server.type.lower() == "sse":
            return sse_client(url, headers, auth=auth)

        async def note_status(response: Any) -> None:
            self._is_unauthorised = response.status_code == 401

        web = await asyncio.to_thread(
            httpx2.AsyncClient,
            headers=headers,
            auth=auth,
            event_hooks={"response": [note_status]},
            timeout=httpx2.Timeout(10, read=START_LIMIT_S + self.server.timeout),
            trust_env=httpx2.URL(url).host not in ("localhost", "127.0.0.1", "::1"),  # no proxy for these
        )
        return streamable_http_client(url, http_client=await stack.enter_async_context(web))

    def _path(self, text: str) -> str:
        return os.path.expanduser(self._expanded(text))

    def _expanded_values(self, values: dict[str, Any]) -> dict[str, str]:
        return {
            name: self._expanded(value) if isinstance(value, str) else str(value).lower()
            for name, value in values.items()
        }

    def _expanded(self, text: str) -> str:
        variables = self._environment if isinstance(self.server, ProjectMcpServer) else os.environ

        def value(match: re.Match[str]) -> str:
            name, default = match.groups()
            if found := variables.get(name):
                if len(found) >= 8:
                    self._secrets.add(found)
                return found
            if default is not None or name in variables:
                return default or ""
            if name in os.environ:
                raise UserError(
                    tr(
                        f"{name} is a key, which only a server in your own settings may be given",
                        f"{name} 是密钥，只会提供给个人设置中的 MCP 服务器",
                    )
                )
            raise UserError(tr(f"{name} is not set", f"未设置环境变量 {name}"))

        return _VARIABLE.sub(value, text)

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = one_line(redact(str(error), self._secrets)) or type(error).__name__
        if isinstance(error, UserError) or self.server.url:
            return cause
        return tr(f"{cause}; see {self._log}", f"{cause}；详见 {self._log}")


def _load_sdk() -> None:
    for name in ("mcp", "client"):  # else its tracebacks go to the terminal
        logging.getLogger(name).addHandler(logging.NullHandler())
    for module in ("mcp.client.stdio", "mcp.client.sse", "mcp.client.streamable_http"):
        importlib.import_module(module)
