"""Thin adapters from a model's tool call to the package that does the work."""
