import random
from pathlib import Path

import pytest

from zhiling_tui.base.text import printable
from zhiling_tui.plans.parse import parse_plan
from zhiling_tui.ui.plan.page import PlanPage
from zhiling_tui.ui.plan.parts import as_picked

SAMPLES = sorted((Path(__file__).parents[2] / "plans" / "samples").iterdir())


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_any_damaged_plan_is_laid_out_as_plain_text_with_every_todo(sample):
    chance = random.Random(sample.name)
    scraps = [*"\n\r\t -[]|>#\x1b\udc80", "\n\n", "\n```mermaid\n", "\n```\n", "\n$$\n", "\n      ", "\\e"]
    for _ in range(150):
        text = sample.read_text("utf-8")
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(scraps) + text[at + chance.choice([0, 0, 9]) :]
        plan = parse_plan(text)
        page = PlanPage(plan, chance.choice([10, 40, 100]), {})
        assert all(printable(part.text) == part.text for row in page.rows for part in row), repr(text)
        assert {stop.todo.id for stop in page.stops} == {todo.id for todo in plan.todos}, repr(text)
        assert all(as_picked(page.rows[stop.start]) for stop in page.stops)
