"""Other agents' sub-agent files, in `.claude/agents`, as custom modes."""

import re
from dataclasses import replace
from pathlib import Path

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.modes.mode import Mode, builtin, normalise
from zhiling_tui.settings.document import read_source
from zhiling_tui.settings.front_matter import items, split_loosely, word
from zhiling_tui.settings.rules import KNOWN_TOOLS, usual_name

_UNSUPPORTED = ("model", "permissionmode", "maxturns", "skills", "mcpservers", "hooks", "memory", "isolation")
_READS = re.compile("Read|Grep|Glob|NotebookRead|WebFetch|WebSearch|TodoWrite|AskUserQuestion|Skill")


def read_agent_file(path: Path) -> tuple[Mode | None, list[str]]:
    """The mode, and the keys that it cannot honour. A file with no front matter is no agent, but a README."""
    fields, body = split_loosely(read_source(path).strip())
    if not fields:
        return None, []
    name, description = one_line(word(fields, "name"), 40), one_line(fields.get("description", ""), 80)
    if not (name and description):
        raise UsageError(
            tr(
                f"{path} is left out: it needs a name and a description.",
                f"已跳过 {path}：缺少 name 或 description。",
            )
        )
    fields = {key.replace("-", ""): value for key, value in fields.items()}
    only, without = (
        tuple(usual_name(item.partition("(")[0]) for item in items(fields, key))
        for key in ("tools", "disallowedtools")
    )
    if " ".join(only).lower() in ("*", "all", "all tools"):
        only = ()
    mode = replace(
        builtin("ask" if only and all(map(_READS.fullmatch, only)) else "agent"),
        id=re.sub(r"\s+", "-", normalise(name)),
        names=(name, name),
        descriptions=(description, description),
        instructions=body,
        source=path,
        only_tools=only,
        without_tools=without,
    )
    ignored = [
        key for key in _UNSUPPORTED if key in fields and word(fields, key) not in ("inherit", "default")
    ]
    # Our own tools and MCP's have an underscore.
    ignored += [f"tool {tool}" for tool in (*only, *without) if tool not in KNOWN_TOOLS and "_" not in tool]
    return mode, ignored + ["tools: Tool(pattern)"] * ("(" in word(fields, "tools"))
