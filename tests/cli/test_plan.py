from tests.support.model import call
from zhiling_tui.sessions.store import list_sessions

PLAN = """---
name: 迁移
overview: 先备份: 再迁移
status: draft
todos:
- MARK[id: copy, status: pending, content: "Copy the data"]
---
"""


def save(project, text=PLAN):
    path = project / ".zhiling" / "plans" / "move.plan.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def test_list_show_and_set(zhiling, project):
    assert "No plans" in zhiling("plan", "list").stderr
    path = save(project)
    assert zhiling("plan", "list").stdout.split() == ["move.plan.md", "draft", "0/1", "迁移"]
    zhiling("plan", "set", "迁移", "copy", "done")
    assert path.read_text("utf-8") == PLAN.replace("pending", "completed")
    assert "✓ copy  Copy the data" in zhiling("plan", "show", "move").stdout
    assert zhiling.json("plan", "show", str(path)) == {
        "name": "迁移",
        "overview": "先备份: 再迁移",
        "status": "draft",
        "todos": [{"id": "copy", "content": "Copy the data", "status": "completed"}],
    }


def test_mistakes_name_what_is_right(zhiling, project):
    path = save(project)
    assert "move.plan.md" in zhiling("plan", "show", "other", status=2).stderr
    assert "Its ids: copy" in zhiling("plan", "set", "move", "other", "done", status=2).stderr
    assert "in_progress" in zhiling("plan", "set", "move", "copy", "other", status=2).stderr
    assert path.read_text("utf-8") == PLAN


def test_a_broken_plan_outside_the_project_shows_its_fault_and_no_escape(zhiling, tmp_path):
    (tmp_path / "notes.md").write_text("MARK[id: a, status: pending, content: \x1b[2Jx]\nMARK[id: b, sta")
    shown = zhiling("plan", "show", "../notes.md")
    assert "␛[2Jx" in shown.stdout
    assert shown.stderr == "notes.md: line 2: this MARK line is incomplete\n"


def test_implement_goes_on_in_the_latest_session_in_agent_mode(zhiling, model, project):
    path = save(project)
    model.script("Planned.")
    zhiling("run", "--mode", "plan", "plan it")
    model.script(call("update_todo", id="copy", status="completed"), "Moved.")
    assert zhiling("plan", "implement", "move").stdout == "Moved.\n"
    assert [session.mode for session in list_sessions(project)] == ["agent"]
    assert path.read_text("utf-8") == PLAN.replace("pending", "completed").replace("draft", "completed")


def test_implement_starts_a_session_if_there_is_none(zhiling, model, project):
    (project / "TODO.md").write_text("- [ ] Copy the data\n")
    model.script(call("update_todo", id=1, status="completed"), "Moved.")
    zhiling("plan", "implement", "TODO.md")
    assert (project / "TODO.md").read_text() == "- [x] Copy the data\n"
