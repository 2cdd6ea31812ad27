import codecs
import os
import random

import pytest

from zhiling_tui.base.encoding import decode, read_text
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.language import choose_language

FEW_HANZI = ["# 测试\nx=1\n", "中", "x的", "A与B", "文件", "測試檔案", "用GPU训练", "温度 25℃"]
FEW_ACCENTS = ["café", "Größe", "ação", "25 °C", "Å", "déjà vu", "años", "«\xa0été\xa0»", "INFORMAÇÃO ÚTIL"]


@pytest.fixture
def speak(monkeypatch):
    def speak(language):
        monkeypatch.setenv("ZHILING_LANG", language)
        choose_language()

    return speak


@pytest.mark.parametrize(
    ("language", "text", "codec", "name"),
    [
        *(("zh", text, "gbk", "GBK") for text in FEW_HANZI),
        ("zh", "好的😀", "gb18030", "GB18030"),
        *(("en", text, "latin-1", "Latin-1") for text in FEW_ACCENTS),
        ("en", "don’t “quote” – 5 €", "cp1252", "Windows-1252"),
        ("en", "# 测试\nx=1\n", "gbk", "GBK"),
        ("en", "# 設定\n", "cp932", "Shift-JIS"),
        ("en", "測試檔案", "big5", "Big5"),
    ],
)
def test_a_few_characters_are_guessed_by_the_users_language(language, text, codec, name, speak):
    speak(language)
    decoded = decode(text.encode(codec))
    assert (decoded.text, decoded.name) == (text, name)


@pytest.mark.parametrize(
    ("text", "codec", "name"),
    [
        ("打印（结果）", "gbk", "GBK"),
        ("① 名前,年齢\r\n山田太郎,30\r\n", "cp932", "Shift-JIS"),
        ("こんにちは\n", "euc_jp", "EUC-JP"),
        ("姓名,年齡\n王小明,30\n", "big5", "Big5"),
        ("안녕하세요 테스트 파일입니다\n", "cp949", "EUC-KR"),
        ("Привет, это тестовый файл\n", "cp1251", "Windows-1251"),
        ("", "utf-8", "UTF-8"),
        ("测试", "utf-8-sig", "UTF-8 with BOM"),
        ("a=1\r\n", "utf-16", "UTF-16LE with BOM"),
        ("a=1 # 一\r\nb=2\r\nc=3\r\n", "utf-16-be", "UTF-16BE"),
        ("a=1\r\n", "utf-32", "UTF-32LE with BOM"),
    ],
)
@pytest.mark.parametrize("language", ["en", "zh"])
def test_files_are_recognised_in_either_language(text, codec, name, language, speak):
    speak(language)
    decoded = decode(text.encode(codec))
    assert (decoded.text, decoded.name) == (text, name)


@pytest.mark.parametrize("data", ["5 µm".encode("latin-1"), "测试文件\n".encode("gbk") + b"\x92\n"])
def test_what_the_detector_gets_wrong_is_marked_as_a_guess_and_loses_no_byte(data):
    decoded = decode(data)
    assert decoded.guessed and decoded.encode(decoded.text) == data


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("读取数据并计算，", "gbk"),
        ("設定ファイルを読み込む", "cp932"),
        ("讀取資料", "big5"),
        ("数据", "utf-8"),
    ],
)
def test_text_that_is_cut_inside_a_character(text, codec):
    for count in (5, 20_000):
        assert decode((text * count).encode(codec)[:-1]).text.startswith(text * (count - 1))


def test_a_character_that_python_would_write_with_other_bytes_does_not_spoil_the_rest():
    data = "設定ファイルを読み込む\n".encode("cp932") * 5 + b"\xfb\xfc\n"
    decoded = decode(data)
    assert decoded.text.startswith("設定ファイルを読み込む") and decoded.encode(decoded.text) == data


@pytest.mark.parametrize("text", ["测试", "café "])
@pytest.mark.parametrize("stray", [b"\xff", b"\xe9", b"\x92"])
def test_one_stray_byte_does_not_spoil_the_rest_of_utf8(text, stray):
    data = text.encode() + stray + b"\n"
    decoded = decode(data)
    assert decoded.text.startswith(text)
    assert decoded.encode(decoded.text) == data


@pytest.mark.parametrize(
    "data",
    [b"\0", b"a\0b", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\1\0\2\0\3\0\4\0", b"\xff\xfea", b"\1\2\3\xf0" * 9],
)
def test_binary(data):
    assert decode(data) is None


def test_a_character_that_does_not_fit_is_refused_by_name():
    with pytest.raises(Refusal, match=r"GBK.*😀.*U\+1F600"):
        decode("测试".encode("gbk")).encode("测试😀")
    with pytest.raises(Refusal, match=r"U\+DC80"):
        decode(b"plain").encode("\udc80")
    assert decode("测试😀".encode("gb18030")).encode("🎉") == "🎉".encode("gb18030")


def test_whatever_decodes_encodes_to_the_same_bytes():
    chance = random.Random(1)
    pieces = [b"a", b"\n", b"\r\n", b"1", b"a\0", "测".encode(), "测".encode("gbk"), "😀".encode("gb18030")]
    starts = [b"", b"", b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE]
    names = set()
    for _ in range(4000):
        parts = (chance.choice([*pieces, chance.randbytes(2)]) for _ in range(chance.randrange(9)))
        data = chance.choice(starts) + b"".join(parts)
        if decoded := decode(data):
            names.add(decoded.name)
            assert decoded.encode(decoded.text) == data
    assert names >= {"UTF-8", "GBK", "GB18030", "Latin-1", "UTF-16BE with BOM"}


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_read_text_gives_clean_text(tmp_path, codec):
    (tmp_path / "f").write_bytes("名称: 测试\r\nb\rc\n".encode(codec))
    assert read_text(tmp_path / "f", 100) == "名称: 测试\nb\nc\n"


def test_read_text_refuses_what_is_not_a_small_text_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "large").write_bytes(b"x" * 101)
    (tmp_path / "binary").write_bytes(b"\0\1\2")
    for name in ("pipe", "large", "binary", "."):
        with pytest.raises(UserError):
            read_text(tmp_path / name, 100)
