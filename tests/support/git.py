"""Real git repositories for tests."""

import subprocess


def sh(folder, script):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def init(folder, script=""):
    """A repository whose first commit holds what the script makes."""
    sh(folder, "git init -q -b main; git config user.name Tester; git config user.email t@example.invalid")
    if script:
        sh(folder, f"{script}\ngit add -A; git commit -qm first")


def hook(project, name, script):
    (file := project / ".git/hooks" / name).parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
