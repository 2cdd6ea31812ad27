"""Letting the model read git's history, with no way to write or to run a program."""
