"""The `trace` backend's own process: it shows a command the pending view by steering its system calls.

A seccomp filter stops the command at each call that names a file, an address or a process. The tracer then
lets the call through, points it at another place, or answers it. See "The tracer" in docs/architecture.md.

It runs in the launcher, so it imports little: `typing` and `dataclasses` alone would double its start-up.
Paths are bytes throughout. A `path` is what the command calls a file, and a `host` is where it really lies.
"""
