"""Files that are not in UTF-8, as the model meets them."""

import pytest

from tests.support.model import call

JAPANESE, TRADITIONAL = "# 設定ファイルを読み込む\r\nx = 1\r\n", "# 讀取資料並計算平均值\n"


@pytest.mark.parametrize("tool", ["edit_file", "write_file"])
async def test_a_japanese_line_joins_a_shift_jis_file(engine, project, tool):
    (project / "a.py").write_bytes(JAPANESE.encode("shift_jis"))
    wanted = JAPANESE + "# 結果を保存する\r\n"
    edit = {"old": "x = 1", "new": "x = 1\n# 結果を保存する"}
    [result] = await engine.results(
        call(tool, path="a.py", **(edit if tool == "edit_file" else {"content": wanted}))
    )
    assert "Encoding: Shift-JIS. It was detected and may be wrong" in result
    assert engine.pending == {"a.py": wanted.encode("shift_jis")}


async def test_big5_is_read_and_searched(engine, project):
    (project / "a.py").write_bytes(TRADITIONAL.encode("big5"))
    (project / "b.py").write_text(TRADITIONAL, encoding="utf-8")
    read, plain, found = await engine.results(
        call("read_file", path="a.py"), call("read_file", path="b.py"), call("search", pattern="資料")
    )
    assert TRADITIONAL in read and "Encoding: Big5. It was detected and may be wrong" in read
    assert "Encoding" not in plain
    assert f"a.py:1:{TRADITIONAL}" in found


async def test_a_mention_names_the_encoding(engine, project):
    (project / "a.py").write_bytes(TRADITIONAL.encode("big5"))
    await engine.turn("ok", text="Explain @a.py")
    assert "Encoding: Big5" in str(engine.model.requests[-1])


async def test_a_commands_output_is_decoded(sandboxed, project):
    (project / "a.py").write_bytes(JAPANESE.encode("shift_jis"))
    assert "設定ファイルを読み込む" in await sandboxed.shell("cat a.py")


async def test_an_edit_that_sways_the_detector_says_so(engine, project):
    (project / "a.txt").write_bytes("café\n".encode("latin-1"))
    [result] = await engine.results(call("edit_file", path="a.txt", old="café", new="5 µm"))
    assert "Encoding: Latin-1" in result and "It now reads as Big5" in result
    assert engine.pending == {"a.txt": "5 µm\n".encode("latin-1")}
