"""A file's bytes as the model reads them, and the bytes that its edits make."""

import os

from zhiling_tui.base.encoding import Decoded, decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.notebook import open_notebook
from zhiling_tui.changes.operations.patch import Hunk, patched
from zhiling_tui.changes.operations.splice import plain, replace, restyle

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


def apply_hunks(path: str, data: bytes, hunks: list[Hunk]) -> bytes:
    _check_text("".join(hunk.texts[1] for hunk in hunks))
    decoded = _decoded(path, data)
    if not open_notebook(path, decoded.text):
        return decoded.encode(patched(path, decoded.text, hunks))
    for hunk in hunks:
        if hunk.old != hunk.new:
            data = edit(path, data, *hunk.texts, every=False)
    return data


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


def encoding_note(data: bytes) -> str:
    """What the model is told of a file that is not in UTF-8."""
    decoded = decode(data)
    if not decoded or decoded.codec == "utf-8":
        return ""
    if not decoded.guessed:
        return f"[Encoding: {decoded.name}. Edits keep it.]"
    return (
        f"[Encoding: {decoded.name}. It was detected and may be wrong: if the text looks garbled, "
        "tell the user. Edits keep it.]"
    )


def written_encoding_note(before: bytes, after: bytes) -> str:
    """The same after an edit, whose new text may sway what is detected from now on."""
    note = encoding_note(before)
    old, new = decode(before), decode(after)
    if (
        note
        and old
        and new
        and new.codec != old.codec
        and new.text != after[len(old.bom) :].decode(old.codec, "replace")
    ):
        return f"{note}\n[It now reads as {new.name}. Ask the user to convert the file to UTF-8.]"
    return note


_HOW_TO_LOOK = {
    ".h5 .hdf5 .h5ad": "`h5ls -r`, or h5py",
    ".nc .nc4": "`ncdump -h`, or xarray",
    ".parquet .feather .arrow": "pyarrow or pandas, for its schema and first rows",
    ".mat": "scipy.io.whosmat, or h5py for version 7.3",
    ".pt .pth .ckpt": "torch.load(path, weights_only=True), since a plain load can run code",
    ".pkl .pickle .joblib": "`python -m pickletools`, since loading it can run code",
    ".safetensors": "safetensors.safe_open, for its keys and shapes",
    ".db .sqlite .sqlite3": "`sqlite3 -readonly FILE .schema`",
    ".zip .whl .jar": "`python -m zipfile -l`",
    ".tar .tgz .gz .xz .bz2 .zst": "`tar -tf`, or `zcat | head` for a single file",
    ".fits .fit": "astropy.io.fits.info",
    ".doc .ppt .odt .odp .wps": "`soffice --headless --convert-to pdf --outdir /tmp`, and read the PDF",
}


def binary_refusal(path: str, size: int) -> Refusal:
    ending = os.path.splitext(path)[1].lower()
    how = next(
        (how for endings, how in _HOW_TO_LOOK.items() if ending in endings.split()), "`file` or `xxd | head`"
    )
    return Refusal(
        f"{path} is a binary file of {size:,} bytes. It cannot be read or edited as text. "
        f"To look into it, run a command: {how}."
    )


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
