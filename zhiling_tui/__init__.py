"""Zhiling: a terminal workspace for an AI agent."""

__version__ = "0.1.0"
