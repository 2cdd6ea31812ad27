"""Theme files, and the current theme's style for each role."""

from pathlib import Path
from typing import Any

import msgspec
import yaml
from rich.color import ANSI_COLOR_NAMES, ColorType
from rich.errors import StyleSyntaxError
from rich.style import Style
from textual.app import App
from textual.theme import Theme

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import bundled
from zhiling_tui.base.text import one_line

ROLES = (
    *("background", "surface", "text", "muted", "accent", "success", "warning", "error", "border"),
    *("selection", "code", "added", "removed", "added_line", "removed_line", "added_word", "removed_word"),
    *(f"mode.{mode}" for mode in ("agent", "plan", "research", "debug", "ask", "custom")),
    *(f"syntax.{kind}" for kind in ("keyword", "string", "number", "comment", "function", "type")),
)
_ANSI_NAMES = {number: name for name, number in ANSI_COLOR_NAMES.items() if number < 16}


class _File(msgspec.Struct, forbid_unknown_fields=True):
    dark: bool
    roles: dict[str, tuple[str, str]]


class Palette:
    """A loaded theme. Caches of styled text use the current one as part of their key."""

    def __init__(self, path: Path, *, few_colours: bool = False) -> None:
        try:
            loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
            file = msgspec.convert(yaml.load(read_text(path, 100_000), loader), _File)
            if odd := file.roles.keys() ^ set(ROLES):
                raise ValueError(tr("missing or unknown: ", "缺少或无法识别：") + ", ".join(sorted(odd)))
            pairs = {role: [Style.parse(text) for text in pair] for role, pair in file.roles.items()}
        except (yaml.YAMLError, msgspec.ValidationError, StyleSyntaxError, ValueError) as error:
            cause = one_line(str(error))
            raise UsageError(
                tr(
                    f"The theme {path} is broken ({cause}). Mend it or choose another.",
                    f"主题 {path} 有误（{cause}），请修改或换一个主题。",
                )
            ) from None
        self.dark = file.dark
        self.styles = {role: pair[few_colours] for role, pair in pairs.items()}


_current: Palette | None = None


def palette() -> Palette:
    global _current
    if _current is None:
        _current = Palette(bundled("themes") / "dark.yaml")
    return _current


def style(role: str) -> Style:
    """A mode that the theme does not name, such as `mode.review`, gets `mode.custom`."""
    styles = palette().styles
    return styles["mode.custom" if role not in styles and role.startswith("mode.") else role]


def colour(role: str) -> str:
    """The role's colour as Textual's CSS spells it."""
    found = style(role).color or style(role).bgcolor
    if found is None or found.is_default:
        return "ansi_default"
    if found.type == ColorType.STANDARD and found.number is not None:
        return f"ansi_{_ANSI_NAMES[found.number]}"
    return found.get_truecolor().hex


def theme_names() -> list[str]:
    return sorted(path.stem for path in bundled("themes").glob("*.yaml"))


def use_theme(app: App[Any], name: str) -> None:
    """CSS gets Textual's usual variables, and each role too: `$muted`, `$mode-plan`, `$added-line`."""
    global _current
    if name not in (names := theme_names()):
        name, choices = one_line(name), ", ".join(names)
        raise UsageError(
            tr(f"There is no theme {name}. Choose from: {choices}.", f"没有主题 {name}，可选：{choices}。")
        )
    few_colours = app.no_color or app.console.color_system in ("standard", "windows")
    _current = Palette(bundled("themes") / f"{name}.yaml", few_colours=few_colours)
    app.register_theme(_textual_theme(name, _current.dark))
    if app.is_running:
        app.theme = name
    else:  # a change of theme would parse and apply all styles twice
        app.set_reactive(App.theme, name)
        app.stylesheet.set_variables(app.get_css_variables())


def _textual_theme(name: str, dark: bool) -> Theme:
    variables = {role.replace(".", "-").replace("_", "-"): colour(role) for role in ROLES}
    reverse = bool(style("selection").reverse)
    selection = colour("border" if reverse else "selection")
    for value, names in {
        "text": "ansi-foreground input-cursor-foreground block-cursor-foreground input-selection-foreground",
        "background": "ansi-background input-cursor-background scrollbar-background "
        "scrollbar-background-hover scrollbar-background-active scrollbar-corner-color",
        "muted": "text-muted text-disabled foreground-muted scrollbar-hover",
        "border": "border-blurred scrollbar",
        "accent": "scrollbar-active footer-key-foreground link-color",
        "surface": "panel",
    }.items():
        variables |= dict.fromkeys(names.split(), colour(value))
    variables |= {"block-cursor-background": selection, "input-selection-background": selection}
    variables["input-cursor-text-style"] = "none"  # Input's own colours are already reversed
    return Theme(
        name=name,
        dark=dark,
        ansi=True,  # otherwise Textual rewrites every colour, the terminal's default too, as 24-bit codes
        primary=colour("accent"),
        accent=colour("accent"),
        success=colour("success"),
        warning=colour("warning"),
        error=colour("error"),
        foreground=colour("text"),
        background=colour("background"),
        surface=colour("surface"),
        variables=variables,
    )
