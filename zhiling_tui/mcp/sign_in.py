"""Signing in to an MCP server with OAuth, where the browser is on another machine.

The browser is sent back to an address at which nothing listens, and the user pastes that address.
"""

import asyncio
from pathlib import Path
from typing import Any

from zhiling_tui.base.paths import state_home

_REDIRECT = "http://localhost:47615/oauth/{issuer_hash}/callback"
_WHO = "zhiling"  # the SDK serves many users and browser sessions; here there is one of each


def _folder() -> Path:
    return state_home() / "mcp-sign-ins"


def _app() -> Any:
    from mcp.client.oauth import FileOAuthStore, OAuthApp

    return OAuthApp("Zhiling", store=FileOAuthStore(_folder(), encryption_key=None), redirect_uri=_REDIRECT)


async def stored_auth(url: str) -> Any:
    """What sends and refreshes the user's token. None if they have never signed in to this server."""
    if not await asyncio.to_thread(_folder().exists):
        return None
    try:
        auth = (await asyncio.to_thread(_app)).auth(url, user_id=_WHO)
    except ValueError:  # an address that OAuth cannot be used with, such as plain HTTP on the local network
        return None
    return auth if await auth.get_tokens() else None


async def begin(url: str) -> str:
    """The address for the user to open."""
    auth = (await asyncio.to_thread(_app)).auth(url, user_id=_WHO)
    return str((await auth.start_authorization(session_id=_WHO)).url)


async def finish(pasted: str) -> None:
    address = "".join(pasted.split())  # a terminal may have broken it into lines
    address = address if "://" in address else f"http://{address}"
    await (await asyncio.to_thread(_app)).finish_authorization(address, user_id=_WHO, session_id=_WHO)
