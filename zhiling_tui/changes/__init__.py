"""Pending changes: the view through them, encodings, diff, merge, apply and undo."""
