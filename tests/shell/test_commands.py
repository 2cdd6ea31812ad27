"""What holds on each backend and with none, and the ask-first path itself."""

import os
import subprocess

import pytest

from tests.support.driver import until
from tests.support.model import call
from tests.support.sandbox import require_sandbox
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.changes.applying import outside
from zhiling_tui.changes.applying.undo import undo
from zhiling_tui.changes.wording import describe
from zhiling_tui.sessions import events as ev
from zhiling_tui.shell.prefixes import prefix_of

everywhere = pytest.mark.parametrize("backend", ["overlay", "trace", "off"], indirect=True)


@pytest.fixture
async def runner(backend, engine):
    engine.agent.permissions.turn = Allowed(shell=True)
    if backend != "off":
        await require_sandbox(engine)
    return engine


def sleepers(mark):
    listing = subprocess.check_output(["ps", "-axo", "args"], text=True)
    return [line for line in listing.splitlines() if line.startswith(f"sleep {mark}")]


@pytest.mark.needs("git")
@everywhere
async def test_nothing_waits_for_input_or_a_pager(runner, project):
    git = "git -c user.name=a -c user.email=a@example.invalid"
    subprocess.run(
        f"git init -q; {git} commit -q --allow-empty -m first", shell=True, cwd=project, check=True
    )
    for command in (
        "git -p log",
        f"{git} commit --allow-empty",
        "read x",
        "cat /dev/tty",
        "sleep 3 & echo left",
    ):
        assert "[Exit status" in await runner.shell(command, timeout=20), command


@pytest.mark.needs("ps")
@everywhere
async def test_a_timeout_ends_all_descendants(runner):
    mark = f"999.{os.getpid()}"
    result = await runner.shell(
        f"sleep {mark} & (setsid sleep {mark} &); echo begun; sleep {mark}", timeout=1
    )
    assert result.startswith("begun\n[Timed out after 1 s") and not sleepers(mark)


@pytest.mark.needs("ps")
@everywhere
async def test_an_interrupt_ends_all_descendants_and_keeps_the_output(runner, model):
    mark = f"998.{os.getpid()}"
    model.script(call("run_shell", command=f"echo begun; (setsid sleep {mark} &); sleep {mark}"))
    await runner.agent.send("go", "agent", allowed=runner.agent.permissions.turn)
    await until(lambda: len(sleepers(mark)) == 2)
    await runner.agent.interrupt()
    assert not sleepers(mark)
    [result] = runner.events(ev.ToolFinished)
    assert result.output.startswith("begun\n[The user interrupted")


@everywhere
async def test_endless_output_is_capped_for_the_model_and_on_disk(runner):
    result = await runner.shell("echo first; yes | head -c 30000000; echo last")
    assert result.startswith("first\n") and "\nlast\n" in result and "30,000,011 bytes" in result
    assert len(result) < 30_000
    [spool] = (runner.agent.log.files.folder / "output").iterdir()
    assert spool.stat().st_size == 8 * 2**20
    [page] = await runner.results(call("read_job", id=spool.name, offset=1))
    assert page.startswith("first\ny\n") and "More from offset" in page


@everywhere
async def test_progress_bars_and_colours_collapse(runner):
    result = await runner.shell(
        r"for i in $(seq 5000); do printf '\r\033[32m%s%%\033[0m' $i; done; printf '\ndone\r\n'"
    )
    assert result.startswith("5000%\ndone\n[")


@everywhere
async def test_waiting_for_a_job_costs_no_requests(runner, model):
    model.script(call("run_shell", command="sleep 1; echo ok", background=True), "waiting", "woken")
    await runner.agent.send("go", "research", allowed=runner.agent.permissions.turn)
    await until(lambda: runner.events(ev.JobEnded) and runner.state.status == "idle")
    assert len(model.requests) == 3 and "ok\n[Exit status 0" in model.said()
    assert model.system() == model.system(0)


def test_run_waits_for_its_jobs(zhiling, model):
    model.script(call("run_shell", command="sleep 0.5; echo ok", background=True), "waiting", "woken")
    assert zhiling("run", "go", "--allow-shell").stdout == "waiting\nwoken\n"


def test_with_no_sandbox_edits_work_commands_ask_and_both_sides_are_told(
    zhiling, model, project, monkeypatch
):
    monkeypatch.setenv("ZHILING_SANDBOX", "off")
    (project / "a").write_text("old\n")
    model.script([call("write_file", path="a", content="new\n"), call("run_shell", command="cat a")])
    model.script(call("run_shell", command="cat a"), "ok")
    asked = zhiling("run", "go", status=3).stderr
    assert "ZHILING_SANDBOX is off" in asked and "would not see the pending changes" in asked
    assert "without the pending changes" in zhiling("reply", "allow", status=3).stderr
    zhiling("reply", "allow", "--apply")
    _, stale, fresh = model.results()
    assert stale.startswith("old") and "WITHOUT your pending" in stale
    assert fresh.startswith("new") and "WITHOUT" not in fresh
    model.script("OK")
    assert "ZHILING_SANDBOX is off" in zhiling("doctor").stdout


async def test_always_covers_the_prefix_and_nothing_joined_to_it(engine):
    await engine.turn(call("run_shell", command="echo one", outside=True), "ok")
    await engine.answer("always")
    assert (await engine.shell("echo 'two; three'", outside=True)).startswith("two; three")
    await engine.turn(call("run_shell", command="echo a > b", outside=True))
    assert [asked.options for asked in engine.state.requests.values()] == [["allow", "session", "deny"]]


@pytest.mark.parametrize(
    ("command", "prefix"),
    [
        ("pytest -q 'a b' tests/*.py", "pytest"),
        ('git commit -m "fix: a; b"', "git commit"),
        ("python3 -m pip install x", "python3 -m pip"),
        ("python train.py --lr 1", "python train.py"),
        ("npm run build", "npm run build"),
        *(
            (command, "")
            for command in ("ls; rm x", "ls && rm x", "ls | sh", "ls $(rm x)", 'ls "`rm x`"', "ls >x")
        ),
        *(
            (command, "")
            for command in ("ls\nrm x", "ls <(rm x)", "ls &", "A=1 ls", "ls 'a", "ls \\'; rm x; \\'")
        ),
        *(
            (command, "")
            for command in ("bash -c ls", "python -c 1", "sudo ls", "git -c a=b log", "uv run python x")
        ),
    ],
)
def test_what_always_would_allow(command, prefix):
    assert prefix_of(command) == prefix


async def test_what_an_outside_command_changed_is_shown_and_undone(engine, project, monkeypatch):
    monkeypatch.setattr(outside, "MOST_FILES", 20)
    engine.agent.permissions.turn = Allowed(apply=True, shell=True)
    (project / "data").mkdir()
    for name in ("a", "b", "c", *(f"data/{number}" for number in range(30))):
        (project / name).write_text("old\n")
    with (project / "model.pt").open("wb") as large:
        large.truncate(50 * 2**30)
    await engine.results(
        call("edit_file", path="a", old="old", new="new"),
        call("run_shell", command="sed -i s/old/new/ b; rm c model.pt; mkdir d; echo > d/e", outside=True),
    )
    notice = engine.events(ev.Notice)[-1].text
    assert "changed b, c, d/e, model.pt" in notice and "no copy was kept: model.pt" in notice
    assert "watch for changes: data/" in notice
    assert "model.pt" in describe(undo(engine.agent.review.changes).result)
    undo(engine.agent.review.changes)
    assert [(project / name).read_text() for name in "abc"] == ["old\n"] * 3 and not (
        project / "d/e"
    ).exists()


async def test_the_users_own_command_is_shown_and_shared(workspace, model, project):
    model.script("I saw it")
    async with workspace() as user:
        await user.send("!echo $((6 * 7))th; touch mine")
        await user.sees("42th", "/undo")
        assert (project / "mine").exists() and not model.requests
        await user.send("well?")
        await user.sees("I saw it")
    assert "The user ran" in model.said() and "42th" in model.said()


async def test_a_request_offers_review_first_and_jobs_show_live_and_stop(workspace, model, project):
    job = call("run_shell", command="cat a; sleep 60", outside=True, background=True)
    model.script([call("write_file", path="a", content="brand-new\n"), job], "started")
    async with workspace() as user:
        await user.send("go")
        await user.sees("› Review and apply the pending changes first", "on the files as they are")
        await user.choose()
        await user.sees("hunk 1/1")
        await user.press("enter")
        await user.sees("› Run it once")
        await user.choose()
        await user.sees("brand-new", "1 in the background")
        await user.send("/jobs")
        await user.sees("enter: stop")
        await user.press("enter", "enter")
        await user.misses("in the background · /jobs")
    assert len(model.requests) == 2


async def test_our_own_records_in_the_project_are_not_taken_for_a_commands_work(engine, project, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(project / "state"))
    (project / "state/zhiling").mkdir(parents=True)
    engine.agent.permissions.turn = Allowed(shell=True)
    assert "changed on disk: a.]" in await engine.shell("touch a state/zhiling/log", outside=True)


async def test_the_user_hears_that_a_job_outside_cannot_be_undone(engine):
    engine.agent.permissions.turn = Allowed(shell=True)
    await engine.turn(call("run_shell", command="true", outside=True, background=True), "ok", "woken")
    await until(lambda: any("cannot be undone" in notice.text for notice in engine.events(ev.Notice)))
