"""The debug pane."""
