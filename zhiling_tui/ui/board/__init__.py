"""The task board's screen."""
