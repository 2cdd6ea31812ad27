import os

import pytest

from tests.support.model import call
from zhiling_tui.guidance.agents_md import LIMIT, standing_guidance


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def rules(text):
    return [line for line in text.splitlines() if line.startswith("rule ")]


def test_the_users_file_comes_first_then_one_a_folder_from_the_repository_root(project, home):
    assert standing_guidance(project) == ""
    write(home, {"config/zhiling/AGENTS.md": "rule user"})
    write(project.parent, {"AGENTS.md": "rule above the repository"})
    write(project, {".git": "", "AGENTS.md": "rule root", "CLAUDE.md": "rule unused"})
    write(project, {"a/CLAUDE.md": "rule claude", "a/b/c/AGENTS.md": "rule below"})
    write(project, {"a/b/AGENTS.md": "rule replaced", "a/b/AGENTS.override.md": "rule override"})
    assert rules(standing_guidance(project / "a/b")) == [
        "rule user",
        "rule root",
        "rule claude",
        "rule override",
    ]


@pytest.mark.parametrize("codec", ["utf-8-sig", "gbk", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(project, codec):
    write(project, {"Agents.MD": "rule 请用中文回答\r\nrule 提交前运行测试\r\n".encode(codec)})
    assert standing_guidance(project).endswith("]\nrule 请用中文回答\nrule 提交前运行测试")


def test_a_long_file_is_cut_and_leaves_room_for_the_others(project):
    write(project, {".git": "", "AGENTS.md": "长" * 10**6, "a/AGENTS.md": "rule near"})
    text = standing_guidance(project / "a")
    assert LIMIT < len(text) < LIMIT + 500 and "长\n[Cut here" in text and rules(text) == ["rule near"]


def test_links_out_pipes_and_binary_files_are_passed_over(project):
    write(project.parent, {"secret": "rule secret"})
    write(project, {"AGENTS.override.md": bytes(range(256)), "docs/rules.md": "rule linked"})
    (project / "AGENTS.md").symlink_to("../secret")
    os.mkfifo(project / "CLAUDE.md")
    (project / "claude.md").symlink_to("docs/rules.md")
    assert rules(standing_guidance(project)) == ["rule linked"]


async def test_a_folders_guidance_comes_once_with_the_first_call_that_touches_it(engine, project):
    write(project, {"AGENTS.md": "rule top", "a/AGENTS.md": "rule a", "a/b/CLAUDE.md": "rule b"})
    write(project, {"c/AGENTS.md": "rule c", "a/1": "x", "a/2": "x", "c/1": "x"})
    together = await engine.results(call("read_file", path="a/1"), call("read_file", path="a/2"))
    assert rules("\n".join(together)) == ["rule a"]
    later = await engine.results(
        call("write_file", path="a/b/new", content="x"),
        call("edit_file", path="c/1", old="x", new="y"),
        call("read_file", path="a/b/new"),
    )
    assert list(map(rules, later)) == [["rule b"], ["rule c"], []]


async def test_nested_guidance_follows_pending_changes_and_no_link_out(engine, project):
    write(project.parent, {"secret": "rule secret"})
    write(project, {"gone/AGENTS.md": "rule gone", "gone/1": "x", "out/1": "x"})
    (project / "out/AGENTS.md").symlink_to("../../secret")
    results = await engine.results(
        call("write_file", path="new/AGENTS.md", content="rule new"),
        call("write_file", path="new/1", content="x"),
        call("delete_file", path="gone/AGENTS.md"),
        call("read_file", path="gone/1"),
        call("read_file", path="out/1"),
    )
    assert list(map(rules, results)) == [[], ["rule new"], [], [], []]


async def test_standing_guidance_is_in_the_instructions_and_nested_returns_after_compaction(engine, project):
    write(project, {"AGENTS.md": "rule top", "a/AGENTS.md": "rule a", "a/1": "x"})
    read = call("read_file", path="a/1")
    await engine.results(read)
    assert rules(engine.model.system()) == ["rule top"]
    await engine.agent.compact()
    await engine.settle()
    assert rules(*await engine.results(read)) == ["rule a"]
    assert engine.model.system() == engine.model.system(0)
