"""The worker: one session's engine behind a socket, for as long as it has a turn or a client."""

import asyncio
import contextlib
import itertools
import os
import select
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import msgspec

from zhiling_tui.agent.agent import Agent
from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.agent.model import Model
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.agent.runtime import Runtime
from zhiling_tui.base.diagnostics import logger
from zhiling_tui.base.errors import UsageError, explain
from zhiling_tui.base.language import choose_language
from zhiling_tui.base.text import storable
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import open_log
from zhiling_tui.sessions.owner import confirm_ownership
from zhiling_tui.sessions.results import Applied, Result
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.check_commands import execute
from zhiling_tui.worker.commands import dispatch, let_go_of_cluster, stop_work
from zhiling_tui.worker.mcp_commands import manage_mcp
from zhiling_tui.worker.review_commands import commit_applied, draft_message

FIRST_CLIENT_S = 30
STOP_S = 5  # for the work to stop in, once the worker is told to end
_LOOK_S = 2
_FOLLOW_S, _FOLLOW_AT_LEAST_S = 0.5, 5.0
UNSAVED_S = 24 * 3600  # how long a log that cannot be written is held in memory
BACKLOG_LIMIT = 8 * 1024 * 1024  # a client this far behind is dropped, and catches up from the log
_decode_command = msgspec.json.Decoder(do.AnyCommand).decode
_SlowPart = Coroutine[Any, Any, Result | None]  # the rest of a command, for which no other command waits


async def open_session(files: SessionFiles) -> Agent:
    configuration = load_configuration(files.project)
    choose_language(configuration.settings.language)
    log = await open_log(files)
    agent = Agent(Runtime(log, configuration), log)
    agent.runtime.leave_lost_mode()
    await agent.review.recover()
    await agent.resume()
    return agent


class Worker:
    """Serves one session to its clients over a socket, until it has neither a client nor work."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._log = agent.log
        self._clients: set[asyncio.StreamWriter] = set()
        self._changed = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self._saved_at = time.monotonic()
        self._ending = False
        self._slow_parts: set[asyncio.Task[None]] = set()
        self._wish = ""
        self._warming: asyncio.Task[None] | None = None

    async def listen(self, socket: Path) -> None:
        self._server = await asyncio.start_unix_server(self._serve, socket, limit=do.LINE_LIMIT)
        self._heartbeat = asyncio.create_task(self._keep_beating())
        self._following = asyncio.create_task(self._keep_following())

    async def _keep_following(self) -> None:
        """So that a screen shows a clash without being asked. Slow disks are looked at less often."""
        pause = _FOLLOW_S
        while True:
            await asyncio.sleep(pause)
            if self._clients and (self._log.state.pending or self._log.state.outputs):
                began = time.monotonic()
                with self._log.reporting():
                    await self._agent.review.announce()
                pause = min(max(_FOLLOW_S, 20 * (time.monotonic() - began)), _FOLLOW_AT_LEAST_S)

    async def _keep_beating(self) -> None:
        """From the event loop, which long work leaves free: silence then means that nothing is served."""
        while True:
            await asyncio.sleep(do.HEARTBEAT_S)
            for writer in self._clients:
                if not (writer.is_closing() or writer.transport.get_write_buffer_size()):
                    writer.write(b"\n")

    def end(self) -> None:
        self._ending = True
        self._changed.set()

    async def run_until_unneeded(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), FIRST_CLIENT_S)
        state = self._log.state
        self._log.listeners.add(lambda _: None if self._clients else self._changed.set())
        while (self._clients or self._has_work() or state.on_cluster) and not self._ending:
            self._changed.clear()
            is_watching = self._clients or state.on_cluster
            with contextlib.suppress(TimeoutError):  # a title or a sub-session may end without a word here
                await asyncio.wait_for(self._changed.wait(), _LOOK_S if is_watching else 1)
            if is_watching and not self._changed.is_set():
                await self._hand_over_if_wanted()
        self._server.close()
        self._following.cancel()
        self._agent.runtime.cluster.close()
        await asyncio.wait([asyncio.create_task(stop_work(self._agent))], timeout=STOP_S)
        await asyncio.to_thread(confirm_ownership)
        await self._agent.runtime.hooks.close()
        await self._agent.jobs.shell.close()
        await self._agent.runtime.project_context.mcp.close()
        for agent in (*self._agent.sub_sessions.open.values(), self._agent):
            await agent.log.close()

    async def _hand_over_if_wanted(self) -> None:
        """Neither a half-dead screen nor a cluster job may keep the session from a user on another host."""
        with contextlib.suppress(OSError):
            wish = await asyncio.to_thread(self._log.files.wanted_file.read_text, errors="replace")
            before, self._wish = self._wish, wish
            if before and wish != before and not self._has_work() and not self._one_at_a_time.locked():
                for writer in self._clients:
                    writer.write(ev.encode(do.HandedOver(wish.partition(" ")[0])))
                self.end()

    def _has_work(self) -> bool:
        if not self._log.failing:
            self._saved_at = time.monotonic()
        elif time.monotonic() - self._saved_at < UNSAVED_S:
            return True
        is_titling = self._agent.titling and not self._agent.titling.done()
        return bool(self._agent.busy or self._slow_parts or is_titling)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = _Client(writer, self._agent)
        self._clients.add(writer)
        logger.info("client connected (%d now)", len(self._clients))
        self._changed.set()
        numbers = itertools.count()
        try:
            with contextlib.suppress(ConnectionError, ValueError):
                while (line := await reader.readline()).endswith(b"\n") and not self._ending:
                    await self._answer(self._handle(line, client), next(numbers), client)
                    if self._ending or client.refused:
                        break
        finally:
            for allowed in client.granted:
                allowed.revoke()
            client.agent.log.listeners.discard(client.send)
            self._clients.discard(writer)
            logger.info("client left (%d now)", len(self._clients))
            self._changed.set()
            writer.close()

    async def _answer(
        self, work: Coroutine[Any, Any, Result | _SlowPart | None], number: int, client: "_Client"
    ) -> None:
        done = do.Done(version=do.VERSION, number=number)
        try:
            result = await work
            if isinstance(result, Coroutine):
                task = asyncio.create_task(self._answer(result, number, client))
                self._slow_parts.add(task)
                task.add_done_callback(self._slow_parts.discard)
                return
            done.result = result
        except Exception as error:
            done.text, done.status = storable(explain(error)), 2 if isinstance(error, UsageError) else 1
        await self._log.flush()
        await client.agent.log.flush()
        client.send(ev.encode(done))

    async def _handle(self, line: bytes, client: "_Client") -> Result | _SlowPart | None:
        await asyncio.to_thread(confirm_ownership)
        match command := _decode_command(line):
            case do.Attach() if command.version != do.VERSION:
                client.refused = True
                raise do.OtherVersion(os.getpid(), worker_is_older=command.version > do.VERSION)
            case do.Attach():
                if command.session != self._log.files.id:
                    client.agent = await self._agent.sub_sessions.get(command.session)
                in_use = await client.agent.runtime.report_model()
                await client.agent.log.flush()  # or this client would hear of the model twice
                await client.agent.log.subscribe(client.send, command.offset)
                client.send(ev.encode(in_use))
            case _ if client.has_left():
                pass  # it gave the command up, and has told its user so
            case do.Exec():
                return execute(self._agent, command)
            case do.RefreshJobs() | do.StopJob():  # a slow scheduler must hold up no other command
                return dispatch(client.agent, command)
            case do.ManageMcp():
                return manage_mcp(self._agent.runtime, command)
            case do.DraftCommitMessage():
                return draft_message(self._agent, command)
            case do.Delete():
                self._agent.review.refuse_while_committing()
                if client.agent is self._agent:
                    await let_go_of_cluster(self._agent, command)
                await client.agent.stop_all()
                for agent in (*client.agent.sub_sessions.open.values(), client.agent):
                    await agent.log.close()
                await asyncio.to_thread(client.agent.log.files.delete)
                self._ending |= client.agent is self._agent
            case _:
                if isinstance(command, do.Reload) and not self._warming:  # a screen has opened
                    self._warming = asyncio.create_task(Model.warm_up())
                async with self._one_at_a_time:
                    if client.has_left():
                        return None
                    result = await dispatch(client.agent, command, client.permissions_of(command))
                if isinstance(command, do.Apply) and command.commit and isinstance(result, Applied):
                    return commit_applied(self._agent, result, command.commit)
                return result
        return None


class _Client:
    """One connection, and the permissions that end with it."""

    def __init__(self, writer: asyncio.StreamWriter, agent: Agent) -> None:
        self.agent = agent
        self.granted: list[Allowed] = []
        self.refused = False
        self._writer = writer

    def permissions_of(self, command: do.Command) -> Allowed:
        if not isinstance(command, do.TurnCommand):
            return Allowed()
        self.granted.append(
            Allowed(command.apply, command.allow_shell, command.unattended, command.max_steps)
        )
        return self.granted[-1]

    def has_left(self) -> bool:
        """Asks the socket, since the stream still holds whatever was sent before the hang-up."""
        if self._writer.is_closing():
            return True
        poll = select.poll()
        poll.register(self._writer.get_extra_info("socket"), select.POLLHUP)
        return bool(poll.poll(0))

    def send(self, data: bytes) -> None:
        if self._writer.transport.get_write_buffer_size() > BACKLOG_LIMIT:
            logger.info("client dropped: too far behind")
            self._writer.transport.abort()
        elif not self._writer.is_closing():
            self._writer.write(data)
