"""`zhiling acp`."""

import asyncio
from argparse import Namespace

from zhiling_tui.editors.agent import serve


def acp(arguments: Namespace) -> int:
    asyncio.run(serve(arguments.project))
    return 0
