import pytest
import yaml
from rich.color import ColorSystem
from rich.style import Style

from tests.support.driver import until
from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.paths import bundled
from zhiling_tui.ui.theme import colours_of, default_theme, load_theme, palette, style, themes_folder


def write_theme(name, text):
    themes_folder().mkdir(parents=True, exist_ok=True)
    (themes_folder() / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("name", ["dark", "light", "high-contrast", "terminal"])
def test_built_in_themes_are_whole_and_tell_modes_and_changes_apart(name):
    roles = yaml.safe_load((bundled("themes") / f"{name}.yaml").read_text())["roles"]
    assert roles.keys() == default_theme().styles.keys()
    full, few = load_theme(name).styles, load_theme(name, colours=16).styles
    for styles in (full, few):
        assert len({look for role, look in styles.items() if role.startswith("mode.")}) == 6
    assert few["added"] != few["removed"]
    assert few["selection"].reverse and few["added_word"].underline
    if name == "terminal":
        assert full == few
    else:
        tints = [full[f"{kind}_{part}"].bgcolor for kind in ("added", "removed") for part in ("line", "word")]
        assert len({tint.downgrade(ColorSystem.EIGHT_BIT).number for tint in tints}) == 4


def test_high_contrast_is_at_least_seven_to_one():
    def luminance(colour):
        parts = [c / 12.92 if c < 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour.normalized]
        return 0.2126 * parts[0] + 0.7152 * parts[1] + 0.0722 * parts[2] + 0.05

    styles = load_theme("high-contrast").styles
    ground = luminance(styles.pop("background").color.get_truecolor())
    del styles["surface"]
    assert min(luminance(s.color.get_truecolor()) for s in styles.values() if s.color) / ground >= 7


def test_a_small_file_overrides_its_base():
    text = (
        '# 我的\r\nBase: Light\r\nroles:\r\n  Accent: "#ff8800"\r\n  added-line: on red\r\n  mode.x: red\r\n'
    )
    write_theme("Mine.YML", text.encode("gbk"))
    light, mine, few = load_theme("light"), load_theme("mine"), load_theme("mine", colours=16)
    changed = {"accent": "#ff8800", "added_line": "on red", "mode.x": "red"}
    assert mine.styles == light.styles | {role: Style.parse(look) for role, look in changed.items()}
    assert not mine.dark and few.styles["accent"] == Style.parse("blue")
    assert style("mode.review") == style("mode.custom")


@pytest.mark.parametrize(
    "text, says",
    [
        ("roles:\n  accent: blurple", ":2: roles.accent is blurple"),
        ("roles:\n  accent: #ff8800", ":2: roles.accent is empty.*quotes"),
        ("roles:\n  mutd: red", ":2: roles.mutd .* nearest is muted"),
        ("roles: [", ":1: cannot be read"),
        ("base: mine", ":1: base is mine; it must be one of dark"),
        ("role: {}", ":1: role .* nearest is roles"),
    ],
)
def test_a_broken_theme_names_the_file_and_the_cause(text, says):
    write_theme("mine.yaml", text)
    with pytest.raises(UsageError, match=rf"mine\.yaml{says}"):
        load_theme("mine")


async def test_themes_are_previewed_and_follow_their_files(workspace, model, settings):
    def shown():
        frame = user.app.workspace.panes.chat.styles.border_top[1].hex
        return style("border").color.name, frame.lower()

    path = settings("theme: mine\n")
    write_theme("broken.yaml", "roles: {accent: blurple}")
    async with workspace() as user:
        await user.sees("There is no theme mine")
        assert palette().styles == default_theme(colours_of(user.app)).styles
        for colour in ("red", "green"):
            write_theme("mine.yaml", f"roles: {{border: {colour}}}")
            await until(lambda: shown() == (colour, f"ansi_{colour}"))  # noqa: B023
        write_theme("mine.yaml", "roles: {border: gren}")
        await user.sees("gren;")
        await user.send("/theme")
        await user.sees("high-contrast", "broken.yaml:1")
        assert shown() == ("green", "ansi_green")
        await user.press("up", "up")
        await until(lambda: shown() == ("bright_black", "ansi_bright_black"))
        await user.press("escape")
        await until(lambda: shown() == ("green", "ansi_green"))
        await user.send("/theme light")
        await until(lambda: not palette().dark)
    assert path.read_text() == "theme: light\n"
