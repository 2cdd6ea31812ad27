"""Skills: folders with a SKILL.md, named in the system prompt and loaded when they are wanted."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import config_home
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.guidance.agents_md import spellings
from zhiling_tui.guidance.arguments import INLINE_COMMAND, fill, takes_all
from zhiling_tui.settings.front_matter import items, split_loosely, word

FILE_LIMIT = 256_000  # bytes
SKILL_HEADING = "[The skill"
_DESCRIPTION_LIMIT = 1024
_CATALOGUE_LIMIT = 8000
_UNSUPPORTED = ("disallowed-tools", "model", "context", "agent", "hooks")
_NAME = re.compile(r"\w[\w.-]{0,63}")


@dataclass(frozen=True)
class Skill:
    """One skill: the instructions in a SKILL.md, and its folder."""

    name: str
    description: str
    body: str
    folder: Path
    for_model: bool  # otherwise only the user can start it
    has_files: bool = True  # a command file has no folder of its own
    argument_names: tuple[str, ...] = ()
    allowed_tools: tuple[str, ...] = ()  # for its inline commands; only from the user's own files
    ignored_keys: tuple[str, ...] = ()

    def fill(self, text: str, typed: str, project: Path, session: str) -> str:
        known = {"SKILL_DIR": self.folder, "PROJECT_DIR": project, "SESSION_ID": session}
        variables = {f"CLAUDE_{name}": storable(str(value)) for name, value in known.items()}
        return fill(text, typed, self.argument_names, variables)

    def started_with(self, typed: str, project: Path, session: str, outputs: Sequence[str] = ()) -> str:
        """Its text for the model. Inline commands give way to their `outputs`, if those are given."""
        parts = [self.body]
        if outputs:
            parts = INLINE_COMMAND.split(self.body)[::3]
        filled = (self.fill(part, typed, project, session) for part in parts)
        body = "".join(part + output for part, output in zip(filled, [*outputs, ""], strict=True))
        if typed and not takes_all(self.body):
            body += f"\n\nARGUMENTS: {typed}"
        if not self.has_files:
            return f"[The command /{self.name}: follow it.]\n{body}"
        where = f"Its own files are in {storable(str(self.folder))}; read them with use_skill's `file`."
        return f"{SKILL_HEADING} {self.name}: follow it. {where}]\n{body}"


def find_skills(project: Path) -> tuple[dict[str, Skill], list[str]]:
    """Skills by name, and warnings. The project's win a clash with the user's."""
    project, home = Path(os.path.realpath(project)), Path(os.path.realpath(os.path.expanduser("~")))
    shared = (".agents/skills", ".claude/skills")
    users = [config_home() / "skills", *(home / place for place in shared)]
    skills: dict[str, Skill] = {}
    warnings = []
    for place in dict.fromkeys([*(project / place for place in (".zhiling/skills", *shared)), *users]):
        for file in _skill_files(place):
            try:
                skill = load_skill(file, None if place in users else project)
                skills.setdefault(skill.name, skill)
            except (OSError, UserError) as error:
                warnings.append(tr("A skill was skipped: ", "已跳过一个技能：") + explain(error))
    return dict(sorted(skills.items())), warnings


def catalogue(skills: dict[str, Skill]) -> str:
    """For the system prompt. With many skills, the descriptions get shorter."""
    offered = [skill for skill in skills.values() if skill.for_model]
    if not offered:
        return ""
    share = max(60, _CATALOGUE_LIMIT // len(offered))
    lines = [f"- {skill.name}: {one_line(skill.description, share)}" for skill in offered]
    return "\n".join(["When a task fits one of these skills, first load it with use_skill:", *lines])


def invoked(skills: dict[str, Skill], text: str, project: Path, session: str) -> str:
    """The text of the skill that a message starts with `/name`."""
    match = re.fullmatch(r"\s*/(\S+)(.*)", text, re.DOTALL)
    if not match or not (skill := skills.get(match[1].lower())):
        return ""
    return skill.started_with(match[2].strip(), project, session)


def _skill_files(place: Path) -> list[Path]:
    try:
        folders = sorted(place.iterdir())
    except OSError:
        return []
    found = (next(filter(os.path.lexists, spellings(folder, "SKILL.md")), None) for folder in folders)
    return [file for file in found if file]


def load_skill(file: Path, within: Path | None, name: str = "") -> Skill:
    """A project's file must lie `within` it. With no `name`, the file or its folder gives one."""
    folder = Path(os.path.realpath(file.parent))
    if within and not all(place.is_relative_to(within) for place in (folder, Path(os.path.realpath(file)))):
        raise UserError(
            tr(
                f"{file} links out of the project. Copy it in, or put it in ~/.agents/skills.",
                f"{file} 链接到了项目之外。请把它复制进项目，或放到 ~/.agents/skills。",
            )
        )
    fields, body = split_loosely(read_text(file, FILE_LIMIT).strip())
    names = (re.sub(r"\s+", "-", name.lower()) for name in (word(fields, "name"), file.parent.name))
    name = name or next(filter(_NAME.fullmatch, names), "")
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    if not name or not description:
        raise UserError(
            tr(
                f"{file} needs a name (letters, digits, hyphens) and a description. Add them at its top.",
                f"{file} 需要 name（字母、数字、连字符）和 description，请在文件开头补上。",
            )
        )
    hidden = word(fields, "disable-model-invocation").lower() in ("true", "yes", "on", "1")
    return Skill(
        name,
        one_line(f"{description} {fields.get('argument-hint', '')}", _DESCRIPTION_LIMIT),
        body,
        folder,
        for_model=not hidden,
        argument_names=tuple(items(fields, "arguments")),
        allowed_tools=() if within else tuple(items(fields, "allowed-tools")),
        ignored_keys=tuple(key for key in _UNSUPPORTED if word(fields, key) not in ("", "inherit")),
    )
