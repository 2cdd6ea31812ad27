import json
from pathlib import Path

import pytest

from tests.support.model import call
from zhiling_tui.sessions import events as ev
from zhiling_tui.tools.registry import TOOLS
from zhiling_tui.tools.understanding.calls import understood

PATCH = "*** Begin Patch\n*** Delete File: a\n*** End Patch"
TODOS = [{"id": "1", "content": "x"}]
PLAN = {"name": "n", "overview": "o", "body": "b"}


def read(name, sent):
    text = sent if isinstance(sent, str) else json.dumps(sent)
    return understood(ev.Call("", name, text), TOOLS, Path("/project"))


@pytest.mark.parametrize(
    "name, sent, own_name, meant",
    [
        ("Read", {"file_path": "a", "offset": "3"}, "read_file", {"path": "a", "offset": 3}),
        ("functions.read_file", {"filePath": 2024}, "read_file", {"path": "2024"}),
        (
            "read_file",
            {"path": "a", "start_line": 5, "end_line": 9},
            "",
            {"path": "a", "offset": 5, "limit": 5},
        ),
        ("read_file", {"arguments": '{"path": "a"}'}, "", {"path": "a"}),
        ("read_file", json.dumps('{"path": "a"}'), "", {"path": "a"}),
        ("read_file", "{'path': 'a'}", "", {"path": "a"}),
        (
            "str_replace_editor",
            {"command": "view", "path": "a", "view_range": [2, -1]},
            "read_file",
            {"path": "a", "offset": 2},
        ),
        (
            "Edit",
            {"file_path": "a", "old_string": "x", "new_string": "", "replace_all": "True"},
            "edit_file",
            {"path": "a", "old": "x", "new": "", "all": True},
        ),
        (
            "edit_file",
            '{"path": "a", "old": 3.9, "new": 3.10}',
            "",
            {"path": "a", "old": "3.9", "new": "3.10"},
        ),
        (
            "write_file",
            {"path": "a", "content": {"k": "中"}},
            "",
            {"path": "a", "content": '{\n  "k": "中"\n}'},
        ),
        ("write_file", {"path": "a", "content": "[1]", "mode": "w"}, "", {"path": "a", "content": "[1]"}),
        ("Bash", {"cmd": "ls", "description": "List"}, "run_shell", {"command": "ls"}),
        ("shell", {"command": ["bash", "-lc", "a | b"]}, "run_shell", {"command": "a | b"}),
        ("shell", {"command": ["cat", "a b"], "workdir": "/project"}, "run_shell", {"command": "cat 'a b'"}),
        ("run_shell", {"command": "ls", "cwd": "a; b"}, "", {"command": "cd -- 'a; b' || exit; ls"}),
        ("run_shell", {"command": "ls", "timeout": 120000}, "", {"command": "ls", "timeout": 120}),
        ("run_shell", {"command": "ls", "timeout": 14400}, "", {"command": "ls", "timeout": 14400}),
        ("run_shell", {"command": "ls", "timeout": "5 min"}, "", {"command": "ls", "timeout": 300}),
        ("run_shell", {"command": "ls", "timeout_ms": 500}, "", {"command": "ls", "timeout": 0.5}),
        ("write_plan", PLAN | {"todos": json.dumps(TODOS)}, "", PLAN | {"todos": TODOS}),
        ("write_plan", PLAN | {"todos": {"ID": "1", "text": "x"}}, "", PLAN | {"todos": TODOS}),
        ("apply_patch", {"input": PATCH}, "", {"patch": PATCH}),
        ("apply_patch", PATCH, "", {"patch": PATCH}),
        ("shell", {"command": ["apply_patch", PATCH], "workdir": "."}, "apply_patch", {"patch": PATCH}),
        ("run_shell", {"command": f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"}, "apply_patch", {"patch": PATCH}),
    ],
)
def test_a_call_with_one_meaning_is_understood(name, sent, own_name, meant):
    found = read(name, sent)
    assert (found.name, json.loads(found.arguments)) == (own_name or name, meant)
    TOOLS[found.name].parse(found.arguments)


async def test_what_is_ambiguous_is_refused_and_changes_nothing(engine, project):
    (project / "a").write_text("x\n")
    results = await engine.results(
        call("read_file", path="a", file_path="b"),
        call("write_file", path="a", content="y", mode="append"),
        call("write_file", path="a", content=["one", "two"]),
        call("write_file", path=["a", "b"], content="y"),
        call("edit_file", path="a", old="x", new="y", all="perhaps"),
        call("delete_file", path="a", dry_run=True),
        call("run_shell", command=["ls", "&&", "ls"]),
        {"name": "apply_patch", "arguments": '{"patch": "*** Begin'},
    )
    assert all(result.startswith("The arguments are") for result in results), results
    assert not engine.pending


async def test_the_log_holds_our_terms_and_the_model_hears_what_was_ignored(engine, project):
    (project / "a").write_text("x\n")
    seen, edited = await engine.results(
        call("Read", file_path="a", tail=True), call("Edit", file_path="a", old_string="x", new_string="y")
    )
    assert "x" in seen and "has no tail" in seen and "Changed a" in edited
    assert [each.name for each in engine.events(ev.Replied)[0].calls] == ["read_file", "edit_file"]
    assert engine.pending == {"a": b"y\n"}
    assert "read-only" in (await engine.results(call("Bash", cmd="touch b"), mode="ask"))[0]


async def test_a_name_with_stray_spaces_finds_its_one_file(engine, project):
    (project / "第1组").mkdir()
    for name in ("第1组/实验3记录（新）.md", "图 1a.md", "图1 a.md"):
        (project / name).write_text("结果\n")
    typed = "第 1 组/实验 3 记录(新).md"
    seen, two_fit, deleted, edited, _, pending = await engine.results(
        call("read_file", path=typed),
        call("read_file", path="图1a.md"),
        call("delete_file", path=typed),
        call("edit_file", path=typed, old="结果", new="结论"),
        call("write_file", path="新/表2.md", content="数据"),
        call("read_file", path="新/表 2.md"),
    )
    assert "结果" in seen and all("this is 第1组/实验3记录（新）.md" in each for each in (seen, edited))
    assert "does not exist" in two_fit and "does not exist" in deleted and "数据" in pending
    assert engine.pending["第1组/实验3记录（新）.md"] == "结论\n".encode()
    assert "beside 新/表2.md" in (await engine.results(call("write_file", path="新/表 2.md", content="")))[0]
