"""Modes: instructions, tool policy and flows."""
