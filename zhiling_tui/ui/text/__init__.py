"""Outside text as styled rows: wrapping, highlighting and Markdown."""
