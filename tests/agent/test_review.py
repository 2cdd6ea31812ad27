from tests.support.model import call
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.commands import dispatch


async def test_comments_reach_the_model_when_their_change_is_discarded_or_reverted(engine, project):
    await engine.results(
        call("write_file", path="a", content="a\n"), call("write_file", path="b", content="b\n")
    )
    for change in engine.agent.review.changes.changes():
        await dispatch(
            engine.agent, do.AddComment(change.path, change.revision, 1, 1, f"about {change.path}")
        )
    await dispatch(engine.agent, do.Discard(["a"]))
    await engine.results(call("delete_file", path="b"))
    assert "about a" in engine.model.said(-2) and "about b" in engine.model.said()


async def test_resolving_a_conflict_tells_the_model_what_was_rejected(engine, project):
    (project / "a").write_text("1\n2\n3\n4\n5\n")
    await engine.results(call("write_file", path="a", content="one\n2\n3\n4\nfive\n"))
    [change] = engine.agent.review.changes.changes()
    await dispatch(engine.agent, do.Decide("a", change.revision, [-5, 5], "reject"))
    (project / "a").write_text("uno\n2\n3\n4\n5\n")
    await dispatch(engine.agent, do.Resolve("a", "proposal"))
    await engine.turn("ok")
    assert engine.pending == {"a": b"one\n2\n3\n4\n5\n"} and "five" in engine.model.said()
