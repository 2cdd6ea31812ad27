"""Charts from tables, as picture files and as text."""
