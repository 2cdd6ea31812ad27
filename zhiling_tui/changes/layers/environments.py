"""Packages that commands installed in the project, which an applied manifest needs on disk too."""

import os
import re

from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.store import Changeset

# The names of manifests and lock files, and what an installer leaves. Merely running in an environment writes
# caches there, which nobody needs.
_KINDS = (
    (
        re.compile(r"package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|bun\.lockb?"),
        re.compile(r"node_modules/((@[^/]+/)?[^./][^/]*/package\.json|\.package-lock\.json)$"),
    ),
    (
        re.compile(
            r"pyproject\.toml|setup\.(py|cfg)|.*requirements.*\.(txt|in)|Pipfile(\.lock)?|"
            r"(uv|poetry|pdm|pixi)\.lock|pixi\.toml|environment\.ya?ml"
        ),
        re.compile(r"\.(dist|egg)-info(/|$)|/conda-meta/"),
    ),
)


def needed_by(changeset: Changeset, applied: list[str]) -> list[str]:
    """The rows of build output that hold what these files ask for."""
    names = {os.path.basename(path) for path in applied}
    signs = [installed for manifest, installed in _KINDS if any(map(manifest.fullmatch, names))]
    return [
        row
        for row in (sorted(changeset.outputs) if signs else ())
        if any(sign.search(path) for path, _ in outputs.entries(changeset, row) for sign in signs)
    ]
