"""The full-screen review of the pending changes."""
