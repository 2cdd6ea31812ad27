import contextlib
import random
from pathlib import Path

import pytest

from zhiling_tui.base.errors import UserError
from zhiling_tui.plans.files import SIZE_LIMIT, read_plan, set_plan_status, set_todo
from zhiling_tui.plans.parse import parse_plan
from zhiling_tui.plans.plan import TODO_STATES

EXPECTED = {
    "marks": (
        "声子谱流程",
        "in_progress",
        [
            ("inputs", "completed", "整理 inputs/ 目录"),
            ("mesh", "in_progress", "确定网格: 从 [2,2,2] 起, 逐步加密"),
            ("submit", "pending", "提交任务"),
            ("check-1", "pending", "没有虚频"),
        ],
    ),
    "bare": (
        "答辩 · 准备",
        "in_progress",
        [("outline", "completed", "写好提纲"), ("slides", "pending", "做二十页（含附录）")],
    ),
    "yaml": (
        "Cache the index",
        "draft",
        [("measure", "pending", "Time a cold start"), ("store", "cancelled", "Store it on disk: one file")],
    ),
    "boxes": (
        "Hand in the thesis",
        "in_progress",
        [("1", "completed", "Print it"), ("2", "pending", "Get it signed")],
    ),
}
# The todo to complete, and the only text that may change with it.
CHANGES = {
    "marks": ("submit", "submit, status: pending", "submit, status: completed"),
    "bare": ("slides", "status:pending", "status:completed"),
    "yaml": ("measure", "start\n    status: pending", "start\n    status: completed"),
    "boxes": ("2", "[ ]", "[x]"),
}


def sample(shape):
    return (Path(__file__).parent / "samples" / f"{shape}.plan.md").read_text("utf-8")


def todos(plan):
    return [(todo.id, todo.status, todo.content) for todo in plan.todos]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.plan.md"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("shape", EXPECTED)
def test_each_shape_is_read_and_changed_in_place(path, shape, encoding, newline):
    path.write_bytes(sample(shape).replace("\n", newline).encode(encoding))
    plan = read_plan(path)
    assert (plan.name, plan.status, todos(plan), plan.faults) == (*EXPECTED[shape], [])
    todo, old, new = CHANGES[shape]
    set_todo(path, todo, "done")
    assert path.read_bytes() == sample(shape).replace(old, new).replace("\n", newline).encode(encoding)


def test_front_matter_is_text_as_it_was_typed():
    assert parse_plan(sample("marks")).overview == "统一输入格式, 然后: 批量提交"
    assert parse_plan(sample("bare")).session_id == "00731942"
    plan = parse_plan("---\nName：Mend bug #12\noverview: >\n  two\n  lines\nStatus: Done # at last\n---\n")
    assert (plan.name, plan.overview, plan.status) == ("Mend bug #12", "two lines", "completed")


@pytest.mark.parametrize(
    "text",
    [
        "1. mark [ID：a，Status：“Pending”，Content：“x: y”]",
        '- [ ] MARK[id: "a", status: pending, content: "x: y"] see [notes](n.md)',
        'MARK[id: a, content: "x: y", status: 待办]',
        "- ```\n  code\n  ```\nMARK[status: pending, id: a, content: x: y]",
        "---\ntodos:\n- id: a\n  content: x: y\n  status: pending\n---\n",
        "---\ntodos:\n\t- id: a\n\t  content: 'x: y'\n---\n",
        "---\ntodos:\n- id：a\n  content：x: y\n  status：pending\n---\n",
        "---\ntodos:\n- id: a\n  content: 'x: y'\n  status:\n---\n",
        "---\ntodos:\n- id: a\n  status: |\n    pending\n  content: 'x: y'\n---\n",
        "---\ntodos: [{id: a, content: 'x: y'}]\n---\n",
    ],
)
def test_todos_as_people_type_them(path, text):
    path.write_text(text, "utf-8")
    assert (todos(read_plan(path)), read_plan(path).faults) == ([("a", "pending", "x: y")], [])
    set_todo(path, "a", "In Progress")
    assert (todos(read_plan(path)), read_plan(path).faults) == ([("a", "in_progress", "x: y")], [])


def test_boxes_as_people_type_them():
    plan = parse_plan("-[] a\n* [X] b\n1. [√]c\n- 【　】d\n- [x](a-link)\n- [-] e\n")
    assert [todo.status for todo in plan.todos] == [
        "pending",
        "completed",
        "completed",
        "pending",
        "cancelled",
    ]


@pytest.mark.parametrize(
    ("shape", "cut", "ids", "faults"),
    [
        (
            "marks",
            "status: in_progress, con",
            ["inputs"],
            ["line 1: the front matter has", "line 8: this MARK"],
        ),
        ("marks", "A[弛豫]", ["inputs", "mesh", "submit", "check-1"], ["line 31: this code block"]),
        ("yaml", "Store it", ["measure"], ["line 1: the front matter has", "line 9: this todo cannot"]),
        ("yaml", "status: canc", ["measure", "store"], ["line 1: the front", "line 11: canc is not a todo"]),
    ],
)
def test_a_half_written_plan_shows_what_can_be_read_and_where_the_fault_is(shape, cut, ids, faults):
    plan = parse_plan(sample(shape).partition(cut)[0] + cut)
    assert (plan.name, [todo.id for todo in plan.todos]) == (EXPECTED[shape][0], ids)
    assert [fault[: len(start)] for fault, start in zip(plan.faults, faults, strict=True)] == faults


def test_an_empty_file_says_so():
    assert parse_plan("").faults == ["line 1: the file is empty"]


def test_an_alias_never_changes_two_todos(path):
    path.write_text("---\ntodos:\n- {id: a, status: &s pending}\n- {id: b, status: *s}\n---\n")
    set_todo(path, "a", "completed")
    assert todos(read_plan(path)) == [("a", "completed", "a")]
    assert read_plan(path).faults == ["line 4: this todo cannot be read"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("status: draft # mine", "status: completed # mine"),
        ("Status：'In Progress'", "Status：'completed'"),
        ("status: done", "status: done"),
        ("status: # none yet", "status: # none yet"),
        ("name: no status", "name: no status"),
    ],
)
def test_only_the_plans_own_status_is_rewritten(path, before, after):
    frame = "---\r\n{}\r\ntodos:\r\n- id: a\r\n  status: pending\r\n---\r\nstatus: draft\r\n"
    path.write_bytes(frame.format(before).encode())
    set_plan_status(path, "completed")
    assert path.read_bytes() == frame.format(after).encode()


@pytest.mark.parametrize("shape", EXPECTED)
def test_a_damaged_plan_never_fails_and_a_change_touches_only_states(path, shape):
    chance, changed = random.Random(shape), 0
    scraps = [*"\n\r\t :-[]{}\"'#&*!|>,\x1b：", "---\n", "```", "MARK[", "status: ", '"\\U99999999"', ""]
    for _ in range(300):
        text = sample(shape)
        for _ in range(chance.randint(1, 5)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(scraps) + text[at + chance.choice([0, 0, 1, 9]) :]
        if not (before := parse_plan(text)).todos:
            continue
        path.write_bytes(text.encode())
        todo, state = chance.choice(before.todos), chance.choice(TODO_STATES)
        with contextlib.suppress(UserError):
            set_todo(path, todo.id, state)
            todo.status, changed = state, changed + 1
        assert todos(read_plan(path)) == todos(before), text
        assert path.read_bytes().startswith(text[: todo.spots[0].start].encode())
        assert path.read_bytes().endswith(text[todo.spots[-1].end :].encode())
    assert changed > 200


@pytest.mark.parametrize(
    ("head", "unit"),
    [
        *(("", unit) for unit in (" ", "`", "1", "MARK[\n", "- [ ] a\n")),
        *(("MARK[id:", unit) for unit in (" ", "a ")),
        *(("MARK[id: a, content: ", unit) for unit in (" ", '"', ", status: a ", ",     ")),
        *(("---\n", unit) for unit in ("a", "name: a\n")),
        *(("---\ntodos:\n", unit) for unit in ("[ ", "- ", " " * 999 + "\n", "- id:" + " " * 99_999 + ":\n")),
    ],
    ids=lambda text: repr(text[:12]),
)
def test_the_largest_plans_are_read_in_linear_time(head, unit):
    """Quadratic work on any of these would take hours."""
    plan = parse_plan(head + unit * (SIZE_LIMIT // len(unit)))
    assert len(plan.faults) <= 20 and len(plan.todos) <= 2000
