"""The shapes and types in NumPy's files, from their headers alone. Nothing is unpickled or unpacked."""

import ast
import zipfile
from pathlib import Path
from typing import IO

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line

_MOST_ARRAYS, _LONGEST_HEADER = 500, 100_000
_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}


def describe_arrays(source: Path, name: str) -> str:
    try:
        if zipfile.is_zipfile(source) and name.lower().endswith(".npz"):
            with zipfile.ZipFile(source) as archive:
                names = archive.namelist()
                lines = [
                    f"{one_line(n.removesuffix('.npy'))}: {_header(archive.open(n))}"
                    for n in names[:_MOST_ARRAYS]
                ]
            lines += [f"[{len(names) - _MOST_ARRAYS} more arrays]"] * (len(names) > _MOST_ARRAYS)
        else:
            lines = [_header(source.open("rb"))]
    except (
        ValueError,
        SyntaxError,
        TypeError,
        KeyError,
        EOFError,
        RuntimeError,
        MemoryError,
        zipfile.BadZipFile,
    ):
        raise Refusal(f"{name} is damaged, or is no NumPy file. `file` may tell what it is.") from None
    return "\n".join([*lines, "[Only headers were read. For values, run numpy.load(path, mmap_mode='r').]"])


def _header(opened: IO[bytes]) -> str:
    with opened as file:
        magic = file.read(8)
        if not magic.startswith(b"\x93NUMPY") or len(magic) < 8:
            raise ValueError
        length = int.from_bytes(file.read(2 if magic[6] == 1 else 4), "little")
        header = ast.literal_eval(file.read(min(length, _LONGEST_HEADER)).decode())
    kind = str(header["descr"])
    if kind[1:2] in _KINDS and kind[2:].isdecimal():
        kind = f"{_KINDS[kind[1]]}{8 * int(kind[2:])}" + " (big-endian)" * (kind[0] == ">")
    kind = {"|b1": "bool", "|O": "object (pickled: loading it can run code)"}.get(kind, kind)
    return one_line(
        f"shape {header['shape']}, {kind}{', Fortran order' * bool(header['fortran_order'])}", 1000
    )
