import asyncio
import contextlib
import shutil
import subprocess
import threading

import pytest
import watchfiles

from tests.support.driver import until
from zhiling_tui.base import watch


@contextlib.asynccontextmanager
async def watching(file):
    """What the file held each time that a change was announced."""
    seen = []

    def note():
        try:
            seen.append(file.read_text())
        except OSError:
            seen.append(None)

    async def hears(content):
        await until(lambda: seen and seen[-1] == content, lambda: seen)

    task = asyncio.create_task(watch.watch_folders([file.parent], note))
    try:
        yield hears
    finally:
        task.cancel()
    await until(lambda: not any(thread.name == "watch" for thread in threading.enumerate()))


@pytest.fixture(params=["inotify", "exhausted", "network"])
def calls(request, monkeypatch):
    """What inotify was asked to watch."""
    asked, real = [], watchfiles.watch

    def spy(*paths, **options):
        asked.append(options["recursive"])
        if request.param == "exhausted":
            raise OSError("OS file watch limit reached")
        return real(*paths, **options)

    monkeypatch.setattr(watchfiles, "watch", spy)
    monkeypatch.setattr(watch, "on_network", lambda _: request.param == "network")
    yield
    assert set(asked) == (set() if request.param == "network" else {False})


async def test_a_folder_that_is_made_later_removed_and_made_again(tmp_path, calls):
    file = tmp_path / "a" / "b" / "file"
    async with watching(file) as hears:
        for _ in range(2):
            await hears(None)
            file.parent.mkdir(parents=True)
            for content in ("one", "longer"):
                file.write_text(content)
                await hears(content)
            shutil.rmtree(tmp_path / "a")


@pytest.mark.needs("git")
async def test_git_checkout(tmp_path, calls):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *words], cwd=tmp_path, check=True)

    file = tmp_path / "plans" / "file"
    file.parent.mkdir()
    git("init", "-q")
    git("commit", "-qm", "none", "--allow-empty")
    git("tag", "none")
    for content in ("one", "two"):
        file.write_text(content)
        git("add", ".")
        git("commit", "-qm", content)
        git("tag", content)
    async with watching(file) as hears:
        for tag in ("two", "one", "none", "two", "one"):
            git("checkout", "-q", tag)
            await hears(None if tag == "none" else tag)


async def test_a_linked_file(tmp_path):
    (tmp_path / "folder").mkdir()
    (link := tmp_path / "folder" / "link").symlink_to(tmp_path / "real")
    async with watching(link) as hears:
        for content in ("one", "longer"):
            (tmp_path / "real").write_text(content)
            await hears(content)
