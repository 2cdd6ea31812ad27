"""The process between the worker and a command. It runs by itself, on the standard library alone.

Its first argument is a socket to the worker, on which its orders arrive. It answers with nothing, or with why
it could not set the command up. When that socket closes, because the worker says so or has died, every
descendant of the command is ended. Imports are few: they are most of what a command costs to start.
"""
