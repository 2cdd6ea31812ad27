"""Trying a request again when its fault will pass, with a countdown."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.messages import ModelSaid, ProviderError
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog

FIRST_WAIT_S, LONGEST_WAIT_S = 0.5, 120
RETRIES, RETRIES_UNANSWERED = 5, 2  # a server that says nothing at all is most often just not there
# With no hint, a rate limit gets about 90 s in all, since most are counted by the minute.
RETRIES_RATE_LIMITED, LONGEST_GUESS_S = 8, 30


async def with_retries(log: SessionLog, request: Callable[[], Awaitable[ModelSaid]]) -> ModelSaid:
    record, retries, doing = log.record, 0, log.state.activity
    while True:
        try:
            return await request()
        except ProviderError as error:
            most, wait = RETRIES if error.status else RETRIES_UNANSWERED, error.wait
            if wait is None:
                most = RETRIES_RATE_LIMITED if error.rate_limited else most
                wait = min(FIRST_WAIT_S * 2**retries, LONGEST_GUESS_S) * random.uniform(0.8, 1.2)
            if not error.passing or retries >= most or wait > LONGEST_WAIT_S:
                raise
            record(ev.Retrying(one_line(error.cause, 300) + tr(" Retrying.", "正在重试。")))
        retries += 1
        for left in range(math.ceil(wait), 0, -1):
            record(
                ev.Activity(tr(f"retry {retries}/{most} in {left}s", f"{left} 秒后重试（{retries}/{most}）"))
            )
            await asyncio.sleep(wait / math.ceil(wait))
        record(ev.Activity(doing))
