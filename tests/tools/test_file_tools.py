import os

from tests.support.model import call
from zhiling_tui.sessions.events import ToolFinished


async def test_changes_are_pending_and_every_reading_tool_sees_them(engine, project):
    for name in ("edit.txt", "gone.txt", "old.txt"):
        (project / name).write_text(f"needle in {name}\n")
    *_, listed, found, read = await engine.results(
        call("write_file", path="src/new.txt", content="needle new\n"),
        call("edit_file", path="edit.txt", old="needle", new="pin"),
        call("delete_file", path="gone.txt"),
        call("move_file", path="old.txt", to="moved.txt"),
        call("list_files"),
        call("search", pattern="needle"),
        call("read_file", path="edit.txt"),
    )
    assert listed.split() == ["edit.txt", "moved.txt", "src/new.txt"]
    assert [line.split(":")[0] for line in found.splitlines()] == ["moved.txt", "src/new.txt"]
    assert "pin in" in read
    assert sorted(os.listdir(project)) == ["edit.txt", "gone.txt", "old.txt"]
    assert (project / "edit.txt").read_text() == "needle in edit.txt\n"


async def test_missing_binary_and_huge_files_each_get_a_reason(engine, project):
    (project / "a.bin").write_bytes(bytes(range(256)))
    with (project / "big.log").open("wb") as big:
        big.write(b"line\n" * 100_000)
        big.truncate(2**30)
    missing, binary, paged, edited = await engine.results(
        call("read_file", path="nope.py"),
        call("read_file", path="a.bin"),
        call("read_file", path="big.log", limit=2),
        call("edit_file", path="big.log", old="line", new="x"),
    )
    assert "does not exist" in missing and "binary" in binary and "too large" in edited
    assert paged.count("line\n") == 2 and "offset" in paged


async def test_a_whole_file_write_after_a_partial_read_is_refused(engine, project):
    (project / "long.txt").write_text("x\n" * 3000)
    write = call("write_file", path="long.txt", content="short\n")
    _, refused = await engine.results(call("read_file", path="long.txt"), write)
    assert "not read all" in refused and engine.pending == {}
    await engine.results(call("read_file", path="long.txt", offset=2001), write)
    assert engine.pending == {"long.txt": b"short\n"}


async def test_writing_outside_is_refused_and_reading_there_asks(engine, project):
    (project.parent / "notes").write_text("outside\n")
    (project / "link").symlink_to(project.parent)
    writes = [call("write_file", path=path, content="x") for path in ("../x", "link/x", ".git/config")]
    assert all("outside the project" in r or ".git" in r for r in await engine.results(*writes))
    assert engine.pending == {}
    await engine.turn([call("read_file", path="link/notes"), call("search", pattern="o", path="..")], "ok")
    assert [asked.text for asked in sorted(engine.state.requests.values(), key=lambda asked: asked.text)] == [
        str(project.parent),
        str(project.parent / "notes"),
    ]
    for asked in list(engine.state.requests.values()):
        engine.agent.requests.answer(asked.id, "allow" if asked.text.endswith("notes") else "deny", "")
    await engine.settle()
    read, searched = engine.model.results()[-2:]
    assert "outside" in read and "denied" in searched


async def test_schemas_are_small_and_free_of_what_providers_reject(engine):
    await engine.turn("ok")
    request = engine.model.requests[0]
    text = str(request["tools"])
    assert "$ref" not in text and "anyOf" not in text
    assert len(text) + len(engine.model.system()) < 9000


async def test_a_whole_file_write_never_overwrites_a_hand_edit_made_after_the_read(engine, project):
    (project / "a").write_text("x\n")
    await engine.results(call("read_file", path="a"))
    (project / "a").write_text("x\nmine\n")
    [refused] = await engine.results(call("write_file", path="a", content="y\n"))
    assert "changed since you read it" in refused and engine.pending == {}
    edit, write = call("edit_file", path="a", old="x", new="y"), call("write_file", path="a", content="z\n")
    await engine.results(call("read_file", path="a"), edit, write)
    assert engine.pending == {"a": b"z\n"}


async def test_slips_are_answered_in_english_with_a_way_on(engine, project, monkeypatch):
    monkeypatch.setenv("ZHILING_LANG", "zh")
    (project / "a.pdf").write_text("no PDF")
    (project / "note.md").write_text("Never read.\n")
    searched, read, offline, replaced, checked = await engine.results(
        call("search", pattern="x", path="a.pdf"),
        call("read_file", path="a.pdf"),
        call("scholar_search", query="x"),
        call("write_file", path="note.md", content="So [b.pdf, p. 1].\n"),
        call("check_citations", path="note.md"),
        mode="research",
    )
    assert "search_library" in searched and "enable_web_access" in offline
    assert read.startswith("a.pdf could not be read as text.")
    assert any(done.summary.startswith("无法读取") for done in engine.events(ToolFinished))
    assert replaced.startswith("Replaced all of the existing note.md")
    assert checked.startswith("0 verified, 1 wrong, 0 unchecked.") and "web" not in checked
