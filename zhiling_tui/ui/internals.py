"""All that reaches into Textual's private parts. It is why Textual's minor version is pinned."""

import asyncio
import codecs
import os
import re
import select
import time

from textual import events
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

# Escape, then typed text, in one read: a slow link joins them, and Textual would see alt+letter.
_ESCAPE_THEN_TEXT = re.compile(r"\x1b(?=[^\[O\]P_\x1b](?![\x1b]).|\r)", re.DOTALL)
_SETTLE_LIMIT_S = 1


class Terminal(LinuxDriver):
    """Reads keys so that Escape arrives promptly, and so that no byte can end the app."""

    def run_input_thread(self) -> None:
        parser, decoder = XTermParser(), codecs.getincrementaldecoder("utf-8")("ignore")
        read_at = 0.0
        while not self.exit_event.is_set():
            # A lone Escape is only known by the silence after it.
            if select.select([self.fileno], [], [], 0.005 if time.monotonic() - read_at < 0.1 else 0.1)[0]:
                try:
                    data, read_at = os.read(self.fileno, 4096), time.monotonic()
                except OSError:
                    data = b""
                if not data:
                    os._exit(0)  # the terminal is gone; the session's worker goes on
                for number, text in enumerate(_ESCAPE_THEN_TEXT.split(decoder.decode(data))):
                    if number:
                        self.process_message(events.Key("escape", "\x1b"))
                    for message in parser.feed(text) if text else ():
                        self.process_message(message)
            for message in parser.tick():
                self.process_message(message)


class OrderlyApp(App[None], inherit_bindings=False):
    """Each key takes full effect before the next is looked at, and a crash prints nothing.

    On a slow link keys come in bursts. Textual would hand them all to whatever has the focus now, though
    the first of them may open a dialog that the others are meant for.
    """

    failure: Exception | None = None

    def on_load(self) -> None:
        self.keys: asyncio.Queue[events.Key | events.Paste] = asyncio.Queue()
        self._key_task = asyncio.create_task(self._pass_keys_on())

    def on_unmount(self) -> None:
        self._key_task.cancel()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.keys.put_nowait(event)
        else:
            await super().on_event(event)

    async def _pass_keys_on(self) -> None:
        while True:
            event = await self.keys.get()
            try:
                await super().on_event(event)
                await self._settle()
            except Exception as error:
                self._handle_exception(error)
            self.keys.task_done()

    async def _settle(self) -> None:
        """Twice up from the focus: for the key and its binding, then for the messages that they posted."""
        for _ in range(2):
            for node in (self.focused or self.screen).ancestors_with_self:
                reached = asyncio.get_running_loop().create_future()
                if node._task and node.call_later(reached.set_result, None):
                    await asyncio.wait(
                        [reached, node._task], timeout=_SETTLE_LIMIT_S, return_when="FIRST_COMPLETED"
                    )
            if not self._screen_stack:
                return
            await self.screen._mounted_event.wait()

    def _fatal_error(self) -> None:
        """Textual would print a traceback here, with every local variable and so with keys."""
        self.failure = self._exception
        self._close_messages_no_wait()
