"""Comparing and merging versions of a file."""
