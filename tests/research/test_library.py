"""Office files, arrays, and searching a folder of documents."""

import zipfile

import numpy as np

from tests.support.model import call
from tests.support.pdfs import pdf, put
from zhiling_tui.research.pdf import cache


def archive(path, **parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in parts.items():
            file.writestr(name, text)


def links(*targets):
    rows = "".join(
        f'<Relationship Id="rId{n}" Type="t/worksheet" Target="{to}"/>' for n, to in enumerate(targets, 1)
    )
    return f"<Relationships>{rows}</Relationships>"


def docx(path, body):
    document = f'<w:document xmlns:w="w" xmlns:m="m"><w:body>{body}</w:body></w:document>'
    archive(path, **{"_rels/.rels": links("word/document.xml"), "word/document.xml": document})


def run(text, shift=""):
    style = f'<w:rPr><w:vertAlign w:val="{shift}"/></w:rPr>' * bool(shift)
    return f"<w:r>{style}<w:t>{text}</w:t></w:r>"


async def read(engine, path):
    return (await engine.results(call("read_file", path=path)))[0]


async def test_word_keeps_powers_and_equations_and_names_what_it_cannot_read(engine, project):
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    power = f"<m:sSup><m:e><m:r><m:t>v</m:t></m:r></m:e><m:sup>{half}</m:sup></m:sSup>"
    cells = "".join(f"<w:tc><w:p>{run(text)}</w:p></w:tc>" for text in ("温度", "a|b"))
    docx(
        project / "a.docx",
        f"<w:p>{run('10')}{run('-', 'superscript')}{run('3', 'superscript')}<m:oMath>{power}</m:oMath></w:p>"
        f'<w:p><w:r><w:object><w:OLEObject ProgID="Equation.DSMT4"/></w:object></w:r></w:p>'
        f"<w:tbl><w:tr>{cells}</w:tr></w:tbl>",
    )
    text = await read(engine, "a.docx")
    assert (
        "1\t10^{-3}$v^{\\frac{1}{2}}$\n2\t[equation object, not read]" in text and "| 温度 | a\\|b |" in text
    )


async def test_slides_come_in_their_order_with_notes(engine, project):
    def slide(runs):
        return f'<p:sld xmlns:p="p" xmlns:a="a"><p:sp><a:p>{runs}</a:p></p:sp></p:sld>'

    order = '<p xmlns:r="r"><sldId id="256" r:id="rId2"/><sldId id="257" r:id="rId1"/></p>'
    parts = {"_rels/.rels": links("ppt/presentation.xml"), "ppt/presentation.xml": order}
    parts["ppt/_rels/presentation.xml.rels"] = links("slides/1.xml", "/ppt/slides/2.xml")
    parts["ppt/slides/1.xml"] = slide(
        '<a:r><a:t>m</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>2</a:t></a:r>'
    )
    parts["ppt/slides/2.xml"] = slide("<a:r><a:t>Opening</a:t></a:r>")
    parts["ppt/slides/_rels/2.xml.rels"] = links("../notesSlides/1.xml")
    parts["ppt/notesSlides/1.xml"] = slide("<a:r><a:t>Smile</a:t></a:r>")
    archive(project / "a.pptx", **parts)
    lines = [line.partition("\t")[2] for line in (await read(engine, "a.pptx")).splitlines()]
    assert lines == ["## Slide 1", "Opening", "Notes: Smile", "", "## Slide 2", "m^{2}"]


async def test_a_sheet_keeps_its_places_and_powers(engine, project):
    cubed = '<is><r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>3</t></r></is>'
    cells = f'<c r="B3" t="inlineStr">{cubed}</c><c r="C3"><v>103</v></c><c r="D3"><f>C3*2</f><v/></c>'
    book = '<workbook xmlns:r="r"><sheets><sheet name="数据" sheetId="1" r:id="rId1"/></sheets></workbook>'
    parts = {"xl/workbook.xml": book, "xl/_rels/workbook.xml.rels": links("worksheets/sheet1.xml")}
    parts["_rels/.rels"] = links("xl/workbook.xml").replace("t/worksheet", "t/relationships/officeDocument")
    parts["xl/worksheets/sheet1.xml"] = (
        f'<worksheet><sheetData><row r="3">{cells}</row></sheetData></worksheet>'
    )
    archive(project / "a.xlsx", **parts)
    text = await read(engine, "a.xlsx")
    assert "## Sheet 数据" in text and "|  | B | C |" in text and "| 3 | 10^{3} | 103 |" in text
    assert "no stored result" in text


async def test_what_cannot_be_read_says_why_or_how_to_look(engine, project):
    with zipfile.ZipFile(project / "bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("word/document.xml", bytes(201 << 20))
    (project / "old.docx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(100))
    (project / "a.h5").write_bytes(b"\x89HDF" + bytes(100))
    assert "limit of 200 MB" in await read(engine, "bomb.docx")
    assert "password" in await read(engine, "old.docx") and "h5py" in await read(engine, "a.h5")


async def test_arrays_are_described_and_never_unpickled(engine, project):
    class Trap:
        def __reduce__(self):
            return open, (str(project / "ran"), "w")

    np.save(project / "a.npy", np.zeros((3, 4), np.float32))
    np.savez_compressed(project / "b.npz", 标签=np.arange(5), trap=np.array([Trap()]))
    (project / "c.npy").write_bytes(b"\x93NUMPY\x01\x00\x05\x00{{{{{")
    assert "shape (3, 4), float32" in await read(engine, "a.npy") and "damaged" in await read(engine, "c.npy")
    assert "标签: shape (5,), int64\ntrap: shape (1,), object" in await read(engine, "b.npz")
    assert not (project / "ran").exists()


async def test_a_library_is_ranked_and_follows_its_files(engine, project, monkeypatch):
    async def search(query):
        return (await engine.results(call("search_library", query=query, path="文献"), mode="research"))[0]

    (folder := project / "文献").mkdir()
    (project / ".gitignore").write_text("*.pdf\n")
    (folder / "a.pdf").write_bytes(
        pdf(put(72, 100, "Rain falls."), put(72, 100, "Planted forests reduce flows."))
    )
    (folder / "b.pdf").write_bytes(pdf(put(72, 100, "造林减少了流域的径流") + put(72, 200, "A forest.")))
    (folder / "login.pdf").write_text("<html>")
    (folder / "old.caj").write_text("x")
    (folder / "n.md").write_text("# One\n流程与路径\n# Two\n钛合金 TC4\n")
    docx(folder / "c.docx", f"<w:p>{run('Sigmoid curves')}</w:p>")
    found = await search('forest flow" OR (')
    assert found.startswith("[文献/a.pdf, p. 2]") and "[文献/b.pdf, p. 1]" in found
    assert "login.pdf: it is a web page" in found and "old.caj" in found
    assert (found := await search("径流")).startswith("[文献/b.pdf") and "n.md" not in found
    assert (await search("钛合金的牌号")).startswith("[文献/n.md, line 3]")
    assert (await search("sigmoid")).startswith("[文献/c.docx, line 1]")

    converted, convert = [], cache.convert
    monkeypatch.setattr(
        cache, "convert", lambda *given, **more: converted.append(given[1]) or convert(*given, **more)
    )
    (folder / "new.pdf").write_bytes(pdf(put(72, 100, "Snow melts.")))
    await engine.results(
        call("write_file", path="文献/n.md", content="snow\n"), call("delete_file", path="文献/b.pdf")
    )
    found = await search("snow 径流 钛合金")
    assert converted == ["new.pdf"] and "new.pdf, p. 1" in found and "n.md, line 1" in found
    assert "径流" not in found and "钛合金" not in found
    [result] = await engine.results(call("convert_pdf", path="文献"), mode="research")
    assert "Converted 2 of 3" in result and "login.pdf" in result
