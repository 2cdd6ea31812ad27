"""A running command sees later edits, and they are never taken for its own writing."""

import asyncio
import os
import re
import shutil
import sys

import pytest

from tests.support.driver import until
from tests.support.model import call
from tests.support.sandbox import require_sandbox
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.sessions import events as ev
from zhiling_tui.shell.process import run_process

# Runs each line that is left in its mailbox, so that a test can act from inside one long command.
SERVE = """
import os, subprocess, sys, time
while True:
    if os.path.exists(order := sys.argv[1] + "/order"):
        line = open(order).read()
        os.unlink(order)
        done = subprocess.run(line, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        open(order + ".part", "wb").write(done.stdout)
        os.rename(order + ".part", sys.argv[1] + "/answer")
    time.sleep(0.01)
"""
WATCH = """
import ctypes, os, sys
libc, modified = ctypes.CDLL(None), 2
watcher = libc.inotify_init()
assert libc.inotify_add_watch(watcher, sys.argv[1].encode(), modified) > 0
print("watching", flush=True)
while os.read(watcher, 4096):
    print("saw", open("src/page").read(), flush=True)
"""


class Running:
    def __init__(self, engine, project):
        self.engine, self.mailbox = engine, project / ".zhiling" / "debug"
        self.mailbox.mkdir(parents=True)
        (project / "serve.py").write_text(SERVE)

    async def start(self, command=f"{sys.executable} serve.py .zhiling/debug", network=False):
        self.engine.agent.permissions.turn = Allowed(shell=True)
        self.id = re.search(r"job (\w+)", await self.engine.shell(command, background=True, network=network))[
            1
        ]
        self.job = self.engine.agent.jobs.running[self.id]

    async def run(self, line):
        (self.mailbox / "draft").write_text(line)
        (self.mailbox / "draft").rename(self.mailbox / "order")
        answer = self.mailbox / "answer"
        await until(answer.exists, self.job.output.text)
        text = answer.read_text()
        answer.unlink()
        return text

    async def sees(self, line, expected):
        for _ in range(300):
            if (text := await self.run(line)) == expected:
                return
        assert text == expected

    async def prints(self, text):
        await until(lambda: text in self.job.output.text(), self.job.output.text)

    async def stop(self):
        await self.engine.agent.jobs.stop(self.id)
        return self.job.report


@pytest.fixture
def running(sandboxed, project):
    (project / "src").mkdir()
    (project / "src" / "page").write_text("one\n")
    return Running(sandboxed, project)


async def write(engine, path, content):
    await engine.agent.review.change(lambda changes: changes.write(path, content.encode()))


@pytest.mark.parametrize("watched", ["src", "src/page"])
async def test_watchers_fire_for_each_edit_and_discard(sandboxed, running, project, watched):
    (project / "watch.py").write_text(WATCH)
    await running.start(f"{sys.executable} watch.py {watched}")
    await running.prints("watching")
    for old, new in (("one", "two"), ("two", "three")):
        await sandboxed.results(call("edit_file", path="src/page", old=old, new=new))
        await running.prints(f"saw {new}")
    assert (project / "src/page").read_text() == "one\n"
    await sandboxed.agent.review.discard(None)
    await running.prints("saw one")
    assert await running.stop() and sandboxed.pending == {}


async def test_new_moved_and_deleted_files_arrive_and_leave_with_a_discard(sandboxed, running, project):
    await write(sandboxed, "early/file", "early\n")
    await running.start()
    listing = "find early new src l 2>/dev/null | sort | xargs"
    await running.sees(listing, "early early/file src src/page\n")
    await sandboxed.shell("mkdir -p new/deep; mv src/page new/deep; ln -s new l; rm -r early")
    await running.sees(listing, "l new new/deep new/deep/page src\n")
    await sandboxed.agent.review.discard(None)
    await running.sees(listing, "src src/page\n")
    assert "pending" not in await running.stop()
    assert sandboxed.agent.review.changes.all_changes() == []


async def test_after_an_apply_it_follows_the_disk_and_undoes_nothing(sandboxed, running, project):
    await running.start()
    await running.sees("cat src/page", "one\n")
    await write(sandboxed, "src/page", "two\n")
    await write(sandboxed, "lib/new", "new\n")
    await sandboxed.apply()
    await running.sees("cat src/page lib/new", "two\nnew\n")
    (project / "src/page").write_text("the user's\n")
    await running.sees("cat src/page", "the user's\n")
    (project / "src/page").write_text("the user's last\n")
    (project / "lib/other").write_text("other\n")
    await running.stop()
    assert sandboxed.agent.review.changes.all_changes() == []


async def test_what_it_does_to_a_delivered_file_is_its_own(sandboxed, running):
    await running.start()
    await running.run("true")
    for path in ("src/page", "gone", "folder/gone"):
        await write(sandboxed, path, "two\n")
    await running.sees("cat src/page gone folder/gone", "two\n" * 3)
    await running.run("echo more >> src/page; rm -r gone folder")
    await running.stop()
    assert sandboxed.pending == {"src/page": b"two\nmore\n"}


async def test_writing_back_what_it_read_before_an_edit_keeps_the_edit(sandboxed, running, project):
    (project / "src/page").write_text("a\nb\nc\nd\ne\n")
    await running.start()
    await running.run("sed s/e/E/ src/page > /tmp/formatted")
    await write(sandboxed, "src/page", "A\nb\nc\nd\ne\n")
    await running.sees("head -1 src/page", "A\n")
    await running.run("cp /tmp/formatted src/page")
    await running.stop()
    assert sandboxed.pending == {"src/page": b"A\nb\nc\nd\nE\n"}


async def test_a_file_that_it_changed_itself_is_left_alone_and_everyone_is_told(sandboxed, running, project):
    (project / "src/page").write_text("a\nb\nc\n")
    await running.start()
    await running.run("echo d >> src/page")
    await write(sandboxed, "src/page", "A\nb\nc\n")
    for kind in (ev.Note, ev.Notice):
        await until(lambda: any("not see the latest src/page" in e.text for e in sandboxed.events(kind)))  # noqa: B023
    assert await running.run("cat src/page") == "a\nb\nc\nd\n"
    await running.stop()
    assert sandboxed.pending == {"src/page": b"A\nb\nc\nd\n"}


async def test_a_script_that_is_running_keeps_its_text(sandboxed, running, project):
    script = "echo began\nuntil [ -e go ]; do sleep 0.02; done\necho the old ending\nsleep 60\n"
    await running.start("echo waiting; until [ -e run.sh ]; do sleep 0.02; done; bash run.sh")
    await running.prints("waiting")
    await write(sandboxed, "run.sh", script)
    await running.prints("began")
    await write(sandboxed, "run.sh", "# a longer first line than before\n" * 9)
    await write(sandboxed, "z", "")
    await sandboxed.agent.review.change(lambda changes: changes.move("z", "go"))
    await running.prints("the old ending")
    await running.stop()


async def test_python_does_not_trust_what_it_compiled_a_moment_ago(sandboxed, running):
    await running.start()
    for number in "123":
        await write(sandboxed, "m.py", f"print({number})")
        await running.sees(f"env -u PYTHONDONTWRITEBYTECODE {sys.executable} -Sc 'import m'", f"{number}\n")
    await running.stop()


async def test_a_server_follows_the_users_own_edits_and_brings_none_back(sandboxed, running, project):
    (project / "watch.py").write_text(WATCH)
    await running.start(f"{sys.executable} watch.py src/page", network=True)
    await running.prints("watching")
    (project / "draft").write_text("saved by an editor\n")
    (project / "draft").rename(project / "src/page")
    await running.prints("saw saved by an editor")
    shutil.rmtree(project / "src")
    await running.stop()
    assert sandboxed.agent.review.changes.all_changes() == []


async def test_a_command_on_chosen_versions_gets_no_edits(sandboxed, running, project):
    await running.start()
    sandbox = await require_sandbox(sandboxed)
    run = sandbox.enter(dict(os.environ), instead={})
    output, wait = bytearray(), "until [ -e /tmp/go ]; do sleep 0.02; done; cat src/page"
    check = asyncio.create_task(run_process(wait, project, run.launch, output.extend, asyncio.Event()))
    await write(sandboxed, "src/page", "two\n")
    await running.sees("cat src/page", "two\n")
    await sandboxed.shell("touch /tmp/go")
    await check
    sandbox.leave(run)
    await running.stop()
    assert output == b"one\n"
