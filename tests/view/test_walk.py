import pytest

from tests.view.walk import Walk


@pytest.mark.parametrize("seed", range(2))
async def test_the_view_is_the_oracles_and_nothing_is_lost(sandboxed, project, model, state, seed):
    walk = Walk(project, model, f"{seed} {state.name == 'state'}")
    await walk.run(30)
    assert walk.counts["exact"] > 22
