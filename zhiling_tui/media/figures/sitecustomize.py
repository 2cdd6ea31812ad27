"""Leaves a description beside itself of each figure that a script saves. The figure's own file is as ever.

Python runs this at its start, since the plot sub-session puts a copy on PYTHONPATH. A backend would not do:
scripts choose their own.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import os
import sys
from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _record(figure: Any, path: Any, save: Any, format: str | None) -> None:
    import hashlib
    import json
    import runpy

    path = os.fspath(path)
    if not (format or os.path.splitext(path)[1]):
        path += "." + figure.canvas.get_default_filetype()
    with open(path, "rb") as file:
        stem = os.path.join(_FOLDER, hashlib.sha256(file.read()).hexdigest())
    if path.lower().endswith((".svg", ".eps", ".ps", ".pgf")):
        save(figure, f"{stem}.png", dpi=1400 / max(figure.get_size_inches()))
    preview = runpy.run_path(os.path.join(_FOLDER, "zhiling_artists.py"))["describe"](figure)
    if preview:
        with open(f"{stem}.json", "w") as file:
            json.dump(preview, file)


def _watch(figure_class: Any) -> None:
    save = figure_class.savefig

    @functools.wraps(save)
    def savefig(figure: Any, fname: Any, *arguments: Any, **options: Any) -> Any:
        result = save(figure, fname, *arguments, **options)
        with contextlib.suppress(Exception):  # the figure is then shown without a preview
            _record(figure, fname, save, options.get("format"))
        return result

    figure_class.savefig = savefig


class _Finder:
    """Waits for `matplotlib.figure` to be imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "matplotlib.figure":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_watch(module: Any) -> None:
            execute(module)
            _watch(module.Figure)

        spec.loader.exec_module = execute_and_watch
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Finder())
    # The host's own, which this one hides, must still run.
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
    _this = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, _this)
