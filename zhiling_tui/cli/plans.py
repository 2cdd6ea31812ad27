"""`zhiling plan`: list, show, change and implement plans."""

from argparse import Namespace

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.cli.output import print_json, print_table, say
from zhiling_tui.plans.files import find_plan, plan_paths, plan_reference, read_plan, set_todo
from zhiling_tui.plans.plan import GLYPHS, Plan, status_label


def _as_json(plan: Plan) -> dict[str, object]:
    todos = [{"id": todo.id, "content": todo.content, "status": todo.status} for todo in plan.todos]
    return {"name": plan.name, "overview": plan.overview, "status": plan.status, "todos": todos}


def list_plans(arguments: Namespace) -> int:
    plans = {}
    for path in plan_paths(arguments.project):
        try:
            plans[path.name] = read_plan(path)
        except (UserError, OSError) as error:
            say(explain(error))
    if getattr(arguments, "json", False):
        print_json([{"file": file, **_as_json(plan)} for file, plan in plans.items()])
    elif plans:
        print_table(
            [
                [file, one_line(status_label(plan.status)), plan.progress, one_line(plan.name)]
                for file, plan in plans.items()
            ]
        )
    else:
        say(
            tr(
                "No plans here yet. Ask for one with `zhiling run --mode plan`.",
                "这里还没有计划。可用 `zhiling run --mode plan` 制定一个。",
            )
        )
    return 0


def show(arguments: Namespace) -> int:
    path = find_plan(arguments.project, arguments.file)
    plan = read_plan(path)
    for fault in plan.faults:
        say(f"{path.name}: {fault}")
    if arguments.json:
        print_json(_as_json(plan))
        return 0
    print(printable(" · ".join(filter(None, [plan.name, status_label(plan.status), plan.progress]))))
    if plan.overview:
        print(printable(plan.overview))
    print_table([[f"{GLYPHS[t.status]} {one_line(t.id)}", one_line(t.content, 2000)] for t in plan.todos])
    return 0


def set_state(arguments: Namespace) -> int:
    set_todo(find_plan(arguments.project, arguments.file), arguments.id, arguments.state)
    return 0


def implement(arguments: Namespace) -> int:
    from zhiling_tui.api import commands as do
    from zhiling_tui.cli.choose import existing_session
    from zhiling_tui.cli.turns import drive
    from zhiling_tui.sessions.store import SessionFiles

    project = arguments.project
    plan = plan_reference(project, find_plan(project, arguments.file))
    return drive(existing_session(arguments) or SessionFiles.new(project), arguments, do.Implement(plan))
