"""Making and showing pictures."""

import asyncio
from typing import TYPE_CHECKING

from zhiling_tui.sessions.events import Picture
from zhiling_tui.tools.context import ToolContext

if TYPE_CHECKING:
    from zhiling_tui.media.charts.preview import Preview


async def show(context: ToolContext, path: str, data: bytes, preview: "Preview | None" = None) -> None:
    """Put a picture into the chat."""
    from zhiling_tui.media.store import keep

    key = await asyncio.to_thread(keep, context.log.files.media, data, preview)
    context.log.record(Picture(path, key))
