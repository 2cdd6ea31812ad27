"""What an apply would leave at each pending path, worked out without writing to the project."""

from zhiling_tui.changes.applying.reconcile import intents_of
from zhiling_tui.changes.store.blobs import Version, is_folder, version_of
from zhiling_tui.changes.store.changeset import Changeset
from zhiling_tui.changes.store.paths import folders_above

Versions = dict[str, Version | None]


def proposed_versions(changeset: Changeset) -> Versions:
    return {change.path: change.proposed for change in changeset.all_changes()}


def preview_apply(changeset: Changeset, *, only_accepted: bool = False, store: bool = False) -> Versions:
    """With `store`, each partly taken file is put among the blobs, until the next `collect`."""
    with changeset.lock:
        every = {change.path: change for change in changeset.all_changes()}
        rows = changeset.changes()
        left = {change.path: change.proposed for change in rows}
        for change in rows:
            if change.moved_to or not (change.rejected or only_accepted):
                continue
            left |= {path: every[path].base for path in (change.path, change.moved_from) if path}
            for intent in intents_of(changeset, change, only_accepted=only_accepted):
                left[intent.path] = (
                    changeset.blobs.keep(intent.wanted) if store else version_of(intent.wanted)
                )
        # The other folders come and go with their files.
        needed = folders_above(path for path, version in left.items() if version)
        for path, change in every.items():
            if path in needed and not is_folder(left.get(path)):
                left[path] = change.proposed if is_folder(change.proposed) else change.base
            left.setdefault(path, None)
        return left
