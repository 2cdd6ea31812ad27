"""Theme files, and the current theme's style for each role."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from rich.color import ANSI_COLOR_NAMES, ColorType
from rich.errors import StyleSyntaxError
from rich.style import Style
from textual.app import App
from textual.theme import Theme

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import bundled, config_home
from zhiling_tui.base.text import one_line
from zhiling_tui.settings.document import SettingsDocument, nearest, plain_key, read_source

_ALL = 1 << 24
_ANSI_NAMES = {number: name for name, number in ANSI_COLOR_NAMES.items() if number < 16}


class _File(msgspec.Struct):
    base: str = "dark"
    dark: bool | None = None
    roles: Any = {}


@dataclass(frozen=True, eq=False)
class Palette:
    """A loaded theme: the style for each role. Caches of styled text have it in their key."""

    dark: bool
    styles: dict[str, Style]


def themes_folder() -> Path:
    return config_home() / "themes"


def _files(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.glob("[!.]*.*"))
    return {path.stem.lower(): path for path in paths if path.suffix.lower() in (".yaml", ".yml")}


def theme_files() -> dict[str, Path]:
    return _files(bundled("themes")) | _files(themes_folder())


def load_theme(name: str, colours: int = _ALL) -> Palette:
    files = theme_files()
    if (path := files.get(name.strip().lower())) is None:
        name, choices, folder = one_line(name, 40), ", ".join(files), themes_folder()
        raise UsageError(
            tr(
                f"There is no theme {name}. Choose from {choices}, or add {name}.yaml to {folder}.",
                f"没有主题 {name}。可选 {choices}，或在 {folder} 中新建 {name}.yaml。",
            )
        )
    return _read(path, colours)


def _read(path: Path, colours: int) -> Palette:
    document = SettingsDocument(path, read_source(path))
    file, bases = document.read(_File, document.data), _files(bundled("themes"))
    if document.warnings:
        raise UsageError(document.warnings[0])
    if (base_path := bases.get(file.base.strip().lower())) is None:
        names = ", ".join(bases)
        raise document.wrong(["base"], file.base, tr(f"one of {names}", f" {names} 之一"))
    if not isinstance(file.roles, dict):
        raise document.wrong(["roles"], file.roles, tr("lines of `role: style`", "若干行“元素: 样式”"))
    base = Palette(True, {}) if path == base_path else _read(base_path, colours)
    styles, known = dict(base.styles), {plain_key(role): role for role in base.styles}
    for typed, value in file.roles.items():
        role = known.get(plain_key(typed), str(typed).lower())
        if known and role not in styles and not role.startswith("mode."):
            place, near = document.place(["roles", typed]), nearest(role, base.styles)
            raise UsageError(
                tr(f"{place} is no role. The nearest is {near}.", f"{place} 无法识别，最接近的是 {near}。")
            )
        try:
            pair = [Style.parse(each.strip()) for each in (value if isinstance(value, list) else [value])]
            [full], few = pair[:1], pair[-1]
        except (StyleSyntaxError, AttributeError, ValueError):
            expected = tr(
                'a style such as cyan, "bold #ff8800" or "on color(238)", with quotes around any #',
                '样式，如 cyan、"bold #ff8800"、"on color(238)"，含 # 时须加引号',
            )
            raise document.wrong(["roles", typed], value or tr("empty", "空"), expected) from None
        if colours > 16:
            styles[role] = pair[1] if colours == 256 and pair[2:] else full
        elif role not in styles or all(c.is_system_defined for c in (few.color, few.bgcolor) if c):
            styles[role] = few  # else the base's is better than a rounded colour
    return Palette(base.dark if file.dark is None else file.dark, styles)


_current: Palette | None = None


def palette() -> Palette:
    global _current
    if _current is None:
        _current = default_theme()
    return _current


def default_theme(colours: int = _ALL) -> Palette:
    return _read(bundled("themes") / "dark.yaml", colours)


def colours_of(app: App[Any]) -> int:
    system = "standard" if app.no_color else app.console.color_system
    return {"standard": 16, "windows": 16, "256": 256}.get(system or "", _ALL)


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


def use_theme(app: App[Any], theme: Palette) -> None:
    """CSS gets Textual's usual variables, and each role too: `$muted`, `$mode-plan`, `$added-line`."""
    global _current
    _current = theme
    app.register_theme(_textual_theme())
    app.set_reactive(App.theme, "zhiling")
    if app.is_running:
        app.mutate_reactive(App.theme)
    else:  # a change of theme would parse and apply all styles twice
        app.stylesheet.set_variables(app.get_css_variables())


def _textual_theme() -> Theme:
    variables = {role.replace(".", "-").replace("_", "-"): colour(role) for role in palette().styles}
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
        name="zhiling",
        dark=palette().dark,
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
