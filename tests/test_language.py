"""Reads the source for words that a Chinese user would meet in English."""

import ast
import re
from pathlib import Path

import pytest

import zhiling_tui
from zhiling_tui.base.errors import explain
from zhiling_tui.base.language import choose_language
from zhiling_tui.cli.arguments import grammar, parse_arguments

CHINESE = re.compile(r"[\u3000-\u9fff]")
PROSE = re.compile(r"(?<![\w./-])[A-Za-z]{2,}[,.:]? [a-z]{2,}|^\W*[A-Z][a-z]+\W*$")
WORD = re.compile(r"^\W*[A-Za-z]{3,}\W*$")
NAMES = re.compile(r"`[^`]*`|[a-z.]*/[a-z./]*|zhiling( [a-z]+)*|Hugging Face|tmux \S+")
# What shows text, and the positions of the arguments that it shows.
SINKS = {
    **dict.fromkeys(["UserError", "UsageError", "NoModel", "ProviderError", "TooLarge"], (0,)),
    **dict.fromkeys(["Conflict", "WorkerGone", "Elsewhere", "Notice", "notify"], (0,)),
    **dict.fromkeys(["say", "print", "show", "Segment", "Static", "plain"], (0,)),
    **dict.fromkeys(["Choice", "ask_text"], (1, 2)),
    **dict.fromkeys(["action", "set_title", "Suggestion"], (1,)),
    **dict.fromkeys(["Binding", "Result"], (2,)),
    "pick": (1, 3),
    "confirm": (1, 2, 3),
}
SHOWN = {"help", "placeholder", "summary", "border_title", "border_subtitle"}


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", "")


def literals(node, assigned):
    """The strings that an expression is made of, through local names but not through `tr`."""
    match node:
        case ast.Constant(value=str()) | ast.JoinedStr():
            yield node
            parts = [
                each.value for each in getattr(node, "values", []) if isinstance(each, ast.FormattedValue)
            ]
        case ast.Name():
            earlier = [value for value in assigned.get(node.id, []) if value.end_lineno < node.lineno]
            parts = sorted(earlier, key=lambda value: value.lineno)[-1:]
        case ast.IfExp():
            parts = [node.body, node.orelse]
        case ast.Call():
            parts = node.args if name_of(node.func) in ("join", "printable") else []
        case ast.Subscript() | ast.Dict():
            parts = getattr(node, "values", None) or [getattr(node, "value", None)]
        case ast.BinOp() | ast.BoolOp() | ast.List() | ast.Tuple():
            parts = ast.iter_child_nodes(node)
        case _:
            parts = []
    for part in parts:
        yield from literals(part, assigned)


def words(literal):
    parts = getattr(literal, "values", [literal])
    return NAMES.sub("", "".join(each.value if isinstance(each, ast.Constant) else "0" for each in parts))


def placeholders(forms):
    """Less those that only make an English plural, or that stand for the two languages."""
    fields = [each for form in forms for each in ast.walk(form) if isinstance(each, ast.FormattedValue)]
    kept = [each for each in fields if not re.search("'e?s'", ast.unparse(each))]
    names = {each.id for field in kept for each in ast.walk(field) if isinstance(each, ast.Name)}
    return names - {"english", "chinese"}


def shown_by(node):
    if isinstance(node, ast.Call):
        named = SHOWN | ({"hint", "detail"} if name_of(node.func) == "Choice" else set())
        yield from (node.args[at] for at in SINKS.get(name_of(node.func), ()) if at < len(node.args))
        yield from (each.value for each in node.keywords if each.arg in named)
    elif (
        isinstance(node, ast.Assign) and isinstance(to := node.targets[0], ast.Attribute) and to.attr in SHOWN
    ):
        yield node.value
    elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        is_action = any(name_of(getattr(each, "func", each)) == "action" for each in node.decorator_list)
        if is_action or node.name in ("when_empty", "keys"):
            yield from (each.value for each in ast.walk(node) if isinstance(each, ast.Return))


def faults(source):
    tree, found = ast.parse(source), set()
    for scope in (
        part for top in tree.body for part in (top.body if isinstance(top, ast.ClassDef) else [top])
    ):
        assigned = {}
        for node in (*tree.body, *ast.walk(scope)):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                assigned.setdefault(node.targets[0].id, []).append(node.value)
        for node in ast.walk(scope):
            if isinstance(node, ast.Call) and name_of(node.func) == "tr" and len(node.args) == 2:
                english, chinese = (list(literals(each, assigned)) for each in node.args)
                if english and chinese:
                    if re.search("[A-Za-z]{3}", words(english[0])) and not CHINESE.search(words(chinese[0])):
                        found.add((node.lineno, "no Chinese"))
                    if placeholders(english) ^ placeholders(chinese):
                        found.add((node.lineno, "other placeholders"))
            label = name_of(getattr(node, "func", None)) in ("Binding", "action", "Choice", "confirm", "pick")
            for text in (words(each) for shown in shown_by(node) for each in literals(shown, assigned)):
                if (PROSE.search(text) or (label and WORD.search(text))) and not CHINESE.search(text):
                    found.add((node.lineno, f"no tr: {text}"))
    return sorted(found)


def test_every_string_for_the_user_has_its_chinese():
    files = sorted(Path(zhiling_tui.__file__).parent.rglob("*.py"))
    found = [f"{file}:{line}: {fault}" for file in files for line, fault in faults(file.read_text())]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    "source, fault",
    [
        ('tr("Saved", "Saved")', "no Chinese"),
        ('tr(f"Saved {path}", "已保存 {path}")', "other placeholders"),
        ('raise UserError(f"{path} is missing")', "no tr"),
        ('def f():\n  text = "It went wrong."\n  self.flash.show(tr("No", "不") if x else text)', "no tr"),
        ('class A:\n  BINDINGS = [Binding("y", "copy", "copy")]', "no tr"),
        ('Choice(1, tr("Stop", "停止"), hint="ends the job")', "no tr"),
        ('Segment(name + " more lines")', "no tr"),
        ('@action("a", tr("do", "做"))\nasync def a():\n  return "Done."', "no tr"),
    ],
)
def test_the_check_can_fail(source, fault):
    assert [found.partition(":")[0] for _, found in faults(source)] == [fault]


def test_words_from_python_and_the_system_are_chinese_too(monkeypatch, tmp_path):
    monkeypatch.setenv("ZHILING_LANG", "zh")
    choose_language()
    texts = [parser.format_help() for parser in grammar().values()]
    for line in (
        "run",
        "run x --mode",
        "run x --mo a",
        "plan x",
        "diff --x",
        "-c --session a",
        "run x --json=1",
    ):
        with pytest.raises(Exception, match="用法见") as error:
            parse_arguments(line.split())
        texts.append(explain(error.value))
    with pytest.raises(OSError) as error:
        tmp_path.read_text()
    assert "这是文件夹" in explain(error.value)
    assert not re.findall("usage|options|argument|choice|expected|ambiguous", "\n".join(texts))
