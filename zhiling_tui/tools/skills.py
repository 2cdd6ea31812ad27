"""Loading a skill, or one of its own files."""

import asyncio
import os
from pathlib import Path

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.guidance.skills import FILE_LIMIT, Skill, find_skills
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

_LISTED = 100


def _own_file(skill: Skill, file: str) -> str:
    place = Path(os.path.realpath(skill.folder / file.replace("\0", "")))
    if not place.is_relative_to(skill.folder):
        raise Refusal(f"{file} is outside the skill's folder. Give a path relative to it.")
    try:
        if place.is_dir():
            names = sorted(entry.name + "/" * entry.is_dir() for entry in place.iterdir())
            if len(names) > _LISTED:
                names = [*names[:_LISTED], "[More are not listed.]"]
            return "\n".join(names)
        return read_text(place, FILE_LIMIT)
    except OSError as error:
        raise Refusal(f'{file} cannot be read: {error.strerror}. Use file "." to list the skill.') from None
    except UserError:
        raise Refusal(f"{file} is not text, or is long. Use read_file on {place}.") from None


def _load(project: Path, session: str, name: str, file: str | None) -> str:
    skills, _ = find_skills(project)
    skill = skills.get(name.strip().lstrip("/").lower())
    if skill is None:
        offered = ", ".join(skill.name for skill in skills.values() if skill.for_model)
        raise Refusal(f"There is no skill {name!r}. The skills are: {offered or 'none'}.")
    if file:
        return _own_file(skill, file)
    if not skill.for_model:
        raise Refusal(f"Only the user can start this skill, by typing /{skill.name}.")
    return skill.started_with("", project, session)


@tool(Effect.READ, needs="skills")
async def use_skill(context: ToolContext, name: str, file: str | None = None) -> Result:
    """Load a skill's instructions, or the `file` at that path in its folder."""
    return Result(await asyncio.to_thread(_load, context.project, context.log.files.id, name, file))
