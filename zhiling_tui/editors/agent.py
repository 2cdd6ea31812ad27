"""The protocol's methods, on top of `Session`."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import acp
from acp import RequestError, schema

from zhiling_tui import __version__
from zhiling_tui.agent.configuration import Configuration, load_configuration
from zhiling_tui.api import Session
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UsageError, UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.editors import updates
from zhiling_tui.editors.session import EditorSession
from zhiling_tui.sessions.store import SessionFiles, find_session, list_sessions
from zhiling_tui.settings.schema import McpServer

_WRONG_PARAMETERS, _FAILED, _NOT_FOUND = -32602, -32603, -32002


@contextlib.contextmanager
def _in_plain_words(code: int = 0) -> Iterator[None]:
    """The SDK would show any other exception as "Internal error"."""
    try:
        yield
    except (UserError, OSError) as error:
        usual = _WRONG_PARAMETERS if isinstance(error, UsageError) else _FAILED
        raise RequestError(code or usual, explain(error)) from None


class EditorAgent:
    """What the SDK calls for each of an editor's requests."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder  # whose sessions are listed if the editor names none
        self._open: dict[str, EditorSession] = {}

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    def close(self) -> None:
        for each in self._open.values():
            each.close()

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            session_capabilities=schema.SessionCapabilities(list=schema.SessionListCapabilities()),
        )
        about = schema.Implementation(name="zhiling", title=tr("Zhiling", "智灵"), version=__version__)
        return schema.InitializeResponse(
            protocol_version=1, agent_capabilities=capabilities, agent_info=about
        )

    async def new_session(self, cwd: str, mcp_servers: Any = None, **_: Any) -> schema.NewSessionResponse:
        with _in_plain_words():
            files = SessionFiles.new(await asyncio.to_thread(_project, cwd))
            return schema.NewSessionResponse(session_id=files.id, **await self._connect(files, mcp_servers))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Any = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _in_plain_words(_NOT_FOUND):
            files = await asyncio.to_thread(lambda: find_session(_project(cwd), session_id))
        with _in_plain_words():
            return schema.LoadSessionResponse(**await self._connect(files, mcp_servers, replay=True))

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        with _in_plain_words():
            project = await asyncio.to_thread(_project, cwd) if cwd else self._folder
            rows = await asyncio.to_thread(list_sessions, project)
        sessions = [
            schema.SessionInfo(
                session_id=row.id,
                cwd=cwd or str(project),
                title=row.title,
                updated_at=datetime.fromtimestamp(row.last_active, UTC).isoformat(),
            )
            for row in rows
            if not row.parent
        ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        with _in_plain_words():
            await self._session(session_id).session.request(do.SetMode(mode_id))
        return schema.SetSessionModeResponse()

    async def set_config_option(
        self, config_id: str, session_id: str, value: object, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        if config_id != "mode":
            raise RequestError(_WRONG_PARAMETERS, tr("The only option is mode.", "只有 mode 这一个选项。"))
        await self.set_session_mode(session_id, str(value))
        session = self._session(session_id).session
        with _in_plain_words():
            configuration = await asyncio.to_thread(load_configuration, session.files.project)
        return schema.SetSessionConfigOptionResponse(
            config_options=_modes(configuration, session.state.mode)["config_options"]
        )

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        opened = self._session(session_id)
        with _in_plain_words():
            text, attached = await asyncio.to_thread(_read_prompt, prompt)
            return schema.PromptResponse(stop_reason=await opened.prompt(text, attached))

    async def cancel(self, session_id: str, **_: Any) -> None:
        with _in_plain_words():
            await self._session(session_id).cancel()

    def _session(self, id: str) -> EditorSession:
        if id not in self._open:
            raise RequestError(
                _NOT_FOUND, tr("That session is not open. Load it first.", "该会话未打开，请先加载。")
            )
        return self._open[id]

    async def _connect(self, files: SessionFiles, servers: Any, *, replay: bool = False) -> dict[str, Any]:
        """Returns the fields of the reply that tell of the modes."""
        configuration = await asyncio.to_thread(load_configuration, files.project)
        if earlier := self._open.pop(files.id, None):
            earlier.close()
        session = Session(files)
        opened = self._open[files.id] = EditorSession(session, self._editor)
        await session.connect(lambda events: opened.tell(*events if replay else ()))
        if servers:
            await session.request(do.AddMcpServers({each.name: _server(each) for each in servers}))
        await opened.flush()
        commands = {name: each.description for name, each in configuration.commands.items()}
        commands["review"] = tr("show the pending changes again", "再次显示待审阅的更改")
        listed = [schema.AvailableCommand(name=name, description=about) for name, about in commands.items()]
        greeting = [
            schema.AvailableCommandsUpdate(
                session_update="available_commands_update", available_commands=listed
            ),
            *map(updates.remark, configuration.warnings),
        ]
        # An editor drops updates for a session until the reply has told it the id.
        asyncio.get_running_loop().call_later(0.05, opened.tell, *greeting)
        return _modes(configuration, session.state.mode)


def _project(cwd: str) -> Path:
    if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
        raise UsageError(
            tr(
                f"{cwd} is not a folder on this machine. Run `zhiling acp` where the project is.",
                f"{cwd} 不是本机上的文件夹。请在项目所在的机器上运行 `zhiling acp`。",
            )
        )
    return Path(os.path.realpath(cwd))


def _modes(configuration: Configuration, current: str) -> dict[str, Any]:
    """Both ways: options are taking the place of modes."""
    modes, now = configuration.modes.by_id.values(), configuration.modes.stored(current).id
    listed = [schema.SessionMode(id=mode.id, name=mode.name, description=mode.description) for mode in modes]
    values = [schema.SessionConfigSelectOption(value=mode.id, name=mode.name) for mode in modes]
    option = schema.SessionConfigOptionSelect(
        type="select", id="mode", name=tr("Mode", "模式"), category="mode", current_value=now, options=values
    )
    return {
        "modes": schema.SessionModeState(current_mode_id=now, available_modes=listed),
        "config_options": [option],
    }


def _server(given: Any) -> McpServer:
    if url := getattr(given, "url", ""):
        return McpServer(given.type, url=url, headers={each.name: each.value for each in given.headers})
    return McpServer(
        command=given.command, args=given.args, env={each.name: each.value for each in given.env}
    )


def _read_prompt(blocks: list[Any]) -> tuple[str, str]:
    """The message, and what is attached to it. A file becomes a mention, read in the pending view."""
    text, attached = "", []
    for block in blocks:
        resource = getattr(block, "resource", block)
        address = urlsplit(getattr(resource, "uri", ""))
        if block.type == "text":
            text += block.text
        elif address.scheme == "file":
            lines = "#" + address.fragment.replace(":", "-") if address.fragment else ""
            text += f' @"{os.path.realpath(unquote(address.path))}"{lines} '
        elif address.scheme and hasattr(resource, "text"):
            text += f" {resource.uri} "
            attached.append(f"[From {resource.uri}]\n{resource.text}")
        elif block.type == "resource_link":
            text += f" {resource.uri} "
        else:
            raise UsageError(
                tr(
                    "Only text and files can be sent. Save it, and mention the file.",
                    "只能发送文字和文件。请先保存，再引用该文件。",
                )
            )
    return text.strip(), "\n\n".join(attached)


async def serve(folder: Path) -> None:
    """Until the editor closes our standard input. Turns and jobs go on in their workers."""
    agent = EditorAgent(folder)
    with contextlib.closing(agent):
        await acp.run_agent(cast(acp.Agent, agent))
