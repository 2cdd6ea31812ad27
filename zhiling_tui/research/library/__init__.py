"""Searching a folder of papers, notes and Office files."""
