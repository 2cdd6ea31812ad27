"""Making and showing pictures."""

import asyncio
import hashlib
from itertools import count
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec.structs import replace

from zhiling_tui.base.errors import Refusal
from zhiling_tui.media.formats import LARGEST_FILE, endings_of
from zhiling_tui.research.web.marking import failures_as_data
from zhiling_tui.sessions.events import Picture
from zhiling_tui.shell.temporary import TemporaryFolders
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.pdfs import page_picture
from zhiling_tui.tools.tool import Effect, Result, tool

if TYPE_CHECKING:
    from zhiling_tui.media.charts.preview import Preview


async def show(context: ToolContext, path: str, data: bytes, preview: "Preview | None" = None) -> str:
    """Put a picture into the chat. Returns its key."""
    folders = await asyncio.to_thread(TemporaryFolders, context.changes)
    context.log.record(Picture(folders.as_commands_see(path), key := await _keep(context, data, preview)))
    return key


async def _keep(context: ToolContext, data: bytes, preview: "Preview | None" = None) -> str:
    from zhiling_tui.media.store import keep

    return await asyncio.to_thread(keep, context.log.files.media, data, preview)


@tool(Effect.WRITE, for_modes=["image"])
async def generate_image(context: ToolContext, prompt: str, path: str) -> Result:
    """Generate a picture from `prompt`, save it at `path` and show it to the user. The file's ending is
    changed if the model returns another format."""
    from zhiling_tui.media.generate import generate, image_endpoint
    from zhiling_tui.research.web.fetch import fetch

    async def download(url: str) -> bytes:
        # A server of the user's own may keep its pictures at its own, private, address.
        own = urlsplit(endpoint.base_url)
        host = own.netloc.rpartition("@")[2] + (
            "" if own.port else ":443" if own.scheme == "https" else ":80"
        )
        settings = replace(context.settings, allowed_hosts=[*context.settings.allowed_hosts, host])
        with failures_as_data("The picture was made, but could not be downloaded."):
            return (await fetch(url, settings, limit=LARGEST_FILE)).data

    model, endpoint = await asyncio.to_thread(image_endpoint, context.settings, context.log.state.model)
    wanted = await asyncio.to_thread(context.changes.writable, path)  # before anything is paid for
    if not prompt.strip() or path.endswith("/") or wanted == ".":
        raise Refusal("Give a prompt, and the path of a file such as images/logo.png.")
    data = await generate(model, endpoint, prompt, download)
    try:
        key = await _keep(context, data)
    except Refusal as refusal:
        raise Refusal(f"What the image model sent was not saved. {refusal}") from None
    saved = await asyncio.to_thread(_save, context, PurePosixPath(wanted), data)
    context.log.record(Picture(saved, key))
    renamed = "" if saved == wanted else f" It is not at {wanted}, since its format needs this ending."
    return Result(
        f"Saved {saved} and showed it to the user; pending the user's review.{renamed}",
        summary=f"→ {saved}" if renamed else "",
    )


def _save(context: ToolContext, wanted: PurePosixPath, data: bytes) -> str:
    """Only the path that was asked for may replace a file."""
    changes, endings, path = context.changes, endings_of(data), str(wanted)
    with changes.lock:
        if wanted.suffix.lower() not in endings:
            stem = wanted.with_suffix("") if wanted.suffix[1:].isalpha() else wanted
            names = (f"{stem}{f'-{n}' * (n > 1)}{endings[0]}" for n in count(1))
            path = next(n for n in names if not changes.get(n) and not (context.project / n).exists())
        changes.write(path, data, context.label)
    return path


@tool(Effect.READ, for_modes=["plot", "image"])
async def show_media(context: ToolContext, path: str, page: int = 1) -> Result:
    """Show the user a picture (PNG, JPEG, GIF, WebP, BMP or TIFF), a figure that a script has just saved, or
    a `page` of a PDF."""
    from zhiling_tui.media.store import for_model, keep_copy

    def read() -> bytes:
        source = context.changes.source(path)
        if source.stat().st_size > LARGEST_FILE:
            raise Refusal(f"{path} is over {LARGEST_FILE >> 20} MB, too large to show.")
        return source.read_bytes()

    await context.ask_if_outside(path)
    data, media = await asyncio.to_thread(read), context.log.files.media
    if path.lower().endswith(".pdf"):
        picture, total = await page_picture(context, path, page)
        if total == 1:  # a figure, whose preview goes by the file's own key
            await asyncio.to_thread(lambda: keep_copy(media, hashlib.sha256(data).hexdigest(), picture))
        else:
            data = picture
    key = await show(context, path, data)
    copy = await asyncio.to_thread(for_model, media, key)
    is_seen = copy and context.base_mode == "plot"  # it must look at its figure before it reports
    return Result(f"Showed {path} to the user.", images=[key] if is_seen else [])
