"""A file's bytes as the model reads them, and the bytes that its edits make."""

from zhiling_tui.base.encoding import Decoded, decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.notebook import open_notebook
from zhiling_tui.changes.splice import plain, replace, restyle

EDIT_LIMIT_MB = 32
EDIT_LIMIT = EDIT_LIMIT_MB * 2**20


def as_text(path: str, data: bytes) -> str:
    text = _decoded(path, data).text
    notebook = open_notebook(path, text)
    return plain(notebook.view() if notebook else text)


def edit(path: str, data: bytes, old: str, new: str, every: bool) -> bytes:
    """Replace the one place that holds `old`, or with `every` all of them."""
    _check_text(new)
    decoded = _decoded(path, data)
    notebook = open_notebook(path, decoded.text)
    text = notebook.edit(old, new, every) if notebook else replace(path, decoded.text, old, new, every)
    return decoded.encode(text)


def rewrite(path: str, data: bytes | None, content: str) -> bytes:
    """Whole new content, in the encoding and habits of the file that is there, if one is."""
    _check_text(content)
    if not data:
        return Decoded("", "utf-8").encode(content)
    decoded = _decoded(path, data)
    text = decoded.text
    if open_notebook(path, text):
        raise Refusal(f"Rewriting the notebook {path} would lose its outputs. Edit its cells instead.")
    content = content.replace("\r\n", "\n")
    if decoded.bom:
        content = content.removeprefix("\ufeff")
    if text and not text.endswith(("\n", "\r")):
        content = content.removesuffix("\n")
    elif text and content and not content.endswith("\n"):
        content += "\n"
    if "\r" in text and "\n" not in text:
        return decoded.encode(restyle(text.replace("\r", "\n"), content).replace("\n", "\r"))
    return decoded.encode(restyle(text, content))


def binary_refusal(path: str, size: int) -> Refusal:
    return Refusal(f"{path} is a binary file of {size:,} bytes. It cannot be read or edited as text.")


def _check_text(text: str) -> None:
    if "\0" in text:
        raise Refusal("The new text holds a NUL character, which would make the file binary. Use an escape.")


def _decoded(path: str, data: bytes) -> Decoded:
    if len(data) > EDIT_LIMIT:
        raise Refusal(f"{path} is over {EDIT_LIMIT_MB} MB, the limit for editing. Use a command instead.")
    decoded = decode(data)
    if decoded is None:
        raise binary_refusal(path, len(data))
    return decoded
