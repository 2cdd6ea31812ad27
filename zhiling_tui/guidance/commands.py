"""What `/name` stands for: a skill, a command file, or one of our own prompts."""

import os
import re
from dataclasses import replace
from pathlib import Path

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.markdown_files import markdown_files
from zhiling_tui.guidance.skills import Skill, load_skill

_WHICH_FILE = (
    "If the project has a CLAUDE.md and no AGENTS.md, begin the new AGENTS.md with the line @CLAUDE.md, "
    "which keeps that file in force."
)
_INIT = f"""\
Draft an AGENTS.md for this project, or improve the one that it has. First read its README, manifests, CI \
files and some source. Keep to what a newcomer could not guess, in under 60 lines: how to build, test and \
run one test, the layout, conventions and traps. Give only commands that you found. {_WHICH_FILE}"""
REMEMBER = f"""\
Add what the user wants remembered to the project's AGENTS.md, as one short line where it fits. You have no \
other memory, so without that edit it is lost. {_WHICH_FILE}"""
ASKS_TO_REMEMBER = re.compile(
    r"\s*(?:please\s+)?remember(?:\s+(?:this|that|to)\b|\s*[:,])|\s*请?记住|.*remember this",
    re.IGNORECASE,
)


def find_commands(project: Path, skills: dict[str, Skill]) -> tuple[dict[str, Skill], list[str]]:
    """Commands by name, and warnings. A skill wins a clash, then the project's file, then the user's."""
    project, home = Path(os.path.realpath(project)), Path(os.path.realpath(Path.home()))
    commands = {skill.folder.name.lower(): skill for skill in skills.values()} | skills
    warnings = []
    for root in dict.fromkeys([project, home]):
        for file in markdown_files(folder := root / ".claude/commands"):
            name = re.sub(r"\s+", "-", ":".join(file.relative_to(folder).with_suffix("").parts).lower())
            try:
                loaded = load_skill(file, None if root == home else project, name)
                commands.setdefault(name, replace(loaded, for_model=False, has_files=False))
            except (OSError, UserError) as error:
                warnings.append(tr("A command was skipped: ", "已跳过一个命令：") + explain(error))
    for name, description, body in (
        ("init", tr("draft an AGENTS.md for this project", "为此项目起草 AGENTS.md"), _INIT),
        ("remember", tr("add a line to AGENTS.md", "把一条约定记入 AGENTS.md"), REMEMBER),
    ):
        commands.setdefault(name, Skill(name, description, body, project, for_model=False, has_files=False))
    return commands, warnings
