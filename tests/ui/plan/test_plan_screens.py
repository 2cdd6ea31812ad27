import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.sessions.store import list_sessions
from zhiling_tui.ui.text import mermaid

MARKS = (Path(__file__).parents[2] / "plans" / "samples" / "marks.plan.md").read_text("utf-8")
BOXES = "# Chores\n\n- [ ] Sweep\n- [ ] Dust\n- [ ] Cook\n"


@pytest.fixture
def save(project, model):
    def write(text, name="a"):
        path = project / ".zhiling" / "plans" / f"{name}.plan.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    return write


async def test_the_panel_follows_the_disk_from_before_the_folder_exists(workspace, save, project):
    async with workspace() as user:
        await user.press("ctrl+t")
        await user.sees("No plan yet")
        await user.press("escape")
        await user.misses("No plan yet")
        await user.send("/plan")
        await user.sees("There is no plan yet")
        os.utime(save(BOXES), (1, 1))
        await user.sees("Plan  0/3", "Chores", "○ Sweep")
        save(MARKS.partition("status: in_progress, con")[0], "b")
        await user.sees("Plan  1/1", "声子谱流程", "! line 1: the front")
        save(MARKS, "b")
        await user.sees("Plan  1/4", "▸ 确定网格")
        await user.misses("! line")
        shutil.rmtree(project / ".zhiling")
        await user.misses("Plan")


async def test_tick_and_edit(workspace, save, monkeypatch):
    path = save(BOXES)
    monkeypatch.setenv("VISUAL", "sed -i s/Cook/Bake/")
    async with workspace() as user:
        await user.sees("Sweep")
        await user.press("ctrl+t", "space", "space", "down", "space")
        await user.sees("○ Sweep", "✓ Dust", "Plan  1/3")
        await user.press("e")
        await user.sees("○ Bake")
        monkeypatch.setenv("VISUAL", "no-such-editor")
        await user.press("e")
        await user.sees("No editor was found")
    assert path.read_text() == BOXES.replace("[ ] Dust", "[x] Dust").replace("Cook", "Bake")


async def test_a_session_keeps_the_plan_that_it_switched_to(workspace, save):
    os.utime(path := save(BOXES), (1, 1))
    save(MARKS, "b")
    async with workspace() as user:
        await user.sees("声子谱流程")
        await user.press("ctrl+t", "p")
        await user.sees("a.plan.md")
        await user.press("down", "enter")
        await user.sees("○ Sweep")
        await until(lambda: user.app.workspace.session.state.plan == ".zhiling/plans/a.plan.md")
        save(MARKS, "c")
        path.unlink()
        await user.sees("is missing")
        save(BOXES)
        await user.sees("○ Sweep")


async def test_implement_the_chosen_todos_from_plan_mode(workspace, save, model):
    save(BOXES)
    model.script(call("update_todo", id="2", status="completed"), "Dusted.")
    async with workspace(mode="plan") as user:
        await user.sees("Sweep")
        await user.press("ctrl+t", "v", "v", "down", "v")
        await user.sees("◆ Dust", "1 chosen")
        await user.press("i")
        await user.sees("Dusted.", "✓ Dust", "╭─ agent ")
        await user.idle()
    assert len(model.requests) == 2  # no reminder of the todos that were not chosen


async def test_implement_in_a_fresh_session_from_the_reader(workspace, save, model, project):
    save("- [ ] Sweep\n")
    model.script("Hello.", call("update_todo", id="1", status="completed"), "Swept.")
    async with workspace() as user:
        await user.send("hi")
        await user.sees("Hello.", "Sweep")
        await user.send("/plan")
        await user.sees(".zhiling/plans/a.plan.md")
        await user.press("I")
        await user.sees("Swept.", "✓ Sweep")
        await until(lambda: len(list_sessions(project)) == 2)


async def test_the_reader_renders_the_plan_and_is_live(workspace, save):
    path = save(MARKS)
    async with workspace(size=(120, 50)) as user:
        await user.sees("声子谱流程")
        await user.press("ctrl+t", "enter")
        await user.sees("统一输入格式", "▌ ✓ 整理 inputs/", "◦ 保留原始文件", "密      900", "│ 作图 │")
        assert "MARK" not in user.screen and user.screen.count("声子谱流程") == 1
        await user.press("j", "j", "space")
        await until(lambda: user.screen.count("✓ 提交任务") == 2, lambda: user.screen)
        assert path.read_text("utf-8") == MARKS.replace(
            "submit, status: pending", "submit, status: completed"
        )
        save("---\ntodos:\n- {id: a, content: '[red]up[/] \\e'}\n---\n\x1b[2J\n```mermaid\nno diagram\n```\n")
        await user.sees("Todos", "○ [red]up[/]", "␛[2J", "no diagram")
        await user.press("escape")
        await user.sees("Plan  0/1")


async def test_the_reader_scrolls_and_never_ticks_a_todo_out_of_view(workspace, save):
    path = save(text := "- [ ] First\n\n" + "words\n\n" * 60 + "- [ ] Last\n")
    async with workspace(size=(80, 24)) as user:
        await until(lambda: user.app.workspace.panes.plan.items)
        await user.send("/plan")
        await user.sees("▌ ○ First")
        await user.press("pagedown", "space", "tab", "space")
        await user.sees("▌ ✓ Last")
        await user.press("home")
        await user.sees("▌ ○ First")
    assert path.read_text() == text.replace("[ ] Last", "[x] Last")


async def test_a_wide_flowchart_turns_downwards():
    source = "flowchart LR\n" + " --> ".join(f"N{n}[第{n}步]" for n in range(12))
    lines = await mermaid.draw_diagram(source, 40)
    assert sum("步" in line for line in lines) == 12


async def test_a_renderer_that_hangs_is_ended(tmp_path, monkeypatch):
    (tmp_path / "python").write_text("#!/bin/sh\nexec /bin/sleep 600\n")
    (tmp_path / "python").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr(mermaid, "PATIENCE_S", 0.1)
    assert await mermaid.draw_diagram("graph TD\nA --> B", 80) == []
