"""PDFs that name a Chinese font without embedding it."""

import pytest

from tests.support.model import call
from tests.support.pdfs import pdf, put
from zhiling_tui.research.pdf import cache
from zhiling_tui.research.pdf.doubts import MISSING_FONT
from zhiling_tui.sessions.events import Notice

SPREAD = "".join(put(72 + 10 * n, 200, character) for n, character in enumerate("人人都能读到这一行"))


def glyph_numbers_only(*pages):
    """The Chinese font has no table from its glyphs to characters. Every byte keeps its offset."""
    data = pdf(*pages).replace(b"UniGB-UCS2-H", b"Identity-H  ")
    return data.replace(b"(GB1)/Supplement 2", b"(Identity)        ")


@pytest.mark.parametrize("high", [False, True])
@pytest.mark.parametrize("turn", ["", "0 1 -1 0 700 0 cm\n"])
async def test_characters_placed_one_by_one_are_read_whatever_fonts_the_host_has(project, high, turn):
    path = project / "a.pdf"
    path.write_bytes(pdf(turn + put(72, 100, "Title") + SPREAD, turn + put(72, 100, "中")))
    for _ in ("converted", "cached"):
        pages = await cache.pages(path, path, high=high)
        assert ["".join(page.split()) for page in pages] == ["Title人人都能读到这一行", "中"]


async def test_a_file_cached_when_such_text_was_lost_is_made_again(project):
    path = project / "a.pdf"
    path.write_bytes(pdf(put(72, 100, "Title") + SPREAD))
    await cache.pages(path, path, high=True)
    file = cache.cache_file(path, high=True)
    checksum = file.read_text().split()[7]
    file.write_text(f"<!-- made by zhiling (format 1) from {checksum} -->\n\n<!-- page 1 -->\n\nTitle\n")
    assert checksum.startswith("sha256:")
    assert "这一行" in (await cache.pages(path, path, high=True))[0]


@pytest.mark.parametrize("flags", [[], ["--high"]])
def test_the_command_names_the_pages_that_cannot_be_read(project, zhiling, flags):
    (project / "a.pdf").write_bytes(glyph_numbers_only(put(72, 100, "Title"), SPREAD))
    for _ in ("converted", "cached"):
        assert "a.pdf: text is missing or wrong on page(s) 2," in zhiling("pdf", "a.pdf", *flags).stderr


@pytest.mark.parametrize("mode", ["agent", "research"])
async def test_the_model_and_the_user_are_warned_by_page(project, engine, mode):
    (project / "a.pdf").write_bytes(glyph_numbers_only(put(72, 100, "Title"), SPREAD))
    for _ in ("converted", "cached"):
        [result] = await engine.results(call("read_file", path="a.pdf"), mode=mode)
        assert result.count(MISSING_FONT) == 1 and f"<!-- page 2 -->\n\n{MISSING_FONT}" in result
    assert len([notice for notice in engine.events(Notice) if "on page(s) 2," in notice.text]) == 1


async def test_a_quotation_from_such_a_page_is_not_called_wrong(project, engine):
    (project / "a.pdf").write_bytes(glyph_numbers_only(put(72, 100, "Title"), SPREAD))
    (project / "notes.md").write_text('"A sentence that may well stand there" [a.pdf, p. 2]\n')
    converted, checked = await engine.results(
        call("convert_pdf", path="a.pdf"), call("check_citations", path="notes.md"), mode="research"
    )
    assert "on page(s) 2," in converted and "does not embed its font" in checked


async def test_a_font_that_is_drawn_in_the_file_gets_no_warning():
    font = (
        "/T <</Type/Font/Subtype/Type3/FontBBox[0 0 1 1]/FontMatrix[1 0 0 1 0 0]/CharProcs<<>>"
        "/Encoding<</Differences[97/g1/g2]>>/FirstChar 97/LastChar 98/Widths[1 1]>>"
    )
    data = pdf(put(72, 100, "Title") + "BT /T 10 Tf 72 500 Td (ab) Tj ET\n", fonts=font)
    assert await cache.pages_of_bytes(data) == ["Title\n\nab"]
