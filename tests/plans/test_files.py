import os

import pytest
import yaml

from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.plans.files import (
    SIZE_LIMIT,
    find_listed_plan,
    find_plan,
    plan_paths,
    read_plan,
    set_todo,
    settle_plan_status,
    write_plan,
)


def write(project, name, session="one", todos=None):
    return write_plan(project, session, name, "why: because", todos or {"a": "first"}, "# Body")


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("整理 数据：第一批", "整理-数据-第一批"),
        ("../../Up/Out", "up-out"),
        ("???", "plan"),
        ("长" * 300, "长" * 60),
    ],
)
def test_a_name_becomes_a_safe_file_name(project, name, stem):
    assert write(project, name) == project / ".zhiling" / "plans" / f"{stem}.plan.md"
    assert read_plan(plan_paths(project)[0]).name == name


def test_a_new_plan_is_valid_yaml_and_reads_back(project):
    contents = {"1": 'say "no": [x] #1', "no": "two\n\nlines", "c": "- MARK[id: z]"}
    path = write(project, "yes", todos=contents)
    front = yaml.safe_load(path.read_text().split("---\n")[1])
    assert {todo["id"]: todo["content"] for todo in front["todos"]} == contents
    assert {todo.id: todo.content for todo in read_plan(path).todos} == contents


def test_a_revision_keeps_states_and_another_sessions_plan_is_left_alone(project):
    path = write(project, "Same")
    set_todo(path, "a", "completed")
    assert write(project, "Same", todos={"a": "first", "b": "second"}) == path
    assert [todo.status for todo in read_plan(path).todos] == ["completed", "pending"]
    before = path.read_bytes()
    assert write(project, "Same", session="two").name == "same-2.plan.md"
    assert path.read_bytes() == before


def test_a_plan_is_found_by_path_file_name_or_name(project):
    path = write(project, "Big Move").rename(project / ".zhiling" / "plans" / "x.plan.md")
    (project / "x").write_text("a program that happens to have the plan's name")
    for wanted in (str(path), "./.zhiling/plans/x.plan.md", "x.plan.md", "x", "Big Move"):
        assert find_plan(project, wanted) == path
    with pytest.raises(UsageError, match=r"Plans here: x\.plan\.md"):
        find_plan(project, "other")


def test_only_the_user_can_name_a_file_outside_the_plans_folder(project):
    (project / "TODO.md").write_text("- [ ] a\n")
    assert find_plan(project, "TODO.md") == project / "TODO.md"
    assert read_plan(project / "TODO.md").name == "TODO"
    for wanted in ("TODO.md", ".zhiling/plans/../../TODO.md"):
        with pytest.raises(UsageError):
            find_listed_plan(project, wanted)


def test_what_is_no_plan_is_refused(tmp_path):
    (tmp_path / "big").write_bytes(b"a" * (SIZE_LIMIT + 1))
    (tmp_path / "binary").write_bytes(b"\0\1\2\0\0")
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"big": "over 1 MB", "binary": "binary data", "pipe": "missing"}.items():
        with pytest.raises(UserError, match=cause):
            read_plan(tmp_path / name)


def test_the_plans_status_follows_its_last_todo(project):
    path = write_plan(project, "s", "p", "o", {"a": "First"}, "")
    for state, status in (("pending", "draft"), ("completed", "completed"), ("pending", "in_progress")):
        set_todo(path, "a", state)
        settle_plan_status(path)
        assert read_plan(path).status == status
