"""Skills: folders with a SKILL.md, named in the system prompt and loaded when they are wanted."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import config_home
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.guidance.agents_md import spellings

FILE_LIMIT = 256_000  # bytes
SKILL_HEADING = "[The skill"
_DESCRIPTION_LIMIT = 1024
_CATALOGUE_LIMIT = 8000
_NAME = re.compile(r"\w[\w.-]{0,63}")
_FRONT_MATTER = re.compile(r"---+[^\S\n]*\n(.*?)^(?:---+|\.\.\.)[^\S\n]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^([A-Za-z][\w-]*)[^\S\n]*[:：]", re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    """One skill: the instructions in a SKILL.md, and its folder."""

    name: str
    description: str
    body: str
    folder: Path
    for_model: bool  # otherwise only the user can start it

    @property
    def instructions(self) -> str:
        where = f"Its own files are in {storable(str(self.folder))}; read them with use_skill's `file`."
        return f"{SKILL_HEADING} {self.name}: follow it. {where}]\n{self.body}"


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
                skill = _load(file, None if place in users else project)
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


def invoked(skills: dict[str, Skill], text: str) -> str:
    """What to attach to a message that starts with `/name`."""
    match = re.fullmatch(r"\s*/(\S+)(.*)", text, re.DOTALL)
    if not match or not (skill := skills.get(match[1].lower())):
        return ""
    return skill.instructions.replace("$ARGUMENTS", match[2].strip())


def _skill_files(place: Path) -> list[Path]:
    try:
        folders = sorted(place.iterdir())
    except OSError:
        return []
    found = (next(filter(os.path.lexists, spellings(folder, "SKILL.md")), None) for folder in folders)
    return [file for file in found if file]


def _load(file: Path, within: Path | None) -> Skill:
    folder = Path(os.path.realpath(file.parent))
    if within and not all(place.is_relative_to(within) for place in (folder, Path(os.path.realpath(file)))):
        raise UserError(
            tr(
                f"{file} links out of the project. Copy it in, or put it in ~/.agents/skills.",
                f"{file} 链接到了项目之外。请把它复制进项目，或放到 ~/.agents/skills。",
            )
        )
    fields, body = _split(read_text(file, FILE_LIMIT).strip())
    names = (re.sub(r"\s+", "-", name.lower()) for name in (_word(fields, "name"), file.parent.name))
    name = next(filter(_NAME.fullmatch, names), "")
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    if not name or not description:
        raise UserError(
            tr(
                f"{file} needs a name (letters, digits, hyphens) and a description. Add them at its top.",
                f"{file} 需要 name（字母、数字、连字符）和 description，请在文件开头补上。",
            )
        )
    hidden = _word(fields, "disable-model-invocation").lower() in ("true", "yes", "on", "1")
    return Skill(name, one_line(description, _DESCRIPTION_LIMIT), body, folder, not hidden)


def _split(text: str) -> tuple[dict[str, str], str]:
    """Key by key, since much front matter is not valid YAML as a whole."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    _, *parts = _KEY.split(match[1])
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return {key.lower().replace("_", "-"): _value(raw) for key, raw in pairs}, text[match.end() :].strip()


def _value(raw: str) -> str:
    raw = re.sub(r"\n#.*", "", raw).strip()
    if raw.startswith(('"', "'")) and len(raw) < _DESCRIPTION_LIMIT * 8:
        with contextlib.suppress(yaml.YAMLError, ValueError, OverflowError, RecursionError):
            if isinstance(quoted := yaml.load(raw, yaml.BaseLoader), str):
                raw = quoted
    return " ".join(re.sub(r"\A[|>][-+\d]*[^\S\n]*(#.*)?(\n|\Z)", "", raw).split())


def _word(fields: dict[str, str], key: str) -> str:
    return fields.get(key, "").partition(" #")[0]
