"""Telling the model when its edit has broken a file's syntax."""
