"""The command line: arguments and headless output."""
