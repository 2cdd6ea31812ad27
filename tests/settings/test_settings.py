import random
import stat

import pytest
import yaml

from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.settings.keys import keys_file, save_key
from zhiling_tui.settings.load import load_settings
from zhiling_tui.settings.save import save_setting

SAMPLE = "# 我的设置\nmodel: 模型\nproviders:\n  lab:\n    baseUrl: http://localhost:1/v1  # lab\n"


@pytest.mark.parametrize(
    "data",
    [
        SAMPLE.encode(),
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.encode("gbk"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("baseUrl", "base_url").replace("model", "Model").encode(),
        SAMPLE.replace("  ", "\t").replace("\t#", " #").encode(),
    ],
)
def test_files_as_users_save_them_read_alike(settings, project, data):
    settings(data)
    loaded = load_settings(project)
    endpoint = choose_endpoint(loaded.settings)
    assert (endpoint.model, endpoint.base_url, loaded.warnings) == ("模型", "http://localhost:1/v1", [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("theme: dark\nlanguage: fr\n", ":2: language is fr; it must be one of en, zh"),
        ("providers:\n  a:\n    api: chat\n", ":2: providers.a lacks baseUrl"),
        ("providers:\n  a:\n    baseUrl: [1]\n", ":3: providers.a.baseUrl"),
        ("theme: dark\nmodel: 'open\n", ":2: cannot be read"),
        ("model：x", "key: value"),
        ("a: " + "[" * 5000, "nested over"),
    ],
)
def test_a_wrong_value_is_placed(settings, project, text, words):
    settings(text)
    with pytest.raises(UsageError) as error:
        load_settings(project)
    assert words in str(error.value)


def test_an_unknown_key_warns_with_the_nearest(settings, project):
    settings("theme: dark\nlangauge: zh\n")
    [warning] = load_settings(project).warnings
    assert ":2: langauge" in warning and "nearest is language" in warning


def test_json_is_read_where_there_is_no_yaml(settings, project):
    path = settings("theme: light\n")
    path.with_suffix(".json").write_text('{\n\t"theme": "dark",\n\t"contextWindow": true\n}')
    assert load_settings(project).settings.theme == "light"
    path.unlink()
    with pytest.raises(UsageError, match=r"settings\.json:3: contextWindow"):
        load_settings(project)


def test_the_environment_is_over_any_file(settings, project, monkeypatch):
    settings(SAMPLE)
    monkeypatch.setenv("ZHILING_BASE_URL", "http://localhost:2/v1")
    monkeypatch.setenv("ZHILING_MODEL", "qwen3:4b")
    save_key("lab", "the-labs-own-key")
    loaded = load_settings(project).settings
    endpoint = choose_endpoint(loaded)
    assert (endpoint.base_url, endpoint.model, endpoint.key) == ("http://localhost:2/v1", "qwen3:4b", "")
    assert choose_endpoint(loaded, "lab:other").key == "the-labs-own-key"
    assert stat.S_IMODE(keys_file().stat().st_mode) == 0o600


def test_saving_keeps_comments_encoding_and_every_other_value(settings):
    rng = random.Random(2)
    keys = [
        ["model"],
        ["theme"],
        ["providers", "lab", "baseUrl"],
        ["providers", "b", "baseUrl"],
        ["providers", "lab", "api"],
    ]
    for _ in range(40):
        path = settings((SAMPLE + "# last\ntheme:\n").replace("\n", "\r\n").encode("gbk"))
        expected = yaml.safe_load(SAMPLE) | {"theme": None}
        for key in rng.choices(keys, k=4):
            value = rng.choice(["a: b", "no", "中文", "two\nlines", "", True, 3, ["x", "y"]])
            save_setting(key, value)
            place = expected
            for part in key[:-1]:
                place = place.setdefault(part, {})
            place[key[-1]] = value
        text = path.read_bytes().decode("gbk")
        assert yaml.safe_load(text) == expected
        assert text.count("#") == 3 and text.count("\n") == text.count("\r\n")


@pytest.mark.parametrize("text", ["model: &m a\ntheme: *m\n", "  model: a\n", "model: a\n...\n"])
def test_a_file_that_saving_would_spoil_is_left_alone(settings, text):
    path = settings(text)
    with pytest.raises(UserError, match="cannot be saved safely"):
        save_setting(["theme"], "light")
    assert path.read_text() == text


def test_a_block_of_text_is_saved_as_a_block(settings):
    path = settings("a:\n  markdown: | # why\n    Old.\n# after\n")
    save_setting(["a", "markdown"], "New.\n\nMore.\n")
    assert path.read_text() == "a:\n  markdown: | # why\n    New.\n\n    More.\n# after\n"
