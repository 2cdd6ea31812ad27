import asyncio
import os

import pytest

from tests.support.model import call
from tests.support.pdfs import pdf, put
from zhiling_tui.base.errors import UserError
from zhiling_tui.research.pdf import convert
from zhiling_tui.research.pdf.cache import pages

LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"


@pytest.fixture
def paper(project):
    (project / "a.pdf").write_bytes(pdf(put(72, 72, "first"), put(72, 72, "<!-- page 9 -->")))
    return project / "a.pdf"


async def test_our_file_is_used_until_the_pdf_changes(paper, project):
    made = await pages(paper, paper, high=True)
    assert len(made) == 2 and await pages(paper, paper, high=True) == made
    file = project / ".md-cache/a.pdf.high.md"
    file.write_text(file.read_text().replace("first", "cached"))
    assert (await pages(paper, paper, high=False))[0] == "cached"
    paper.write_bytes(pdf(put(72, 72, "new")))
    assert await pages(paper, paper, high=False) == ["new"]
    assert "new" in file.read_text()


async def test_the_standard_file_never_stands_for_the_high_one(paper, project):
    await pages(paper, paper, high=False)
    standard = project / ".md-cache/a.pdf.std.md"
    standard.write_text(standard.read_text().replace("first", "standard"))
    (project / ".a.pdf.md").write_text("old")
    assert (await pages(paper, paper, high=True))[0] == "first"


async def test_another_programs_file_is_used_and_kept(paper, project, engine):
    file = project / ".md-cache/a.pdf.high.md"
    file.parent.mkdir()
    file.write_bytes(data := "别的程序生成的文字\r\n".encode("gbk") * 5000)
    [page] = await pages(paper, paper, high=True)
    assert page.startswith("别的程序生成的文字\n") and file.read_bytes() == data
    [read] = await engine.results(call("read_file", path="a.pdf"))
    assert len(read.encode()) < 50_000 and "no page markers" in read and "offset=" in read


async def test_nothing_is_written_outside_or_through_a_link(paper, project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    await pages(paper, paper, high=True, project=elsewhere)
    (project / ".md-cache").symlink_to(elsewhere)
    assert (await pages(paper, paper, high=True))[0] == "first"
    assert os.listdir(elsewhere) == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf("0 0 99 99 re f"), "scanned"),
        (pdf(put(72, 72, "secret"), trailer=LOCK), "encrypted"),
        (pdf(put(72, 72, "cut"))[:200], "damaged"),
        (b"<!DOCTYPE html><title>Sign in</title>", "login page"),
    ],
    ids=range(4),
)
async def test_a_file_without_text_says_why_and_leaves_nothing(paper, project, data, cause):
    paper.write_bytes(data)
    with pytest.raises(UserError, match=cause):
        await pages(paper, paper, high=True)
    assert os.listdir(project) == ["a.pdf"]


async def test_the_time_limit_and_cancelling_end_the_child(paper, monkeypatch):
    children, start = [], asyncio.create_subprocess_exec

    async def watched(*arguments, **options):
        children.append(await start(*arguments, **options))
        return children[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    task = asyncio.create_task(pages(paper, paper, high=True))
    while not children:
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    monkeypatch.setattr(convert, "TIME_LIMIT", 0)
    with pytest.raises(UserError, match="took over"):
        await pages(paper, paper, high=True)
    assert [child.returncode for child in children] == [-9, -9]


async def test_three_hundred_pages_go_to_disk_and_are_read_by_page(engine, project):
    book = (
        "".join(put(72, 72 + 12 * n, f"Line {n} of sheet {page}.") for n in range(15))
        for page in range(1, 301)
    )
    (project / "book.pdf").write_bytes(pdf(*book))
    start, one, beyond = await engine.results(
        call("read_file", path="book.pdf"),
        call("read_file", path="book.pdf", offset=250, limit=1),
        call("read_file", path="book.pdf", offset=301),
    )
    assert len(start.encode()) <= 50_000 and "of 300. Next: offset=" in start
    assert one.startswith("<!-- page 250 -->") and one.count("sheet") == one.count("sheet 250.") == 15
    assert "ends at page 300" in beyond
    assert "sheet 300." in (project / ".md-cache/book.pdf.std.md").read_text()
    assert engine.pending == {}


def test_the_command_carries_on_after_a_bad_file(zhiling, paper):
    done = zhiling("pdf", "missing.pdf", "a.pdf", "--high", status=1)
    assert done.stdout == ".md-cache/a.pdf.high.md\n" and "missing.pdf: no such file" in done.stderr


async def test_research_mode_reads_and_makes_the_high_file(engine, paper, project):
    [read] = await engine.results(call("read_file", path="a.pdf"), mode="research")
    assert "first" in read and os.listdir(project / ".md-cache") == ["a.pdf.high.md"]
    [converted] = await engine.results(call("convert_pdf", path="a.pdf"), mode="research")
    assert "2 page(s). The Markdown is in .md-cache/a.pdf.high.md." in converted
