import copy
import json

import pytest

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.edit import as_text, edit, rewrite

IMAGE = "iVBOR" * 100


def cell(name, kind, source, *outputs):
    code = {"execution_count": 1, "outputs": list(outputs)} if kind == "code" else {}
    return {"cell_type": kind, "id": name, "metadata": {}, "source": source.splitlines(True), **code}


NOTEBOOK = {
    "cells": [
        cell("a", "markdown", f"# 标题\n旧的文字 ![](data:image/png;base64,{IMAGE})\n第三行"),
        cell(
            "b",
            "code",
            "print('hello')\nx = 1\n",
            {"output_type": "stream", "name": "stdout", "text": ["hello\n"]},
            {"output_type": "display_data", "data": {"image/png": IMAGE, "text/plain": ["<Figure>"]}},
        ),
        cell("c", "code", ""),
    ],
    "metadata": {"cells": [], "scale": 1.5},
    "nbformat": 4,
    "nbformat_minor": 5,
}


@pytest.fixture(params=[(1, False, "\n"), (2, True, "\r\n"), ("\t", False, "\n")])
def save(request):
    indent, escaped, ending = request.param
    return lambda notebook: (
        json.dumps(notebook, indent=indent, ensure_ascii=escaped, sort_keys=True)
        .replace("\n", ending)
        .encode()
    )


def test_cells_are_read_without_images(save):
    text = as_text("n.ipynb", save(NOTEBOOK))
    assert "⟦cell 2: code⟧\nprint('hello')\nx = 1\n\n⟫ hello\n⟫ [image/png omitted]\n⟫ <Figure>\n" in text
    assert "iVBOR" not in text


@pytest.mark.parametrize(
    ("old", "new"), [("旧的", "新的"), ("hello", "bye"), ("x = 1", "x = 1\ny = 2"), ("= 1", "")]
)
def test_only_the_source_changes(save, old, new):
    expected = copy.deepcopy(NOTEBOOK)
    for each in expected["cells"]:
        each["source"] = "".join(each["source"]).replace(old, new).splitlines(True)
    assert edit("n.ipynb", save(NOTEBOOK), old, new, False) == save(expected)


def test_cells_are_filled_added_and_deleted(save):
    header = "⟦cell 3: code⟧\n"
    data = edit("n.ipynb", save(NOTEBOOK), header, f"⟦new cell: markdown⟧\n说明\n{header}y = 2", False)
    data = edit("n.ipynb", data, "⟦cell 2: code⟧\nprint('hello')\nx = 1\n\n", "", False)
    added = json.loads(data)["cells"][1]["id"]
    cells = [NOTEBOOK["cells"][0], cell(added, "markdown", "说明"), cell("c", "code", "y = 2")]
    assert data == save({**NOTEBOOK, "cells": cells})


def test_a_source_held_as_one_string_stays_one():
    data = b'{"cells":[{"cell_type":"code","source":"a\\nb"}]}'
    assert edit("n.ipynb", data, "b", "c", False) == data.replace(b"nb", b"nc")


def test_outputs_are_safe(save):
    with pytest.raises(Refusal, match="changes no cell"):
        edit("n.ipynb", save(NOTEBOOK), "⟫ hello", "⟫ bye", False)
    with pytest.raises(Refusal, match="6\tprint"):
        edit("n.ipynb", save(NOTEBOOK), "print('hullo')", "", False)
    with pytest.raises(Refusal, match="outputs"):
        rewrite("n.ipynb", save(NOTEBOOK), "{}")


def test_a_damaged_notebook_is_mended_as_text():
    assert edit("n.ipynb", b'{"cells": [}', "[", "[]", False) == b'{"cells": []}'
    assert as_text("n.ipynb", b"[" * 100_000) == "[" * 100_000
