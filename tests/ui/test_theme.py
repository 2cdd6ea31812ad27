import pytest
from rich.color import ColorSystem

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.paths import bundled
from zhiling_tui.ui.theme import Palette, style, theme_names


@pytest.mark.parametrize("name", theme_names())
def test_changes_stand_out_with_few_colours(name):
    path = bundled("themes") / f"{name}.yaml"
    full, few = Palette(path).styles, Palette(path, few_colours=True).styles
    tints = [full[f"{kind}_{part}"].bgcolor for kind in ("added", "removed") for part in ("line", "word")]
    assert len({tint.downgrade(ColorSystem.EIGHT_BIT).number for tint in tints}) == 4
    assert few["added"] != few["removed"]
    assert few["selection"].reverse and few["added_word"].underline


@pytest.mark.parametrize(
    "old, new", [("color(74)", "blurple"), ("muted:", "mutd:"), ("roles:", "roles: ["), ("dark: true", "")]
)
def test_a_broken_theme_is_one_line(tmp_path, old, new):
    path = tmp_path / "mine.yaml"
    path.write_text((bundled("themes") / "dark.yaml").read_text().replace(old, new))
    with pytest.raises(UsageError, match=r"mine\.yaml") as error:
        Palette(path)
    assert "\n" not in str(error.value)


def test_an_unknown_mode_has_the_custom_colour():
    assert style("mode.review") == style("mode.custom") != style("mode.agent")
