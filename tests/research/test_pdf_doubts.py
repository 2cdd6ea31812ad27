"""Text layers that cannot be trusted, pages as pictures, and OCR."""

import io
import re
import sys

import pypdfium2
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

from tests.support.model import call
from tests.support.pdfs import pdf, put
from zhiling_tui.research.pdf import cache, doubts
from zhiling_tui.sessions.events import Notice

SENTENCE = "Most fits returned values of E"


def typeset(symbols, codes=None):
    """A sentence, then symbols in a font of their own, whose table of characters may lie."""
    with rc_context({"pdf.fonttype": 42, "pdf.compression": 0}):
        figure, data = Figure((8, 2)), io.BytesIO()
        figure.text(0.1, 0.5, SENTENCE, size=12)
        figure.text(0.425, 0.5, symbols, size=12, family="STIXGeneral")
        figure.text(0.425 + 0.016 * len(symbols), 0.5, "0.7 in the end.", size=12)
        figure.savefig(data, format="pdf")
    text = data.getvalue()
    for true, claimed in (codes or {}).items():
        text, count = re.subn(
            rb"(?<=[\[ ])<%04x>(?=[\] ](?!\[|<\w+> \[))" % ord(true), b"<%04x>" % ord(claimed), text
        )
        assert count == 1
    return text


def scan(turn=0):
    page = pypdfium2.PdfDocument(pdf(put(72, 100, "The dose was 12.5 mg in all adults", 16)))[0]
    picture, data = page.render(scale=1.5).to_pil().crop((0, 0, 900, 300)), io.BytesIO()
    picture.rotate(turn, expand=True).save(data, "pdf")
    return data.getvalue()


@pytest.mark.parametrize("high", [False, True])
async def test_a_symbol_that_poses_as_a_letter_is_named_by_its_shape(project, high):
    (path := project / "a.pdf").write_bytes(typeset(">", {">": "O"}))
    [page] = await cache.pages(path, path, high=high)
    assert page.startswith(doubts.SYMBOLS) and "E⟦>⟧0.7" in page.replace(" ", "")
    path.write_bytes(typeset("O"))
    assert "Warning" not in (await cache.pages(path, path, high=high))[0]


async def test_a_quotation_over_such_a_symbol_is_neither_verified_nor_wrong(project, engine):
    (project / "a.pdf").write_bytes(typeset(">", {">": "O"}))
    quotes = [
        "values of E>0.7 in the end",
        "values of EO0.7 in the end",
        "Most fits returned",
        "The moon is cheese",
    ]
    (project / "r.md").write_text("\n\n".join(f'"{quote}" [a.pdf, p. 1]' for quote in quotes))
    [checked] = await engine.results(call("check_citations", path="r.md"), mode="research")
    found = dict(re.findall(r"line (\d), .*?: (\w+)\.", checked))
    assert found == {"1": "unchecked", "3": "unchecked", "5": "verified", "7": "wrong"}


async def test_nonsense_is_left_out_and_the_page_can_be_seen(project, engine):
    glyphs = "".join(f"/g{n}" for n in range(30))
    font = (
        "/T <</Type/Font/Subtype/Type3/FontBBox[0 0 1 1]/FontMatrix[1 0 0 1 0 0]/CharProcs<<>>"
        f"/Encoding<</Differences[33{glyphs}]>>/FirstChar 33/LastChar 62/Widths[{'1 ' * 30}]>>"
    )
    nonsense = "BT /T 5 Tf 72 500 Td (" + "!#$%&*+9:;<=>" * 5 + ") Tj ET\n"
    (project / "a.pdf").write_bytes(pdf(put(72, 100, "Title"), nonsense, fonts=font))
    text, picture, beyond = await engine.results(
        call("read_file", path="a.pdf"),
        *(call("read_file", path="a.pdf", offset=n, as_image=True) for n in (2, 3)),
    )
    assert (
        doubts.GARBLED in text
        and "9:;" not in text
        and "Page 2 of 2" in picture
        and "ends at page 2" in beyond
    )
    assert "data:image/png;base64," in str(engine.model.requests[-1])
    [warning] = [notice.text for notice in engine.events(Notice) if "page(s) 2" in notice.text]
    assert sys.executable in warning and "rapidocr" in warning


async def test_ocr_reads_a_scan_once_it_is_there(project, monkeypatch):
    pytest.importorskip("rapidocr")
    document = pypdfium2.PdfDocument(pdf(put(72, 100, "Title")))
    document.import_pages(pypdfium2.PdfDocument(scan(turn=90)))
    document.save(path := project / "a.pdf")
    assert await cache.pages(path, path, high=True) == ["Title", doubts.SCANNED]
    monkeypatch.delenv("ZHILING_OCR")
    steps = []
    for _ in ("converted", "cached"):
        pages = await cache.pages(path, path, high=True, progress=lambda *step: steps.append(step))
        assert pages == ["Title", f"{doubts.OCR}\n\nThe dose was 12.5 mg in all adults"]
    assert steps.count((1, 1, True)) == 1


async def test_another_programs_text_without_page_marks_says_so(project, engine):
    (project / "a.pdf").write_bytes(pdf(put(72, 100, "one"), put(72, 100, "two")))
    (project / ".md-cache").mkdir()
    (project / ".md-cache/a.pdf.high.md").write_text("one two")
    for result in await engine.results(
        call("read_file", path="a.pdf"), call("convert_pdf", path="a.pdf"), mode="research"
    ):
        assert "its pages are unknown" in result and "Pages 1-1" not in result
