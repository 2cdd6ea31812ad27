import difflib
import json
import random

import pytest

from tests.support.model import call
from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.edit import apply_hunks
from zhiling_tui.changes.operations.patch import parse_patch

TWINS = b"class A:\n  def run():\n    pass\nclass B:\n  def run():\n    pass\n"


def patch(body):
    return f"*** Begin Patch\n{body}\n*** End Patch"


def updated(data, hunks):
    return apply_hunks("f", data, parse_patch(patch(f"*** Update File: f\n{hunks}"))[0].hunks)


@pytest.mark.parametrize(
    "before, hunks, after",
    [
        (b"a\r\nb\nc\r\nd", "@@\n a\n b\n-c\n+C\n d\n+e", b"a\r\nb\nC\r\nd\r\ne"),
        (b"\xef\xbb\xbfa\rb\r", "-a\n+A", b"\xef\xbb\xbfA\rb\r"),
        ("# 实验记录的说明\n旧\n".encode("gbk"), "-旧\n+新", "# 实验记录的说明\n新\n".encode("gbk")),
        (b"if a:  \n\tb\n", " if a:\n-    b\n+    c", b"if a:  \n\tc\n"),
        (b"max = 1\nx = 1\n", "-x = 1\n+x = 2", b"max = 1\nx = 2\n"),
        (b"a\n\nb\n", " a\n\n-b", b"a\n\n"),
        (b"a\nb\na\n", "-a\n+c\n*** End of File", b"a\nb\nc\n"),
        (b"a\nb\n", "@@\n-b\n+B\n@@ -1,1 +1,1 @@\n-a\n+A", b"A\nB\n"),
        (b"a\nb\n", "@@\n+c", b"a\nb\nc\n"),
        (b"a\nb\n", "@@ a\n+c", b"a\nc\nb\n"),
        (b"", "+a", b"a\n"),
        (TWINS, "@@ class A\n-    pass\n+    go", TWINS.replace(b"pass", b"go", 1)),
        (TWINS, "@@ class B:\n@@   def run():\n-    pass\n+    go", TWINS[:-5] + b"go\n"),
    ],
)
def test_hunks_change_only_their_lines(before, hunks, after):
    assert updated(before, hunks) == after


@pytest.mark.parametrize(
    "hunks, reason",
    [
        ("-    pass\n+    go", "lines 3, 6"),
        ("@@ def run():\n-    pass\n+    go", "lines 3, 6"),
        ("@@ class C:\n-    pass\n+    go", "no line `class C:`"),
        ("@@ class B:\n-class A:\n+class C:", "must follow"),
        ("@@\n-class A:\n+class C:\n@@\n-class A:\n+class D:", "overlap"),
        ("@@ -2,0 +3 @@\n+x", "line numbers"),
        ("class A:\n+x", "must start with"),
        (" class A:", "no `-` or `\\+`"),
    ],
)
def test_a_doubtful_hunk_is_refused(hunks, reason):
    with pytest.raises(Refusal, match=reason):
        updated(TWINS, hunks)


def test_a_diff_of_any_two_files_gives_the_second():
    for seed in range(200):
        pick = random.Random(seed)
        old = [f"line {number}" for number in range(pick.randint(1, 30))]
        new = [each for line in old for each in pick.choice([[line]] * 6 + [[], [line, ""], ["x", line]])]
        ending = pick.choice(["\n", "\r\n"])
        before, after = ("".join(line + ending for line in lines).encode() for lines in (old, new))
        if hunks := list(difflib.unified_diff(old, new, lineterm=""))[2:]:
            assert updated(before, "\n".join(hunks)) == after, seed


async def test_a_patch_applies_whole_or_not_at_all(engine, project):
    for name in "abc":
        (project / name).write_text(f"{name}\n")
    body = "*** Add File: new/d\n+d\n*** Delete File: a\n*** Update File: b\n*** Move to: e\n@@\n-b\n+B"
    await engine.results(call("read_file", path="b"))
    for text in (
        patch(f"{body}\n*** Update File: c\n-missing\n+C"),
        patch(f"{body}\n*** Update File: e\n*** Move to: c"),
        patch(f"{body}\n*** Add File: ../outside\n+x"),
        patch(body).removesuffix("*** End Patch"),
    ):
        assert (await engine.results(call("apply_patch", patch=text)))[0].startswith("No file was changed.")
        assert not engine.pending and not engine.agent.review.changes.staged
    assert "already has" in (await engine.results(call("write_file", path="b", content="b\n")))[0]
    await engine.results(call("apply_patch", patch=patch(body)))
    assert (project / "a").exists()
    await engine.apply()
    files = {
        name: (project / name).read_text()
        for name in ("a", "b", "c", "e", "new/d")
        if (project / name).exists()
    }
    assert files == {"c": "c\n", "e": "B\n", "new/d": "d\n"}


async def test_a_patch_obeys_what_holds_for_the_other_file_tools(project, settings, engine):
    (project / "sub").mkdir()
    (project / "sub/AGENTS.md").write_text("Use tabs.")
    (project / "sub/env").write_text("KEY=sk-secret-for-tests\nA=1\n")
    change = call("apply_patch", patch=patch("*** Update File: sub/env\n KEY=[hidden key]\n-A=1\n+A=2"))
    assert "read-only" in (await engine.results(change, mode="ask"))[0]
    assert "Use tabs." in (await engine.results(change))[0]
    assert engine.pending == {"sub/env": b"KEY=sk-secret-for-tests\nA=2\n"}
    settings(json.dumps({"tools": {"delete_file": {"for_modes": ["debug"]}}}))
    await engine.agent.runtime.reload()
    assert "keep delete_file" in (await engine.results(change))[0]


@pytest.mark.parametrize("name, listed", [("openai/gpt-5.2-codex", True), ("Qwen3-GPTQ-Int4", False)])
async def test_only_gpt_models_are_shown_it_and_the_prompt_stays_small(
    engine, model, monkeypatch, name, listed
):
    monkeypatch.setenv("ZHILING_MODEL", name)
    await engine.agent.runtime.reload()
    await engine.turn("ok")
    assert ("apply_patch" in model.tools()) == listed
    assert len(model.system()) + len(json.dumps(model.requests[-1]["tools"])) < 9000
