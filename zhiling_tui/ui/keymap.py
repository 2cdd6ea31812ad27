"""The `keys` setting. Defaults stand in each class's BINDINGS; a hint asks `key_for` what they are now."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from textual.app import App
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import key_to_character
from textual.widgets import TextArea

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.settings.document import nearest, plain_key
from zhiling_tui.ui.internals import rebind
from zhiling_tui.ui.key_names import key_name, possible_keys, spelled_keys
from zhiling_tui.ui.widgets.lines import Lines

NO_KEY = "none"  # of a command that has a key only if the user gives it one
Keymap = dict[str, list[str]]

# The classes whose keys are live at the same time, besides the app's.
PLACES = (
    {"MainScreen", "Prompt", "TextArea"},
    {"MainScreen", "Transcript"},
    {"MainScreen", "Listing", "SessionList"},
    {"MainScreen", "Listing", "PendingList"},
    {"MainScreen", "Listing", "JobsPanel"},
    {"MainScreen", "Listing", "DebugPane"},
    {"MainScreen", "Listing", "PlanKeys"},
    {"PlanReader", "_PageView", "PlanKeys"},
    {"ReviewScreen", "Browser", "DiffView"},
    {"BoardScreen", "Listing"},
    {"Dialog", "CardForm", "TextArea"},
    {"PictureScreen"},
)
_remapped: Keymap = {}


def load_screens() -> None:
    """Most are imported on first use, and their ids are unknown until then."""
    for name in ("app", "review.screen", "board.screen", "plan.reader", "debug.pane", "pictures.screen"):
        import_module(f"zhiling_tui.ui.{name}")


def _classes(root: type[DOMNode] = DOMNode) -> Iterator[type[DOMNode]]:
    for each in root.__subclasses__():
        if each.__module__.startswith("zhiling_tui") or each is TextArea:
            yield each
        yield from _classes(each)


@cache
def _declared(owner: type[DOMNode]) -> list[Binding]:
    return list(vars(owner).get("BINDINGS", []))


def bindings() -> list[tuple[str, Binding]]:
    """As declared, each with the name of its class."""
    return [(owner.__name__, each) for owner in dict.fromkeys(_classes()) for each in _declared(owner)]


@cache
def _default(id: str) -> list[str]:
    if not any(each.id == id for _, each in bindings()):
        load_screens()
    return next(each.key.split(",") for _, each in bindings() if each.id == id)


def keys_of(id: str) -> list[str]:
    return _remapped.get(id) or _default(id)


def key_for(id: str) -> str:
    """The binding's first key, as a hint shows it."""
    return "" if (key := keys_of(id)[0]) == NO_KEY else key_name(key)


def use_keys(app: App[Any], setting: dict[str, Any]) -> list[str]:
    """An entry with a fault is left out, and is one of the warnings returned."""
    global _remapped
    if not setting and not _remapped:
        return []
    warnings: list[str] = []
    keymap = _read(setting, warnings)
    while clash := next(_clashes(keymap), None):  # a default that comes back may clash in turn
        del keymap[clash[0]]
        warnings.append(f"keys: {clash[0]}{clash[1]}")
    _remapped, classes = keymap, set(_classes())
    for owner in classes:
        owner.BINDINGS = [
            each.with_key(",".join(keymap[each.id])) if each.id in keymap else each
            for each in _declared(owner)
        ]
    screens = app.screen_stack if app.is_running else []
    nodes = [app, *(node for screen in screens for node in screen.walk_children(DOMNode, with_self=True))]
    rebind(classes, nodes)
    for node in nodes:
        if isinstance(node, Lines):
            node.redraw()
    return warnings


def _entries(setting: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in setting.items():
        if isinstance(value, dict):
            yield from _entries(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _read(setting: dict[str, Any], warnings: list[str]) -> Keymap:
    ids, possible = {plain_key(each.id): each.id for _, each in bindings() if each.id}, possible_keys()
    keymap = {}
    for name, value in _entries(setting):
        keys = spelled_keys(value) or ['""']
        if (id := ids.get(plain_key(name))) is None:
            name, near = one_line(name, 40), nearest(name, ids.values())
            warnings.append(
                tr(
                    f"keys: {name} is not a known id and is ignored. The nearest is {near}.",
                    f"keys: {name} 无法识别，已忽略。最接近的是 {near}。",
                )
            )
        elif odd := [key for key in keys if key not in possible]:
            key, near = one_line(odd[0], 40), nearest(odd[0], possible)
            warnings.append(
                tr(
                    f"keys: {id} is ignored, since terminals send no key {key}. The nearest is {near}.",
                    f"keys: {id} 已忽略，因为终端发不出按键 {key}。最接近的是 {near}。",
                )
            )
        else:
            keymap[id] = list(dict.fromkeys(possible[key] for key in keys))
    return keymap


def _clashes(keymap: Keymap) -> Iterator[tuple[str, str]]:
    """Ids that cannot have their keys, each with the rest of its warning."""
    declared = bindings()
    for place in PLACES:
        live = [(owner, each) for owner, each in declared if owner in place or owner == "ZhilingApp"]
        for owner, mine in live:
            for key in keymap.get(id := mine.id or "", []):
                shown = key_name(key)
                if "TextArea" in place and (key_to_character(key) or "\0").isprintable():
                    yield (
                        id,
                        tr(
                            f" is ignored, since {shown} types text.", f" 已忽略，因为 {shown} 用于输入文字。"
                        ),
                    )
                for other_owner, other in live:
                    defaults = other.key.split(",")
                    if other.id == id or key not in keymap.get(other.id or "", defaults):
                        continue
                    if set(defaults) & set(mine.key.split(",")) - {NO_KEY} and key in defaults + _default(id):
                        continue  # they share a key by design, and each applies at its own time
                    if other_owner != "TextArea" or not (mine.priority or owner == "Prompt"):
                        rival = other.id or other.action
                        yield (
                            id,
                            tr(
                                f" is ignored, since {shown} is taken by {rival}. Change one of them.",
                                f" 已忽略，因为 {shown} 已被 {rival} 占用。请改掉其中一个。",
                            ),
                        )
