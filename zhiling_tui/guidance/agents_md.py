"""AGENTS.md: what the user and the project tell every agent."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.markdown_files import markdown_files, stays_in
from zhiling_tui.base.paths import config_home
from zhiling_tui.base.text import storable
from zhiling_tui.guidance.imports import LIMIT, Source, read_guidance, with_imports
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.closed_paths import ClosedPath, closing_rule
from zhiling_tui.settings.front_matter import items, split_loosely
from zhiling_tui.settings.trust import IMPORTS, is_trusted

if TYPE_CHECKING:
    from zhiling_tui.changes.store import Changeset

_NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
_BESIDES = (".claude/CLAUDE.md", "CLAUDE.local.md")  # these add to whichever of those is there
_FOR_OTHER_AGENTS = (".claude/CLAUDE.md", ".codex/AGENTS.md", ".agents/AGENTS.md", ".gemini/GEMINI.md")
_CUT = "[Cut here for length. Read the file if you need the rest.]"


def standing_guidance(project: Path, closed: Sequence[ClosedPath] = ()) -> str:
    """For the system prompt: the user's files, then those from the repository's root down to the project."""
    project, texts = Path(os.path.realpath(project)), dict[str, str]()
    outside = {IMPORTS: outside_imports(project, closed)}
    leave = outside[IMPORTS] if outside[IMPORTS] and is_trusted(project, outside) else []

    def if_open(file: Path) -> Path | None:
        return (
            None if any(closing_rule(closed, name) for name in (str(file), os.path.realpath(file))) else file
        )

    seen: set[str] = set()
    for found in _own_files(if_open):
        for file, text in with_imports(*found, if_open, seen):
            if text not in texts.values():  # people copy one file for each agent
                texts[f"[The user's own guidance, from {file}]"] = text
    for file, text in _project_files(project, closed, lambda real: real in leave, seen):
        texts[f"[Guidance from {os.path.relpath(file, project)}]"] = text
    if not texts:
        return ""
    opening = "Follow this guidance, and any that a file tool adds for a folder. The later one wins."
    return "\n\n".join([opening, *_sections(texts)])


def outside_imports(project: Path, closed: Sequence[ClosedPath] = ()) -> list[str]:
    """The files beyond the repository that its guidance would bring in. They need the user's trust."""
    found: list[str] = []

    def note(real: str) -> bool:
        found.extend([real] if os.path.isfile(real) else [])
        return True

    list(_project_files(Path(os.path.realpath(project)), closed, note, set()))
    return sorted(set(found))


def _own_files(source_of: Source) -> Iterator[tuple[Path, str]]:
    home = Path.home()
    others = [*(home / name for name in _FOR_OTHER_AGENTS), config_home().parent / "opencode/AGENTS.md"]
    yield from ((file, text) for file in others if (text := read_guidance(file, source_of)))
    yield from ((file, text) for file, text, globs in _rule_files(home, source_of) if not globs)
    yield from _guidance_in(config_home(), source_of)


def _project_files(
    project: Path, closed: Sequence[ClosedPath], may_import: Callable[[str], bool], seen: set[str]
) -> Iterator[tuple[Path, str]]:
    root = next((up for up in (project, *project.parents) if os.path.lexists(up / ".git")), project)

    def importable(file: Path) -> Path | None:
        real = os.path.realpath(file)
        if any(closing_rule(closed, name) for name in (str(file), real)):
            return None
        return file if Path(real).is_relative_to(root) or may_import(real) else None

    def in_repository(file: Path) -> Path | None:
        return importable(file) if os.path.lexists(file) and stays_in(file, root) else None

    for folder in (up for up in reversed((project, *project.parents)) if up.is_relative_to(root)):
        rules = [(file, text) for file, text, globs in _rule_files(folder, in_repository) if not globs]
        for found in [*_guidance_in(folder, in_repository), *rules]:
            yield from with_imports(*found, importable, seen)


def _rule_files(folder: Path, source_of: Source) -> Iterator[tuple[Path, str, list[str]]]:
    """Each with its text, and the globs of the files that it is for."""
    for file in markdown_files(folder / ".claude/rules"):
        fields, text = split_loosely(read_guidance(file, source_of))
        if text:
            yield file, text, items(fields, "paths") or items(fields, "globs")


def nested_guidance(changes: "Changeset", path: str) -> dict[str, str]:
    """Texts by heading, in the pending view: of the folders that lead to `path`, and of rules for it."""

    def pending(file: Path) -> Path | None:
        inside = changes.locate(str(file)).is_relative_to(changes.project)
        return changes.source(str(file)) if inside else None

    place, project, texts = changes.locate(path), changes.project, {}
    found = [
        each for up in reversed(place.parents) if project in up.parents for each in _guidance_in(up, pending)
    ]
    seen = {str(place)}
    for file, text in (each for first in found for each in with_imports(*first, pending, seen)):
        texts[f"[Guidance for this folder, from {os.path.relpath(file, project)}]"] = text
    if place.is_relative_to(project):
        for file, text, globs in [
            *_rule_files(Path.home(), lambda file: file),
            *_rule_files(project, pending),
        ]:
            from zhiling_tui.changes.operations.walk import compile_glob  # the screen never needs it

            with contextlib.suppress(Refusal):  # a glob that cannot be read
                if any(compile_glob(glob).match_file(place.relative_to(project)) for glob in globs):
                    texts[f"[Guidance for such files, from {file.name}]"] = text
    return texts


def unheard(texts: dict[str, str], events: Sequence[ev.Event]) -> str:
    """To append to a tool's result: the texts that no result still before the model holds."""
    for event in reversed(events):
        if not texts or isinstance(event, ev.Compacted):
            break
        if isinstance(event, ev.ToolFinished):
            texts = {
                heading: text for heading, text in texts.items() if f"\n\n{heading}\n" not in event.output
            }
    return "".join(f"\n\n{section}" for section in _sections(texts))


def _sections(texts: dict[str, str]) -> list[str]:
    """Each text under its heading. The longest are cut first, so that no file crowds out another."""
    room, kept = LIMIT, {}
    for done, heading in enumerate(sorted(texts, key=lambda heading: len(texts[heading]))):
        text, share = texts[heading], room // (len(texts) - done)
        kept[heading] = text if len(text) <= share else f"{text[:share]}\n{_CUT}"
        room -= min(len(text), share)
    return [f"{storable(heading)}\n{kept[heading]}" for heading in texts]


def spellings(folder: Path, name: str) -> list[Path]:
    """The usual spelling of a file's name, then those in another case that the folder holds."""
    try:
        others = sorted(other for other in os.listdir(folder) if other.lower() == name.lower())
    except OSError:
        others = []
    return [folder / spelling for spelling in dict.fromkeys([name, *others])]


def _guidance_in(folder: Path, source_of: Source) -> list[tuple[Path, str]]:
    """The first of the usual files that has text, and those that count besides."""
    usual = (file for name in _NAMES for file in spellings(folder, name))
    found = list(islice(((file, text) for file in usual if (text := read_guidance(file, source_of))), 1))
    return found + [
        (folder / name, text) for name in _BESIDES if (text := read_guidance(folder / name, source_of))
    ]
