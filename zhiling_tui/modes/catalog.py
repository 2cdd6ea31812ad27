"""The modes on offer, in the order that Shift-Tab cycles them."""

from dataclasses import dataclass
from functools import cache

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import bundled
from zhiling_tui.settings.document import split_front_matter

MAIN_IDS = ("agent", "plan", "research", "debug", "ask")


@dataclass(frozen=True)
class Mode:
    id: str
    base: str  # the built-in mode whose tool policy and flows this one has
    names: tuple[str, str]  # English, Chinese
    descriptions: tuple[str, str]
    instructions: str
    readonly: bool
    reminder: str = ""  # goes with every user request

    @property
    def name(self) -> str:
        return tr(*self.names)

    @property
    def description(self) -> str:
        return tr(*self.descriptions)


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


class Modes:
    def __init__(self) -> None:
        self.by_id = {mode_id: builtin(mode_id) for mode_id in MAIN_IDS}

    def named(self, mode_id: str) -> Mode:
        """A mode that the user asked for, by its id or its name in either language."""
        wanted = normalise(mode_id)
        by_name = (mode for mode in self.by_id.values() if wanted in map(normalise, mode.names))
        if mode := self.by_id.get(wanted) or next(by_name, None):
            return mode
        known = ", ".join(self.by_id)
        raise UsageError(
            tr(
                f"{mode_id} is not a mode to choose. Use one of: {known}.",
                f"没有可选的模式 {mode_id}。可用：{known}。",
            )
        )

    def stored(self, mode_id: str) -> Mode:
        """A mode from a log. One that is gone becomes `ask`, which can do no harm."""
        return self.by_id.get(normalise(mode_id)) or self.by_id["ask"]

    def after(self, mode_id: str) -> Mode:
        order = list(self.by_id.values())
        return order[(order.index(self.stored(mode_id)) + 1) % len(order)]
