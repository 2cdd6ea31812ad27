"""Where a session's pending changes, their contents and their history are kept."""

from zhiling_tui.changes.store.changeset import Changeset

__all__ = ["Changeset"]
