"""Naming several paths in a sentence."""

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.changes.store.paths import implied_folders
from zhiling_tui.changes.store.records import Step


def listed(paths: list[str], most: int = 3) -> str:
    """A few names for the user."""
    names = tr(", ", "、").join(one_line(path, 80) for path in paths[:most])
    total = count_files(len(paths))
    return names if len(paths) <= most else tr(f"{names}, … ({total})", f"{names} 等 {total}")


def named(paths: list[str], most: int = 50) -> str:
    """Names for the model."""
    rest = f" and {len(paths) - most} more" if len(paths) > most else ""
    return printable(", ".join(paths[:most])) + rest


def worth_naming(steps: list[Step]) -> list[Step]:
    """All but the folders that simply come or go with their files."""
    implied = implied_folders({step.path: (step.before, step.after) for step in steps})
    return [step for step in steps if step.path not in implied]
