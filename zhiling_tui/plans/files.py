"""The plans in `.zhiling/plans/`, which are written without review."""

import contextlib
import os
import re
import threading
import unicodedata
from pathlib import Path

import yaml

from zhiling_tui.base.encoding import Decoded, decode
from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.base.files import own_folder, write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.plans.plan import BOX_MARKS, TODO_STATES, Plan, Spot, plain_state

SUFFIX = ".plan.md"
SIZE_LIMIT = 1024 * 1024
_writing = threading.Lock()


def plans_folder(project: Path) -> Path:
    return project / ".zhiling" / "plans"


def plan_paths(project: Path) -> list[Path]:
    """Most recently changed first."""
    changed = {}
    with contextlib.suppress(OSError):
        for path in plans_folder(project).iterdir():
            if path.name.lower().endswith(SUFFIX) and not path.name.startswith(".") and path.is_file():
                changed[path] = path.stat().st_mtime_ns
    return sorted(changed, key=lambda path: (-changed[path], path))


def file_stem(name: str) -> str:
    words = re.sub(r"\W+", "-", unicodedata.normalize("NFKC", name).lower().removesuffix(SUFFIX))
    return words.strip("-")[:60].strip("-") or "plan"


def _decoded(path: Path) -> Decoded:
    name = path.name
    if not path.is_file():
        problem = tr(f"{name} is missing. Choose another plan.", f"{name} 不存在，请选择其他计划。")
    elif path.stat().st_size > SIZE_LIMIT:
        problem = tr(f"{name} is over 1 MB. Shorten it.", f"{name} 超过 1 MB，请精简内容。")
    elif decoded := decode(path.read_bytes()):
        return decoded
    else:
        problem = tr(f"{name} holds binary data. Save it as text.", f"{name} 含有二进制数据，请存为文本。")
    raise UserError(problem)


def _parse(text: str) -> Plan:
    from zhiling_tui.plans.parse import (
        parse_plan,
    )  # its patterns are slow to compile, and most starts need none

    return parse_plan(text)


def read_plan(path: Path) -> Plan:
    plan = _parse(_decoded(path).text)
    plan.name = plan.name or path.stem.removesuffix(".plan")
    return plan


def plan_reference(project: Path, path: Path) -> str:
    """How a session names its plan: relative to the project, if it lies there."""
    return str(path.relative_to(project) if path.is_relative_to(project) else path)


def find_plan(project: Path, wanted: str) -> Path:
    """The plan that the user means, which may be any file. A bare word is first tried as a plan's name."""
    path = Path(os.path.normpath(project / os.path.expanduser(wanted)))
    if not os.path.isfile(path):
        return find_listed_plan(project, wanted)
    if "/" not in wanted and not path.suffix:
        with contextlib.suppress(UsageError):
            return find_listed_plan(project, wanted)
    return path


def find_listed_plan(project: Path, wanted: str) -> Path:
    """By path, file name or name, in `.zhiling/plans/` only: the model changes no other file unreviewed."""
    paths = plan_paths(project)
    for path in paths:
        if wanted in (path.name, path.name[: -len(SUFFIX)]) or project / wanted == path:
            return path
    for path in paths:
        with contextlib.suppress(UserError, OSError):
            if read_plan(path).name == wanted:
                return path
    for path in paths:
        if re.search(r"\w", wanted) and file_stem(wanted) == file_stem(path.name):
            return path
    known = ", ".join(path.name for path in paths[:10]) or tr("none", "无")
    raise UsageError(
        tr(f"There is no plan {wanted}. Plans here: {known}.", f"没有计划 {wanted}。现有计划：{known}。")
    )


def write_plan(
    project: Path, session_id: str, name: str, overview: str, todos: dict[str, str], body: str
) -> Path:
    """Revises this session's plan of that name, keeping its todos' states. Another's plan is left alone."""
    folder = own_folder(project, "plans")
    with _writing:
        path, earlier, number = folder / f"{file_stem(name)}{SUFFIX}", Plan(status="draft"), 1
        while path.exists() or path.is_symlink():
            with contextlib.suppress(UserError):
                if not path.is_symlink() and (existing := read_plan(path)).session_id == session_id:
                    earlier = existing
                    break
            number += 1
            path = folder / f"{file_stem(name)}-{number}{SUFFIX}"
        states = {(todo.id, todo.content): todo.status for todo in earlier.todos}
        items = [
            {"id": id, "content": content, "status": states.get((id, content), "pending")}
            for id, content in todos.items()
        ]
        started = any(item["status"] != "pending" for item in items)
        front = {
            "name": name,
            "overview": overview,
            "status": "in_progress" if started else "draft",
            "session_id": session_id,
            "todos": items,
        }
        head = yaml.safe_dump(front, allow_unicode=True, sort_keys=False, width=2**30)
        write_atomically(path, f"---\n{head}---\n\n{body.strip()}\n".encode())
    return path


def set_todo(path: Path, todo_id: str, state: str) -> None:
    """Rewrite the todo's state wherever it stands, and no other byte."""
    state, states = plain_state(state), ", ".join(TODO_STATES)
    if state not in TODO_STATES:
        raise UsageError(
            tr(f"{state} is not a state. Use one of: {states}.", f"{state} 不是有效状态。可用：{states}。")
        )
    with _writing:
        decoded = _decoded(path)
        todos = {todo.id: todo for todo in _parse(decoded.text).todos}
        if (todo := todos.get(todo_id.strip())) is None:
            known = one_line(", ".join(todos), 400)
            raise UsageError(
                tr(
                    f"{path.name} has no todo {todo_id}. Its ids: {known}.",
                    f"{path.name} 中没有待办 {todo_id}。现有：{known}。",
                )
            )
        text = _with_state(decoded.text, todo.spots, state)
        wanted = {id: each.status for id, each in todos.items()} | {todo.id: state}
        if {each.id: each.status for each in _parse(text).todos} != wanted:
            raise UserError(
                tr(
                    f"Todo {todo.id} is too broken to change in place. Mend it in {path.name}.",
                    f"待办 {todo.id} 的格式有误，无法就地修改。请在 {path.name} 中修正。",
                )
            )
        if text != decoded.text:
            write_atomically(path, decoded.encode(text))


def set_plan_status(path: Path, status: str) -> None:
    """Rewrite the plan's own `status:` value, if it has one, and no other byte."""
    with _writing:
        decoded = _decoded(path)
        if (plan := _parse(decoded.text)).status_spot and plan.status != status:
            write_atomically(path, decoded.encode(_with_state(decoded.text, [plan.status_spot], status)))


def settle_plan_status(path: Path) -> None:
    """A plan with no open todo is completed, and is in progress again when one is reopened."""
    plan = read_plan(path)
    if not any(todo.open for todo in plan.todos):
        set_plan_status(path, "completed")
    elif plan.status == "completed":
        set_plan_status(path, "in_progress")


def _with_state(text: str, spots: list[Spot], state: str) -> str:
    parts, done = [], 0
    for spot in spots:
        parts += [text[done : spot.start], spot.before, BOX_MARKS[state] if spot.box else state, spot.after]
        done = spot.end
    return "".join(parts) + text[done:]
