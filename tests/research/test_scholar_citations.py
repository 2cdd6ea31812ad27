import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support.model import call
from zhiling_tui.base.language import choose_language
from zhiling_tui.research.citations.entries import in_bibtex
from zhiling_tui.research.citations.latex import in_latex
from zhiling_tui.research.citations.markdown import in_markdown
from zhiling_tui.research.citations.passages import Source
from zhiling_tui.research.citations.verdicts import Verdict, table
from zhiling_tui.research.scholar import bibtex, requests, services
from zhiling_tui.research.scholar.latex import from_latex, with_latex_accents
from zhiling_tui.research.scholar.work import Work, ids_in, letters
from zhiling_tui.sessions import events as ev
from zhiling_tui.ui.text.markdown import render_markdown

FEED = '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom">{}</feed>'
ENTRY = """<entry><id>http://arxiv.org/abs/1706.03762v7</id><title>Attention Is
  All You Need</title><summary>Transformers.</summary><published>2017-06-12T17:57:34Z</published>
  <author><name>Ashish Vaswani</name></author><link title="pdf" href="{}/files/paper.pdf"/></entry>"""
CROSSREF = {
    "10.1000/cats(1)": {
        "DOI": "10.1000/CATS(1)",
        "type": "journal-article",
        "title": ["Cats &amp; <i>DNA</i>"],
        "container-title": ["Felis"],
        "author": [{"given": "Łucja", "family": "Müller"}, {"name": "Cat Lab"}],
        "issued": {"date-parts": [[2020, 1]]},
        "page": "1-9",
    },
    "10.1000/bad": {
        "DOI": "10.1000/bad",
        "title": ["Cold fusion"],
        "issued": {"date-parts": [[None]]},
        "container-title": [],
        "updated-by": [{"type": "correction"}, {"type": "retraction"}],
    },
}


def pdf_of(*pages):
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for page in pages:
        stream = "BT /F1 11 Tf 14 TL 72 700 Td " + " ".join(f"({row}) '" for row in page.split("\n")) + " ET"
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
        links = f"/Parent 2 0 R/Resources<</Font<</F1 3 0 R>>>>/Contents {len(objects)} 0 R"
        objects.append(f"<</Type/Page/MediaBox[0 0 612 792]{links}>>")
    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    return (
        f"{body}{index}trailer<</Root 1 0 R/Size {len(objects) + 1}>>\nstartxref\n{len(body)}\n%%EOF".encode()
    )


PAPER = pdf_of("An introduction to the matter.", "The treat-\nment lowered mortality by 12.5% in adults.")


class Indexes(BaseHTTPRequestHandler):
    """All the services, each under its own name."""

    def do_GET(self):
        url = urlsplit(self.path)
        _, service, path = unquote(url.path).split("/", 2)
        self.server.asked.append((service, path, query := dict(parse_qsl(url.query))))
        status, body = self.server.broken.get(service) or self.answer(service, path, query)
        body = json.dumps(body) if isinstance(body, dict) else body
        self.send_response(status)
        if status in (301, 302):
            self.send_header("Location", body)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else body.encode())

    def answer(self, service, path, query):
        base = self.server.url
        cats = {
            "doi": "https://doi.org/10.1000/cats(1)",
            "title": "Cats & DNA",
            "primary_location": None,
            "abstract_inverted_index": {"purr": [1], "Cats": [0]},
            "best_oa_location": {"pdf_url": f"{base}/files/login"},
        }
        attention = {"doi": "https://doi.org/10.48550/arxiv.1706.03762", "title": "Attention is all you need"}
        match service, path:
            case "arxiv", "query":
                return 200, FEED.format(
                    ENTRY.format(base) * ("1706.03762" in query.get("id_list", "1706.03762"))
                )
            case "crossref", "works":
                return 200, {"status": "ok", "message": {"items": list(CROSSREF.values())}}
            case "crossref", _ if path[6:] in CROSSREF:
                return 200, {"status": "ok", "message": CROSSREF[path[6:]]}
            case "openalex", "works":
                return 200, {"results": [attention, cats]}
            case "openalex", "works/doi:10.1000/cats(1)":
                return 301, f"{base}/openalex/works/W1"
            case "openalex", "works/W1":
                return 200, cats
            case "openalex", "works/doi:10.48550/arxiv.1706.03762":
                return 200, attention
            case "europepmc", "search":
                mice = {"title": "Mice.", "pubTypeList": {"pubType": ["Retracted Publication"]}}
                return 200, {"hitCount": 1, "resultList": {"result": [mice]}}
            case "doi", "10.1000/elsewhere":
                return 302, f"{base}/files/login"
            case "files", _:
                return 200, PAPER if path == "paper.pdf" else "<html>Sign in</html>"
        return 404, "Resource not found."

    def log_message(self, *_):
        pass


@pytest.fixture
def indexes(settings, monkeypatch):
    for pause in ("ARXIV_PAUSE_S", "SEARCH_PAUSE_S", "RECORD_PAUSE_S"):
        monkeypatch.setattr(services, pause, 0)
    monkeypatch.setattr(requests, "_lines", {})
    server = ThreadingHTTPServer(("127.0.0.1", 0), Indexes)
    server.url, server.asked, server.broken = f"http://127.0.0.1:{server.server_port}", [], {}
    urls = {name: f"{server.url}/{name}" for name in ("arxiv", "crossref", "openalex", "europepmc", "doi")}
    server.settings = {
        "agentAllowWebAccess": True,
        "allowedHosts": ["127.0.0.1"],
        "scholar": {"baseUrls": urls},
    }
    settings(json.dumps(server.settings))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def run(indexes, engine):
    async def run(tool, **arguments):
        return (await engine.results(call(tool, **arguments), mode="research"))[0]

    return run


def verdicts(output):
    rows = [row.split(", ", 1) for row in output.splitlines() if row.startswith("line ")]
    return {int(line[5:]): rest for line, rest in rows}


async def test_search_merges_duplicates_flags_retractions_and_asks_once(run, indexes):
    found = await run("scholar_search", query="the attention of cats?", from_year=2017)
    assert found.lower().count("attention is all you need") == found.count("Cats & DNA") == 1
    assert "Müller, Łucja; Cat Lab | 2020 | Felis\ndoi:10.1000/cats(1) | open PDF" in found
    assert "Cats purr" in found and "WITHDRAWN: Cold fusion" in found and "WITHDRAWN: Mice" in found
    asked = {service: query for service, _, query in indexes.asked}
    assert asked["arxiv"]["search_query"].startswith("all:attention AND all:cats AND submittedDate:[2017")
    assert asked["openalex"]["search"] == "attention cats" and "mailto" not in asked["crossref"]
    await run("scholar_search", query="the attention of cats?", from_year=2017)
    assert len(indexes.asked) == 4


async def test_a_failing_service_is_never_taken_for_nothing_found(run, indexes):
    indexes.broken = {
        "arxiv": (429, "Rate exceeded."),
        "europepmc": (200, {"errCode": 500, "errMsg": "down"}),
    }
    found = await run("scholar_search", query="cats")
    assert "arXiv failed (HTTP 429 Rate" in found and "Europe PMC failed" in found and "Cats & DNA" in found
    indexes.broken |= {"crossref": (200, "<html>Proxy</html>"), "openalex": (404, "")}
    found = await run("scholar_search", query="dogs")
    assert found.count(" failed (") == 4 and "found nothing" not in found
    assert [service for service, *_ in indexes.asked].count("arxiv") == 1
    failure = await run("save_source", id="1706.03762", bib="refs.bib")
    assert re.match(r"<(web-data-\w+)>.*Rate exceeded.*</\1>", failure)


async def test_saving_is_pending_and_keeps_the_bibliography_as_it_was(run, engine, project):
    before = "% 我的参考文献\r\n@book{Muller2020cats, title={另一本书}}".encode("gbk")
    (project / "refs.bib").write_bytes(before)
    assert "login page" in await run("save_source", id="10.1000/CATS(1)", bib="refs.bib", pdf="cats.pdf")
    after = engine.pending["refs.bib"]
    assert after.startswith(before + b"\r\n\r\n@article{muller2020cats-2,\r\n") and rb"{\L}ucja" in after
    assert "Already in" in await run("save_source", id="https://doi.org/10.1000/cats(1)", bib="refs.bib")
    await run("save_source", id="1706.03762v2", pdf="papers/a.pdf")
    assert engine.pending == {"refs.bib": after, "papers/a.pdf": PAPER}
    assert "already exists" in await run("save_source", id="1706.03762", pdf="papers/a.pdf")
    assert (project / "refs.bib").read_bytes() == before and not (project / "papers").exists()
    assert "1 verified, 0 wrong, 1 unchecked" in await run("check_citations", path="refs.bib")


async def test_a_pdf_link_to_an_unlisted_private_host_is_not_followed(run, engine, indexes, settings):
    settings(json.dumps(indexes.settings | {"allowedHosts": []}))
    assert "not saved" in await run("save_source", id="1706.03762", pdf="a.pdf")
    assert engine.pending == {} and "files" not in [service for service, *_ in indexes.asked]


async def test_files_pages_and_quotations(run, engine, project):
    (project / "a b.pdf").write_bytes(PAPER)
    (project / "笔记.txt").write_bytes("标题\r\n温度升高了 3.5 度，\r\n随后下降。\r\n".encode("gbk"))
    (project.parent / "private.txt").write_text("a secret\n")
    cases = {
        '"The treatment lowered mortality by 12.5%" [a b.pdf, p. 2]': "verified. The quotation",
        '"The treatment lowered mortality by 125%" [a b.pdf, p. 2]': "mortality by 12.5%",
        '"lowered mortality" ([the paper](a%20b.pdf#page=1))': "wrong. “lowered mortality” stands at p. 2",
        'See [a b.pdf, p. 1]: "the moon is cheese".': "wrong. “the moon is cheese” is not in",
        'It is "odd". Still it holds (a b.pdf, pp. 1-2).': "exists. The place exists",
        "> lowered mortality in children [a b.pdf, p. 2]": "wrong",
        "A claim [a b.pdf, p. 3]": "wrong. No such place",
        "A claim, see gone.pdf, p. 3.": "wrong. There is no such file",
        "文中说“温度升高了3.5度，随后下降”（笔记.txt，第 2 行）。": "verified. The quotation",
        "文中说“温度升高了35度”[笔记.txt:2]": "wrong",
        "据 [a b.pdf，第 2 页]，“an invented sentence”": "wrong",
        '[a b.pdf, p. 2] reports that it "lowered mortality".': "verified",
        "As [a b.pdf, p. 1] puts it:\n> the moon is cheese": "wrong",
        "See [the notes](nope.md).": "wrong. There is no such file",
        "See [the notes](笔记.txt#标题).": "exists",
        '"cats purr" (Smith et al., 2020)': "unchecked",
        '"a secret" [../private.txt, line 1]': "unchecked. The file is outside",
    }
    await run("write_file", path="r.md", content="\n\n".join([*cases, "```\n[code.pdf, p. 1]\n```"]))
    found = verdicts(await run("check_citations", path="r.md"))
    assert len(found) == len(cases)
    for (_, row), expected in zip(sorted(found.items()), cases.values(), strict=True):
        assert expected in row
    assert engine.events(ev.ToolFinished)[-1].markdown.count("✗ wrong") == 10


REFERENCES = """As shown (arXiv:1706.03762), "cats purr" (doi:10.1000/cats(1)).
## References
- Vaswani 2017 Attention is all you need arXiv:1706.03762v5
- Müller. [Cats and *DNA*](https://doi.org/10.1000/cats(1)).
- Müller. Cats & DNA in space. doi:10.1000/cats(1).
- Cold fusion. doi:10.1000/bad
- Made up. doi:10.1000/none
- Made up. arXiv:2401.99999
- 中文论文. doi:10.1000/elsewhere。
- A book without any id.
"""


def outcomes(output):
    return [row.split(": ")[1].split(".")[0] for _, row in sorted(verdicts(output).items())]


async def test_ids_titles_and_retractions(run, project):
    (project / "r.md").write_text(REFERENCES)
    output = await run("check_citations", path="r.md")
    assert outcomes(output) == ["unchecked"] + ["verified"] * 2 + ["wrong"] * 4 + ["unchecked"] * 2
    assert "belongs to “Cats & DNA” (Müller, 2020)" in output and "Retracted" in verdicts(output)[6]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("据 [a.pdf]，“甲”，而 [b.pdf] 指出“乙”。", [["甲"], ["乙"]]),
        ('[a.pdf] says "x", [b.pdf] says "y".', [["x"], ["y"]]),
        ('"x" [a.pdf] and "y" as in [b.pdf].', [["x"], ["y"]]),
        ('"x", "y" [a.pdf; b.pdf]', [["x", "y"], ["x", "y"]]),
        ('It holds [a.pdf]. "x" is another matter. So [b.pdf]', [[], []]),
        ("“甲。”据 [a.pdf]，此说有误。", [[]]),
        ('Li et al. [a.pdf], e.g. "x"', [["x"]]),
    ],
)
def test_a_quotation_goes_with_its_own_citation(text, expected):
    assert [citation.quotes for citation in in_markdown(text)] == expected


NUMBERED = """已有研究指出“lowered mortality by 12.5%”[1]2。

文献[1]称“the moon is cheese”。

“Cats purr”[2]

另见[1-2]和[9]，而 x[7] 不是引用。

参考文献
[1] 王某. 某研究[J]. 某学报, 2019, 1(2): 3-4. papers/a.pdf
[2] MUELLER L, CAT L. Cats & DNA[J]. Felis, 2020: 1-9. DOI:10.1000/cats(1).
[3] SMITH J, MÜLLER L. Cats & DNA[J]. Felis, 2020. DOI:10.1000/cats(1).
[4] Łucja Müller (2012). Cats & DNA. doi:10.1000/cats(1)
[5] Müller, Ł. (2021). Cats & DNA. doi:10.1000/cats(1)
"""


async def test_numbered_references_with_their_authors_and_years(run, project):
    (project / "papers").mkdir()
    (project / "papers/a.pdf").write_bytes(PAPER)
    (project / "r.md").write_text(NUMBERED)
    found = verdicts(await run("check_citations", path="r.md"))
    expected = {
        1: "verified",
        3: "wrong",
        5: "unchecked. Its entry names no PDF",
        7: "[9]: wrong",
        11: "verified",
    }
    expected |= {
        10: "",
        12: "wrong. The first author is not SMITH",
        13: "wrong. The year",
        14: "unchecked. The year",
    }
    assert found.keys() == expected.keys() and all(words in found[line] for line, words in expected.items())


async def test_latex_across_its_files(run, project):
    (project / "paper/parts").mkdir(parents=True)
    (project / "paper/a_1.pdf").write_bytes(PAPER)
    (project / "paper/main.tex").write_text(
        "\\input{parts/one}\n% \\cite{commented}\n5\\% \\citep[see][]{cats, nosuchkey}\n"
        "\\input{main}\\include{gone}\n\\bibliography{refs}\n"
    )
    (project / "paper/parts/one.tex").write_text(
        "It ``lowered mortality by\n% a remark\n12.5\\%''~\\cite[p.~2]{a}.\n\n"
        "\\textcite{a} write:\n\\begin{quote}\nthe moon is cheese\n\\end{quote}\n"
    )
    (project / "paper/refs.bib").write_text(
        "@misc{a, file={:a\\_1.pdf:PDF}}\n"
        '@article{cats, title={Cats \\& DNA}, author={M{\\"u}ller, L. and Lab, Cat},'
        " year=2020, doi={10.1000/cats(1)}}\n"
        "@misc{a, title={Again}}\n"
    )
    rows = (await run("check_citations", path="paper/main.tex")).splitlines()
    for words in (
        "line 3, nosuchkey: wrong",
        "line 3, paper/refs.bib: a: wrong. The key is repeated",
        "line 5, paper/parts/one.tex: a: wrong. “the moon is cheese”",
        "line 3, paper/parts/one.tex: a: verified",
        "line 2, paper/refs.bib: cats: 10.1000/cats(1): verified",
        "line 4, gone: unchecked",
    ):
        assert any(row.startswith(words) for row in rows), rows
    assert "commented" not in str(rows) and "2 verified, 3 wrong" in rows[0]
    assert "0 wrong" in await run("check_citations", path="paper/parts/one.tex")
    assert "repeated" in await run("check_citations", path="paper/refs.bib")


def test_a_sentence_may_run_on_past_a_table_and_a_page():
    first = "The first sentence is whole.\n\nThe fit of the model was good, and it gives\n\n| a | 1 |\n\n7"
    source = Source([first, "Journal of Tests\n\nFig. 2. A figure.\n\nthe best results."], is_paged=True)
    assert source.find("it gives the best results", 1, 1) == 1
    assert not source.find("sentence is whole the best results", 1, 1)
    assert not source.find("it gives best results", 1, 1)


async def test_an_outage_makes_no_citation_wrong(run, project, indexes):
    (project / "r.md").write_text(REFERENCES)
    indexes.broken = dict.fromkeys(("arxiv", "crossref", "doi"), (503, ""))
    output = await run("check_citations", path="r.md")
    assert outcomes(output) == ["unchecked", "verified", "verified", "wrong"] + ["unchecked"] * 5


async def test_without_web_access_nothing_is_asked(run, project, indexes, settings):
    settings(json.dumps(indexes.settings | {"agentAllowWebAccess": False}))
    (project / "r.md").write_text(REFERENCES)
    output = await run("check_citations", path="r.md")
    assert set(outcomes(output)) == {"unchecked"} and "on in /settings" in output and not indexes.asked


@pytest.mark.parametrize(
    ("source", "quote", "found"),
    [
        ("an efﬁ-\ncient **method**, really", "An efficient method", True),
        ("深 度 学 习\n很有效", "深度学习很有效。", True),
        ("rose by 10–20 % in all, then fell", "rose by 10-20% […] fell", True),
        ("it was −5 K", "it was 5 K", False),
        ("温度为-5度", "温度为5度", False),
        ("about 15 mice", "5 mice", False),
        ("n = 100", "n = 10", False),
        ("p < .05", "p > .05", False),
        ("10² cells", "102 cells", False),
        ("held 10^{3} cells", "held 10", False),
        ("held 10^{-3} g", "held 10³ g", False),
        ("held 10^{−3} g of CO_{2}", "held 10⁻³ g of CO₂", True),
        ("held 10<sup>3</sup> cells", "held $10^3$ cells", True),
        ("as shown^{12,13} in mice.^{4} Rats", "as shown in mice. Rats", True),
        ("as shown^{12} in mice", "as shown¹² in mice", True),
        ("已有研究^{[3]}表明", "已有研究表明", True),
        ("5 cm^{2} of skin", "5 cm of skin", False),
        ("it is impossible to say", "possible to say", False),
        ("first this, then that", "that … this", False),
        ("anything", "…", False),
    ],
)
def test_layout_may_differ_but_words_and_numbers_may_not(source, quote, found):
    assert bool(Source([source]).find(quote, 1, 1)) is found


def test_ids_end_where_they_should():
    text = "(doi:10.1016/S0140-6736(97)11096-0), <https://arxiv.org/pdf/astro-ph/0601001v2> 10.1000/a\\_b。"
    assert [id for _, id in ids_in(text)] == [
        "10.1016/s0140-6736(97)11096-0",
        "arXiv:astro-ph/0601001",
        "10.1000/a_b",
    ]


def test_a_broken_entry_does_not_hide_the_next():
    text = '@string{n = "Na"}\n% @a{x,}\n@article{a, title={Open {brace}\n'
    text += '@Misc(b, TITLE = n # "t{"}ure", year=1,)'
    first, second = bibtex.parse(text)
    assert (first.complete, second.complete, second.line, second.fields["title"]) == (
        False,
        True,
        4,
        'Nat{"}ure',
    )


def test_any_text_parses_and_any_title_makes_a_whole_entry():
    choose = random.Random(7)
    pieces = [
        *'{}()[]"“”\\$%#@,=|>\n ',
        "@a{",
        "@comment{",
        "t=",
        "a.pdf",
        ", p. 1",
        "\\cite{",
        "[1]",
        "10.1000/x",
        "中",
    ]
    for _ in range(300):
        text = "".join(choose.choices(pieces, k=choose.randrange(25)))
        in_markdown(text), in_bibtex(text), in_latex("a.tex", {"a.tex": text}.get)
        [entry] = bibtex.parse(bibtex.entry_for(Work(" ".join(text.split()), [], "2020"), "key"))
        assert entry.complete and entry.fields["year"] == "2020", text


def test_the_table_is_localised_and_its_cells_stay_text(monkeypatch):
    monkeypatch.setenv("ZHILING_LANG", "zh")
    choose_language()
    text = table([Verdict(1, "a|b\n[c](d)", "wrong", "<b>*x*\x1b")])
    html = MarkdownIt().enable("table").render(text)
    assert "<td>a|b [c](d)</td>" in html and "&lt;b&gt;*x*␛" in html and "有误" in html


def test_a_cell_shows_any_text_as_written_and_prints_plainly():
    assert "| my_notes.md [1] R&D p < 2 |" in table([Verdict(1, "my_notes.md [1] R&D p < 2", "wrong", "")])
    pieces = [*"\\`*_[]()<>|&~$!a中", "&lt;", "<a@b.cn>", "[a](b)", "~~", "x^2", "a b"]
    chance = random.Random(1)
    for _ in range(500):
        text = "".join(chance.choices(pieces, k=8))
        row = render_markdown(table([Verdict(1, "c", "wrong", text)]), 200)[-1]
        assert "".join(segment.text for segment in row).rstrip().endswith(f"  {text}")


def test_latex_in_a_title_compares_like_its_letters():
    title = r"{Schr\"{o}dinger}'s \emph{$\Lambda$CDM} in Bia\l ystok, \v{C}ech \& CO$_2$"
    assert letters(from_latex(title)) == letters("Schrödinger’s ΛCDM in Białystok, Čech & CO₂")
    assert with_latex_accents("Čech–Müller 王") == r"{\v{C}}ech--M{\"{u}}ller 王"


@pytest.mark.parametrize(
    ("title", "text"),
    [
        (r"95% of \emph{cats} & dogs", "95% of cats & dogs"),
        (r"\LaTeX{} in \texttt{vim}, \mbox{at} \textsf{home}", "LaTeX in vim, at home"),
        (r"\DJ{}or\dj{}e and $\mathcal{O}(n \log n)$", "Đorđe and O(n log n)"),
        (r"Roots: \sqrt", "Roots: sqrt"),
    ],
)
def test_no_word_of_a_title_is_lost_with_its_latex(title, text):
    assert letters(from_latex(title)) == letters(text)


def test_many_unchecked_for_one_reason_take_one_more_row():
    from zhiling_tui.research.citations.verdicts import Verdict, table

    rows = table([Verdict(line, f"link {line}", "unchecked", "no DOI") for line in range(9)]).split("\n")
    assert len(rows) == 6 and "| 6 more | ? unchecked | no DOI |" in rows[-1]
