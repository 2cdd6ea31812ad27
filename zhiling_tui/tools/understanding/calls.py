"""A call in our own terms. The log keeps this form, so the screen and every check see what will run."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from zhiling_tui.base.text import one_line, storable
from zhiling_tui.mcp.schema import Schema
from zhiling_tui.sessions.events import Call
from zhiling_tui.tools.tool import Effect, Tool
from zhiling_tui.tools.understanding.names import folded, own_tool_name
from zhiling_tui.tools.understanding.values import fitted_object, loaded

Arguments = dict[str, Any]
_WRAPPERS = ("arguments", "parameters", "args", "input", "params")
_EDITORS = ("str_replace_editor", "str_replace_based_edit_tool", "text_editor")  # `command` picks the tool
_FOLDER_NAMES = "workdir cwd workingdirectory workingdir directory dirpath"
_PATCH_COMMAND = re.compile(
    r"\s*apply_?patch\s+(?:<<\s*['\"]?(\w+)['\"]?\n)(\*\*\* Begin Patch\n.*\*\*\* End Patch)\s*\1\s*",
    re.DOTALL,
)
# Spare arguments that ask for nothing: words for the user, and settings that say what happens anyway.
_COMMENTS = set(
    map(
        folded,
        "description explanation reason reasoning justification thought purpose summary comment title "  # noqa: SIM905
        "instruction instructions language line_count risk_level security_risk requires_approval "
        "yield_time_ms max_output_tokens".split(),
    )
)
_DEFAULTS: dict[str, tuple[object, ...]] = {
    "encoding": ("utf-8", "utf8"),
    "mode": ("w", "write", "overwrite"),
    "shell": ("bash", "/bin/bash", True),
    "expectedreplacements": (1,),
    "outputmode": ("content",),
    "sandboxpermissions": ("use_default",),
    **dict.fromkeys(("overwrite", "createdirs", "createdirectories", "captureoutput", "n"), (True,)),
    **dict.fromkeys(("append", "dryrun", "force", "tty", "isinput", "multiline"), (False, "false")),
    **dict.fromkeys(("withescalatedpermissions", "dangerouslydisablesandbox"), (False, "false")),
}
_SECONDS = {
    "ms": 0.001,
    "s": 1,
    "sec": 1,
    "second": 1,
    "m": 60,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
}


def understood(call: Call, tools: dict[str, Tool], project: Path) -> Call:
    """What is ambiguous stays as it was sent, and is refused when the call runs."""
    try:
        sent = loaded(call.arguments)
        name, given = _tool_and_arguments(call, sent, tools, project)
        if not (tool := tools.get(name)) or not isinstance(given, dict):
            return replace(call, name=name)
        if len(given) == 1 and (key := next(iter(given))) in _WRAPPERS:
            inner = loaded(given[key]) if isinstance(given[key], str) else given[key]
            given = inner if isinstance(inner, dict) and key not in tool.accepted["properties"] else given
        arguments = fitted_object(given, tool.accepted)
        if tool.is_builtin:
            remarks = _translate(tool, arguments, project) + _drop_spare(tool, arguments)
        else:
            remarks = _tidy_for_server(tool.accepted, arguments)
        unchanged = repr(arguments) == repr(sent) and not re.match(r"[{\s]+'", call.arguments)
        text = call.arguments if unchanged else json.dumps(arguments, ensure_ascii=False)
        text.encode()  # fails on a lone surrogate, which the log could not hold
    except (ValueError, RecursionError):
        return call
    return replace(call, name=name, arguments=text, remark=storable(" ".join(remarks)))


def _tool_and_arguments(call: Call, sent: Any, tools: dict[str, Tool], project: Path) -> tuple[str, Any]:
    name = own_tool_name(call.name, tools)
    given = (loaded(sent) or sent) if isinstance(sent, str) else sent  # it may be encoded twice
    if name == "apply_patch" and not call.arguments.lstrip().startswith("{") and not isinstance(given, dict):
        return name, {"patch": given or call.arguments}
    if not isinstance(given, dict):
        return name, given
    command = given.get("command", given.get("cmd"))
    if name in _EDITORS and command in ("view", "create", "str_replace"):
        return own_tool_name(command, tools), {key: given[key] for key in given if key != "command"}
    folders = {str(value) for key, value in given.items() if folded(key) in _FOLDER_NAMES.split()}
    # GPT models often take apply_patch for a program.
    if name == "run_shell" and folders <= {"None", "", ".", str(project)}:
        words = command if isinstance(command, list) else [command]
        if len(words) == 2 and words[0] == "apply_patch":
            return "apply_patch", {"patch": words[1]}
        if words and (match := _PATCH_COMMAND.fullmatch(str(words[-1]))):
            return "apply_patch", {"patch": match[2]}
    return name, dict(given)


def _translate(tool: Tool, arguments: Arguments, project: Path) -> list[str]:
    """Rewrite the arguments that need more than another name. Returns remarks for the model."""
    own = tool.accepted["properties"]
    spare = {folded(name): name for name in arguments if name not in own}

    def take(names: str, kind: Any, target: str = "") -> Any:
        """Remove and return a spare argument of that type, if the tool takes `target` and lacks it."""
        if target and (target not in own or arguments.get(target) is not None):
            return None
        for name in filter(None, map(spare.get, names.split())):
            value = arguments.get(name)
            value = loaded(value) if isinstance(value, str) and kind is not str else value
            if isinstance(value, kind):
                del arguments[name]
                return value
        return None

    if tool.name == "read_file":
        last: int | None = None
        match arguments.get("view_range"):
            case [int(start), int(last)] if not arguments.keys() & {"offset", "limit"}:
                del arguments["view_range"]
                arguments["offset"] = start
        if isinstance(first := arguments.get("offset") or 1, int):
            last = last or take("endline lineend toline", int, "limit")
            if last and last > 0:
                arguments["limit"] = max(last - max(first, 1) + 1, 1)
    if (sensitive := take("casesensitive", bool, "ignore_case")) is not None:
        arguments["ignore_case"] = not sensitive
    if around := [lines for side in "ab" if (lines := take(side, int, "context"))]:
        arguments["context"] = max(around)
    if arguments.get("output_mode") == "files_with_matches" and take("outputmode", str, "files_only"):
        arguments["files_only"] = True
    if tool.name != "run_shell" or not isinstance(arguments.get("command"), str):
        return []
    folder = take(_FOLDER_NAMES, str)
    if folder and project / folder != project:
        place = f"~/{shlex.quote(folder[2:])}" if folder.startswith("~/") else shlex.quote(folder)
        arguments["command"] = f"cd -- {place} || exit; {arguments['command']}"
    if milliseconds := take("timeoutms", int | float, "timeout"):
        arguments["timeout"] = milliseconds / 1000
        return []
    return _timeout_in_seconds(arguments)


def _timeout_in_seconds(arguments: Arguments) -> list[str]:
    timeout = arguments.get("timeout")
    if isinstance(timeout, str):
        if match := re.fullmatch(rf"(\d+(?:\.\d+)?) *({'|'.join(_SECONDS)})s?", timeout.strip().lower()):
            arguments["timeout"] = float(match[1]) * _SECONDS[match[2]]
        return []
    # Hours are plausible for a background job, and so is a round number of them, up to a day, for any.
    if not isinstance(timeout, int | float) or arguments.get("background") or timeout < 10_000:
        return []
    if timeout % 1000 or (timeout % 3600 == 0 and timeout <= 86_400):
        return []
    arguments["timeout"] = seconds = int(timeout // 1000)
    return [f"`timeout` is in seconds: {timeout} was taken as {seconds} s. For hours, use `background`."]


def _drop_spare(tool: Tool, arguments: Arguments) -> list[str]:
    """A read goes on without an unknown argument, and says so. Any other built-in tool will refuse it."""
    ignored = []
    for name in [name for name in arguments if name not in tool.accepted["properties"]]:
        value = arguments[name]
        if value is None or folded(name) in _COMMENTS or _is_default(name, value):
            del arguments[name]
        elif tool.effect is Effect.READ and not _stands_for_another(name, value, tool):
            ignored.append(name)
    if not ignored or any(name not in arguments for name in tool.accepted.get("required", ())):
        return []
    for name in ignored:
        del arguments[name]
    return [f"{tool.name} has no {one_line(', '.join(ignored))}, so it ran without that."]


def _tidy_for_server(schema: Schema, arguments: Arguments) -> list[str]:
    """An MCP server may take more than it lists, so only plain comments are kept from it."""
    own, remarks = schema["properties"], []
    for name, value in list(arguments.items()):
        if name in own or schema.get("additionalProperties") or not own:
            continue
        if value is None or folded(name) in ("description", "explanation"):
            del arguments[name]
            remarks += [f"The tool has no {one_line(name)}, so that was left out."] if value else []
        else:
            remarks.append(f"The tool lists no {one_line(name)}, so its server may have ignored that.")
    return remarks


def _is_default(name: str, value: Any) -> bool:
    return (value.lower() if isinstance(value, str) else value) in _DEFAULTS.get(folded(name), ())


def _stands_for_another(name: str, value: Any, tool: Tool) -> bool:
    """Then it was left only because the two disagree."""
    return name not in fitted_object({name: value}, tool.accepted)
