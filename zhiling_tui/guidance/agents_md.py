"""AGENTS.md: what the user and the project tell every agent."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.paths import config_home
from zhiling_tui.base.text import storable
from zhiling_tui.changes.store import Changeset
from zhiling_tui.sessions import events as ev

LIMIT = 32_000  # characters in the system prompt, and in one tool result
_NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
_CUT = "[Cut here for length. Read the file if you need the rest.]"


def standing_guidance(project: Path) -> str:
    """For the system prompt: the user's file, then those from the repository's root down to the project."""
    project = Path(os.path.realpath(project))
    root = next((up for up in (project, *project.parents) if os.path.lexists(up / ".git")), project)

    def in_repository(file: Path) -> Path | None:
        return file if Path(os.path.realpath(file)).is_relative_to(root) else None

    texts = {}
    if found := _guidance_in(config_home(), lambda file: file):
        texts[f"[The user's own guidance, from {found[0]}]"] = found[1]
    for folder in reversed((project, *project.parents)):
        if folder.is_relative_to(root) and (found := _guidance_in(folder, in_repository)):
            texts[f"[Guidance from {os.path.relpath(found[0], project)}]"] = found[1]
    if not texts:
        return ""
    opening = "Follow this guidance, and any that a file tool adds for a folder. The later one wins."
    return "\n\n".join([opening, *_sections(texts)])


def nested_guidance(changes: Changeset, path: str) -> dict[str, str]:
    """Texts by heading, for the folders below the project that lead to `path`, in the pending view."""

    def pending(file: Path) -> Path | None:
        inside = changes.locate(str(file)).is_relative_to(changes.project)
        return changes.source(str(file)) if inside else None

    place, texts = changes.locate(path), {}
    for folder in reversed(place.parents):
        if changes.project in folder.parents and (found := _guidance_in(folder, pending)):
            file, text = found
            if file != place:
                texts[f"[Guidance for this folder, from {file.relative_to(changes.project)}]"] = text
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


def _guidance_in(folder: Path, source_of: Callable[[Path], Path | None]) -> tuple[Path, str] | None:
    for file in (file for name in _NAMES for file in spellings(folder, name)):
        with contextlib.suppress(OSError, Refusal):
            if (source := source_of(file)) and source.is_file() and (text := _head(source)):
                return file, text
    return None


def _head(source: Path) -> str:
    with source.open("rb") as file:
        data = file.read(LIMIT * 16)  # enough to pass the limit in any encoding
    decoded = decode(data) or decode(data.replace(b"\0", b""))
    return storable(decoded.text).replace("\r\n", "\n").replace("\r", "\n").strip() if decoded else ""
