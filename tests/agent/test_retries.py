from types import SimpleNamespace

import pytest

from zhiling_tui.agent import retries
from zhiling_tui.providers.errors import rejection
from zhiling_tui.providers.messages import ProviderError
from zhiling_tui.settings.endpoint import Endpoint


@pytest.mark.parametrize(
    ("status", "code", "outlasts_a_minute"),
    [(429, "", True), (200, "Throttling.RateQuota", True), (503, "", False)],
)
async def test_a_rate_limit_with_no_hint_is_retried_for_over_a_minute(
    engine, monkeypatch, status, code, outlasts_a_minute
):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    async def request():
        raise rejection(Endpoint("", "m"), status, {"error": {"code": code, "message": "busy"}})

    monkeypatch.setattr(retries, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(retries, "random", SimpleNamespace(uniform=min))
    with pytest.raises(ProviderError):
        await retries.with_retries(engine.agent.log, request)
    assert (sum(waits) > 60) == outlasts_a_minute
