"""The model sees a placeholder for each key. Files keep the keys, and the model never gets them."""

import json

import pytest

from tests.support.model import call
from zhiling_tui.base.errors import Refusal
from zhiling_tui.settings.keys import known_keys, refuse_hidden_key
from zhiling_tui.settings.redaction import redact
from zhiling_tui.settings.schema import Settings

A, B, HIDDEN = "sk-first-4f9a1c77e2", "sk-other-b83d05aa19", "[hidden key]"
ENV = f"A={A}\nB={B}\nDEBUG=0\n"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("FIRST_API_KEY", A)
    monkeypatch.setenv("OTHER_API_KEY", B)


@pytest.fixture
def attempt(engine, project):
    """Reads `.env`, then makes one call. Gives its result."""

    async def attempt(original, name, path=".env", codec="utf-8", **arguments):
        (project / ".env").write_bytes(original.encode(codec))
        _, result = await engine.results(call("read_file", path=".env"), call(name, path=path, **arguments))
        await engine.agent.log.flush()
        exposed = json.dumps(engine.model.results()) + engine.agent.log.files.log.read_text()
        assert A not in exposed and B not in exposed
        return result

    return attempt


@pytest.mark.parametrize(("codec", "end"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("gbk", "\r\n")])
async def test_each_key_returns_to_its_own_line(attempt, engine, codec, end):
    content = f"# 配置\nDEBUG=1\nB={HIDDEN}\nA={HIDDEN}\n"
    await attempt(f"# 配置\n{ENV}".replace("\n", end), "write_file", codec=codec, content=content)
    assert engine.pending == {".env": f"# 配置\nDEBUG=1\nB={B}\nA={A}\n".replace("\n", end).encode(codec)}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (f"B={HIDDEN}\nDEBUG=0", f"B={HIDDEN}\nDEBUG=1", f"A={A}\nB={B}\nDEBUG=1\n"),
        (f"A={HIDDEN}\n", "", f"B={B}\nDEBUG=0\n"),
        ("B=", "export B=", f"A={A}\nexport B={B}\nDEBUG=0\n"),
    ],
)
async def test_edits_beside_keys(attempt, engine, old, new, expected):
    await attempt(ENV, "edit_file", old=old, new=new)
    assert engine.pending == {".env": expected.encode()}


@pytest.mark.parametrize(
    ("original", "name", "arguments"),
    [
        (ENV, "write_file", {"path": "copy.env", "content": f"A={HIDDEN}\n"}),
        (ENV, "write_file", {"content": f"C={HIDDEN}\nB={HIDDEN}\n"}),
        (ENV, "write_file", {"content": f"A={HIDDEN}\nA={HIDDEN}\n"}),
        (ENV, "edit_file", {"old": "DEBUG=0", "new": f"C={HIDDEN}"}),
        (ENV, "edit_file", {"old": "first", "new": "1st"}),
        (f"# {HIDDEN}\n{ENV}", "edit_file", {"old": f"A={HIDDEN}", "new": f"A='{HIDDEN}'"}),
        (f"a:\n k: {A}\nb:\n k: {B}\n", "write_file", {"content": f"b:\n k: {HIDDEN}\na:\n k: {HIDDEN}\n"}),
    ],
)
async def test_what_would_lose_or_misplace_a_key_is_refused(attempt, engine, original, name, arguments):
    assert (await attempt(original, name, **arguments)).startswith("Not changed: ")
    assert engine.pending == {}


@pytest.mark.parametrize("rest", ["", ENV])
async def test_a_file_that_really_has_the_text_stays_editable(attempt, engine, rest):
    result = await attempt(f"Shown as {HIDDEN}.\n{rest}", "edit_file", old=f"as {HIDDEN}", new=f"`{HIDDEN}`")
    assert "that very text" in result
    assert engine.pending == {".env": f"Shown `{HIDDEN}`.\n{rest}".encode()}


async def test_a_key_that_is_no_longer_known_is_not_overwritten(attempt, engine, monkeypatch):
    await attempt(ENV, "read_file")
    for name in ("FIRST", "OTHER", "ZHILING"):
        monkeypatch.delenv(f"{name}_API_KEY")
    [result] = await engine.results(call("write_file", path=".env", content=f"A={HIDDEN}\n"))
    assert result.startswith("Not changed: ") and engine.pending == {}


def test_only_well_known_stand_ins_are_not_hidden(monkeypatch):
    harmless = ["lm-studio", "lmstudio", "not-needed", "sk-no-key-required", "YOUR_API_KEY_HERE", "dummy-key"]
    secret = ["correct-horse-battery", "sk-local-8f2a", "lm-studio-2931", "12345678"]
    for number, key in enumerate(harmless + secret):
        monkeypatch.setenv(f"N{number}_API_KEY", key)
    assert known_keys(Settings()) & {*harmless, *secret} == set(secret)


def test_a_key_that_starts_with_another_is_hidden_whole():
    assert redact(f"{A}-more", [A, f"{A}-more"]) == HIDDEN


def test_a_command_with_the_placeholder_is_refused():
    refuse_hidden_key("grep -r 'hidden key' .")
    with pytest.raises(Refusal, match="Not run"):
        refuse_hidden_key(f"echo 'A={HIDDEN}' > .env")
