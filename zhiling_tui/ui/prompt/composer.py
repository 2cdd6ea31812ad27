"""Everything below the chat: requests, completions, and the prompt in its frame."""

import asyncio
import time
from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.timer import Timer

from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.prompt import memory
from zhiling_tui.ui.prompt.box import Prompt
from zhiling_tui.ui.prompt.completion import Completions
from zhiling_tui.ui.prompt.frame import Edge
from zhiling_tui.ui.prompt.request import RequestBar
from zhiling_tui.ui.text.wrap import Row
from zhiling_tui.ui.theme import colour
from zhiling_tui.ui.widgets.bars import Flash

_DRAFT_S = 0.3
Labels = Callable[[int], tuple[Row, Row]]


class Composer(VerticalGroup):
    """The area below the chat: the request bar, the completions, and the prompt in its frame."""

    def __init__(self, above: Labels, below: Labels, redact: Callable[[str], str]) -> None:
        super().__init__()
        self.request = RequestBar()
        self.completions = Completions()
        self.flash = Flash()
        self.prompt = Prompt(self.completions, self.request)
        self._edges = Edge("╭╮", above), Edge("╰╯", below)
        self._without_keys = redact
        self._draft: memory.Draft | None = None
        self._typed_at = 0.0
        self._draft_due: Timer | None = None
        self._saving = asyncio.Lock()
        self._colour = ""

    def compose(self) -> ComposeResult:
        yield from (self.request, self.flash, self.completions, self._edges[0], self.prompt, self._edges[1])

    def redraw(self, role: str) -> None:
        if colour(role) != self._colour:
            self._colour = colour(role)
            self.prompt.styles.border_left = self.prompt.styles.border_right = ("round", self._colour)
        for edge in self._edges:
            edge.role = role
            edge.redraw()

    async def switch_to(self, files: SessionFiles) -> None:
        left, text, typed_at = self._draft, self.prompt.whole_text, self._typed_at
        if left:
            self.prompt.set_text("")
        async with self._saving:
            if left and self._draft:
                await asyncio.to_thread(self._draft.save, self._without_keys(text), typed_at)
            else:
                self.prompt.earlier = await asyncio.to_thread(memory.read_history, files.project)
            self._draft = await asyncio.to_thread(memory.Draft, files)
            self.prompt.give_back(self._draft.text)

    async def remember(self, entry: memory.PromptText) -> None:
        """The text is being sent: it joins the history, and is a draft no more."""
        if self._draft:
            await self.save_draft()
            stored = entry._replace(text=self._without_keys(entry.text))
            await asyncio.to_thread(memory.add_to_history, self._draft.files.project, stored)

    def on_text_area_changed(self) -> None:
        self._typed_at = time.time()
        self._draft_due = self._draft_due or self.set_timer(_DRAFT_S, self.save_draft)

    async def save_draft(self) -> None:
        self._draft_due = None
        async with self._saving:
            if self._draft:
                await asyncio.to_thread(
                    self._draft.save, self._without_keys(self.prompt.whole_text), self._typed_at
                )
