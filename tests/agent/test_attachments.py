import io

from PIL import Image

from tests.support.model import Status, call
from zhiling_tui.sessions import events as ev


def picture(project):
    Image.new("RGB", (40, 30), "red").save(data := io.BytesIO(), "PNG")
    (project / "图.png").write_bytes(data.getvalue())


async def test_mentioned_and_read_pictures_reach_a_model_that_can_see(engine, model, project):
    picture(project)
    await engine.turn(call("read_file", path="图.png"), "red", text="what is @图.png?")
    _, asked, _, result, shown = model.requests[-1]["messages"]
    assert result["role"] == "tool" and shown["role"] == "user"
    for message in (asked, shown):
        assert message["content"][1]["image_url"]["url"].startswith("data:image/png;base64,iVBOR")


async def test_a_model_that_refuses_pictures_gets_none_and_the_session_goes_on(engine, model, project):
    picture(project)
    await engine.turn(Status(400, {"error": "unknown variant image_url"}), "no eyes", text="@图.png")
    assert "cannot see it" in model.said() and "takes no pictures" in engine.events(ev.Notice)[0].text
    await engine.turn("fine")
    assert len(model.requests) == 3 and "image_url" not in str(model.requests[-1])


async def test_a_request_that_is_too_large_does_not_break_the_session(engine, model, project):
    (project / "long.txt").write_text("a line of a long paper\n" * 1500)
    too_large = Status(413, "<html>Request Entity Too Large</html>")
    await engine.turn(call("read_file", path="long.txt"), too_large, too_large)
    assert "too large" in engine.state.last_turn.error and len(model.results(1)[0]) > 30_000
    await engine.turn(lambda request: too_large if len(str(request)) > 20_000 else "ok", text="next")
    assert engine.state.last_turn.outcome == "done" and "to make room" in model.said()


async def test_research_offers_the_web_switch_and_then_has_the_tools(engine, model, settings):
    path = settings("# mine\n")
    await engine.turn(call("enable_web_access", reason="To find papers"), "ok", mode="research")
    assert "scholar_search" not in model.tools() and path.read_text() == "# mine\n"
    await engine.answer("allow")
    assert {"scholar_search", "web_search"} <= set(model.tools()) and "enable_web_access" not in model.tools()
    assert path.read_text() == "# mine\nagentAllowWebAccess: true\n"


async def test_image_and_plot_children_have_their_own_tools_and_show_in_the_parent(engine, model, project):
    picture(project)
    model.tasks = {"show": [call("show_media", path="图.png"), "shown"], "draw": ["no model"]}
    await engine.results(call("delegate_plot", task="show"), call("delegate_image", task="draw"))
    tools = {request["messages"][1]["content"]: model.tools(at) for at, request in enumerate(model.requests)}
    media = {"plot_data", "generate_image", "show_media", "delegate_plot"}
    assert media & set(tools["show"]) == {"plot_data", "show_media"}
    assert media & set(tools["draw"]) == {"generate_image", "show_media"}
    assert media & set(tools["go"]) == {"delegate_plot"}
    assert [shown.path for shown in engine.events(ev.Picture)] == ["图.png"]


async def test_a_passing_fault_is_not_taken_for_blindness(engine, model, project):
    picture(project)
    await engine.turn(Status(500, {"error": "overloaded"}), "red", text="@图.png")
    assert "image_url" in str(model.requests[-1]) and not engine.events(ev.Notice)
