import shutil
from pathlib import Path

import pytest

import zhiling_tui
from zhiling_tui.changes.syntax.newer_python import in_older_syntax
from zhiling_tui.changes.syntax.remark import syntax_remark

NEWER = [
    "type Pair[T] = tuple[T, T]\n",
    "def first[T: (int, str), *Ts, **P](x: list[T]) -> T:\n    return x[0]\n",
    "class Box[\n    T = list[int],  # it's a default\n](Base):\n    pass\n",
    'x = f"{row["name"]!r:>{width}} {"\\n".join(f"{a=}" for a in b)} {{"\n',
    'x = f"{\n    a +  # why\n    b\n}"\n',
    'x = t"hello {name}"\n',
    "try:\n    pass\nexcept KeyError, OSError:\n    pass\n",
    'type A = int\nmatch x:\n    case {"a": 1, "b": 2}:\n        pass\n',
    "lazy import json\n",
    "x = [*row for row in rows]\n",
]


def remark(path, before, after):
    return syntax_remark(path, before.encode(), after.encode())


@pytest.mark.parametrize(
    ("path", "good", "bad", "line"),
    [
        ("a.py", "import re\ndef pretty(td):\n    pass\n", "import re\ndef pretty(td:\n    pass\n", 2),
        ("a.py", "def f():\n    return 1\n", "def f():\n    pass\nreturn 1\n", 3),
        ("a.py", "x = f'{a}'\n", "x = f'{a'\n", 1),
        ("a.py", "x = f'{a}'\n", "x = f'{a +}'\n", 1),
        ("a.py", "x = '\\d'\n", "x = 'C:\\Users'\n", 1),
        ("a.py", "print(1, 2)\n", "print(1，2)\n", 1),
        ("run", "#!/usr/bin/env python3\n", "#!/usr/bin/env python3\nif x\n", 2),
        ("a.json", '{\n"a": NaN}', '{\n"a": 1 "b": 2}', 2),
        ("a.json", '{"a": 1}\n{"a": 2}\n', '{"a": 1}\n{"a": }\n', 2),
        ("tsconfig.json", '{// x\n"a": "//",\n}', '{/* x\n*/"a" 1}', 2),
        ("a.yml", "a: !Ref b\n---\nc: ${{ d }}\n", "a: 1\nb: c: d\n", 2),
        ("a.yml", "a: 1\n", "a: 测试测试\nb: \x01\nc: 1\n", 2),
        ("a.toml", "a = 1\n", "a = 1\na = 2\n", 2),
        ("a.toml", "a = [1]\n", "a = [1\n", 1),
    ],
)
def test_a_new_error_is_reported_with_no_process(path, good, bad, line, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", None)
    assert remark(path, "", good) == remark(path, bad, good) == ""
    assert f"now has a syntax error at line {line}: " in remark(path, good, bad)


@pytest.mark.needs("bash")
def test_shell_is_parsed_and_not_run(tmp_path, monkeypatch):
    good = f"shopt -s extglob\nls !(a|b)\necho $(touch {tmp_path}/ran)\n"
    assert remark("job.sbatch", "", good) == "" and not (tmp_path / "ran").exists()
    broken = good + "if true; then\n"
    assert "now has a syntax error at line 4" in remark("job.sh", good, broken)
    assert remark("job.sh", broken, broken + "echo more\n") == ""
    assert remark("a.sh", "", "#!/bin/zsh\nfor x (a b) echo $x\n") == ""
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not shutil.which("bash") and "could not be checked" in remark("a.sh", "", good)


@pytest.mark.parametrize("source", NEWER)
def test_newer_python_is_no_error_and_hides_none(source):
    assert remark("a.py", "", source) == ""
    line = source.count("\n") + 1
    assert f"now has a syntax error at line {line}: " in remark("a.py", source, source + "def f(:\n")


def test_rewriting_keeps_real_code_valid_and_its_lines_in_place():
    for file in (Path(zhiling_tui.__file__).parent / "changes").rglob("*.py"):
        source = file.read_text("utf-8")
        compile(older := in_older_syntax(source), str(file), "exec")
        assert older.count("\n") == source.count("\n")


def test_an_old_error_is_not_the_edits_fault():
    old = "x = 1\nprint 'a'\ndef f(:\n"
    assert remark("a.py", old, "import os\n" + old) == ""
    assert "did not parse before this edit either" in remark("a.py", old, old.replace("print ", ""))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_files_as_users_save_them(encoding):
    good = '{\r\n"名称": "这是一个中文的配置文件"\r\n}\r\n'
    assert syntax_remark("a.JSON", b"", good.encode(encoding)) == ""
    assert "at line 2" in syntax_remark(
        "a.json", good.encode(encoding), good.replace(":", "").encode(encoding)
    )


def test_what_cannot_be_judged_is_not_blamed():
    assert remark("a.c", "", "int (") == remark("a.yaml", "", "{{- if .a }}\nb: 1\n{{- end }}\n") == ""
    for path, nested in (("a.json", "[" * 500_000), ("a.yaml", "- " * 300)):
        assert remark(path, "", nested) == "\n[Its syntax could not be checked.]"
