"""The task board, shared by all of a project's sessions."""
