"""What a mode is, and the built-in ones."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import bundled
from zhiling_tui.settings.document import split_front_matter

MAIN_IDS = ("agent", "plan", "research", "debug", "ask")
SUB_SESSION_IDS = ("image", "plot")


@dataclass(frozen=True)
class Mode:
    """A way for the agent to work: its name, its instructions, and whether it may change anything."""

    id: str
    base: str  # the built-in mode whose tool policy and flows this one has
    names: tuple[str, str]  # English, Chinese
    descriptions: tuple[str, str]
    instructions: str
    readonly: bool
    reminder: str = ""  # goes with every user request
    source: Path | None = None  # the file that defines a custom mode
    only_tools: tuple[str, ...] = ()  # of an agent file, in other agents' terms; empty for all
    without_tools: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return tr(*self.names)

    @property
    def description(self) -> str:
        return tr(*self.descriptions)

    def listed_in(self, for_modes: object) -> bool:
        if not isinstance(for_modes, list):
            return True
        ids = {normalise(str(each)) for each in for_modes if isinstance(each, str | int)}
        return self.id in ids or (self.base == "research" and "research" in ids)


def normalise(mode_id: str) -> str:
    return mode_id.strip().lower()


@cache
def builtin(mode_id: str) -> Mode:
    front, instructions = split_front_matter(bundled("modes") / f"{mode_id}.md")
    name, description = front.data["name"], front.data["description"]
    return Mode(
        id=mode_id,
        base=mode_id,
        names=(name["en"], name["zh"]),
        descriptions=(description["en"], description["zh"]),
        instructions=instructions,
        readonly=front.data["toolPolicy"] == "readonly",
        reminder=front.data.get("reminder", ""),
    )
