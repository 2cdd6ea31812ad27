import contextlib

import pytest

from tests.support.driver import until
from zhiling_tui.changes.store import Changeset
from zhiling_tui.sessions.store import SessionFiles


@pytest.fixture
def session(project):
    return SessionFiles.new(project)


@pytest.fixture
def pending(project, session):
    """The session's changeset, to fill before its worker starts."""
    return Changeset(project, session.changes)


@pytest.fixture
def propose(project, pending):
    def propose(path, old, new, label=""):
        if old is not None:
            (project / path).write_bytes(old if isinstance(old, bytes) else old.encode())
        if new is None:
            pending.delete(path)
        else:
            pending.write(path, new if isinstance(new, bytes) else new.encode(), label)

    return propose


@pytest.fixture
def review(workspace, session, model):
    """`async with review() as user:` opens the workspace and presses ctrl+r."""

    @contextlib.asynccontextmanager
    async def open_review(size=(140, 40)):
        async with workspace(session, size) as user:
            await until(lambda: user.app.workspace.session.pending.changeset)
            await user.press("ctrl+r")
            await user.sees("esc back")
            await user.misses("Comparing")
            yield user

    return open_review
