"""Cluster jobs on a real Slurm."""

import asyncio
import json
import os
import signal

import pytest

from tests.support.driver import until, wait_for
from tests.support.model import call
from tests.worker.test_ownership import own_elsewhere
from zhiling_tui.agent.branching import branch
from zhiling_tui.api import commands as do
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles

UNTIL_TOLD = "until [ -e go ]; do sleep 0.1; done"


async def submit(engine, *then, mode="agent", **arguments):
    await engine.turn(call("submit_job", **arguments), "Submitted.", *then, mode=mode)
    await engine.answer("allow")
    return list(engine.state.cluster_jobs.values())[-1]


async def woken(engine):
    await until(lambda: engine.state.cluster_jobs and engine.state.status == "idle")
    return engine.model.said()


async def test_without_sbatch_there_is_no_such_tool(engine):
    [result] = await engine.results(call("submit_job", script="job.sh"))
    assert "submit_job" not in engine.model.tools() and "no sbatch" in result
    assert "Slurm" not in engine.model.system()


async def test_a_job_is_shown_submitted_and_wakes_the_agent_once(cluster, engine, project, script):
    script(
        f"#SBATCH -p short -t 5 -J 训练\n#SBATCH -o %x-%j.log -e %j.err\n{UNTIL_TOLD}\necho $1; ls no; exit 3"
    )
    arguments = {"script": "job.sh", "args": ["--nodes=1", "--", "a b; touch x"]}
    await engine.turn(call("submit_job", **arguments), "Submitted.", "It failed.", mode="research")
    assert "login node" in engine.model.system() and "main (default, max 2-00:00:00)" in engine.model.system()
    [asked] = engine.state.requests.values()
    assert "partition short · nodes 1 · GPUs none · time 5 min" in asked.text and "exit 3" in asked.text
    assert asked.options == ["allow", "deny"] and not cluster.jobs_in(project)
    await engine.answer("allow")
    [job] = engine.state.followed.values()
    await until(lambda: job.state == "running")
    assert job.id == f"slurm-{cluster.jobs_in(project)[0]}" and len(engine.model.requests) == 2
    (project / "go").touch()
    news = await woken(engine)
    assert "failed (exit code 3" in news and "a b; touch x" in news and "No such file" in news
    assert f"{project}/训练-{job.handle.number}.log" in news and not (project / "x").exists()
    assert len(engine.model.requests) == 3 and engine.state.turn_mode == "research"


async def test_instructions_and_schemas_stay_small_on_a_cluster(cluster, engine):
    await engine.turn("ok")
    assert "submit_job" in engine.model.tools()
    assert len(engine.model.system()) + len(json.dumps(engine.model.requests[-1]["tools"])) < 9000


async def test_pending_changes_are_offered_first(cluster, engine, project, script):
    script("echo old")
    edit = call("edit_file", path="job.sh", old="old", new="new")
    await engine.turn([edit, call("submit_job", script="job.sh")], "Submitted.", "Done.")
    [asked] = engine.state.requests.values()
    assert asked.options[0] == "apply" and "echo new" in asked.text and "echo old" in asked.text
    await engine.answer("apply")
    assert (await woken(engine)).endswith("new]")
    write = call("write_file", path="b.sh", content="#!/bin/sh\n")
    await engine.turn([write, call("submit_job", script="b.sh")], "ok")
    await engine.answer("allow")
    assert "only pending" in engine.model.results()[-1] and len(cluster.jobs_in(project)) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("echo no shebang\n", "This does not look like a batch script"),
        ("#!/bin/sh\n#SBATCH -p nowhere\n", "Invalid partition name"),
        ("#!/bin/sh\n#SBATCH -p closed\n", "Required partition not available"),
        ("#!/bin/sh\r\ntrue\r\n", "DOS line breaks"),
    ],
)
async def test_a_refusal_is_in_the_schedulers_words(cluster, engine, project, text, words):
    (project / "job.sh").write_bytes(text.encode())
    await engine.turn(call("submit_job", script="job.sh"), "ok")
    await engine.answer("allow")
    assert words in engine.model.results()[-1] and engine.state.status == "idle"


async def test_an_array_gives_one_summary(cluster, engine, script):
    script("#SBATCH --array=1-6\necho task $SLURM_ARRAY_TASK_ID; [ $((SLURM_ARRAY_TASK_ID % 3)) != 0 ]")
    job = await submit(engine, "Two failed.", script="job.sh")
    assert "array of 6 tasks" in engine.events(ev.Asked)[0].text
    news = await woken(engine)
    assert "4 completed, 2 failed" in news and "Tasks 3,6: failed, exit code 1" in news and "task 3" in news
    assert len(engine.model.requests) == 3
    [other] = await engine.results(call("read_job", id=f"{job.id}_5"))
    assert "task 5" in other


async def test_stopping_cancels_and_only_the_sessions_own(cluster, engine, script):
    foreign = cluster.run("sbatch", "--parsable", "--hold", "--wrap=true")
    job = await submit(engine, script=script("true"), args="--hold")
    listed, refused, stopped = await engine.results(
        call("list_jobs"), call("stop_job", id=f"slurm-{foreign}"), call("stop_job", id=job.id)
    )
    assert (
        f"{job.id} queued (waiting for: JobHeld" in listed and "No job" in refused and "cancelled" in stopped
    )
    assert (cluster.state(job.handle.number), cluster.state(foreign)) == ("CANCELLED", "PENDING")
    assert engine.state.status == "idle" and len(engine.model.requests) == 4


async def test_a_commands_jobs_are_adopted_and_a_printed_id_is_not(cluster, engine, project, script):
    foreign = cluster.run("sbatch", "--parsable", "--hold", "--wrap=true")
    engine.agent.permissions.turn.shell = True
    script("true")
    plain = await engine.shell("sbatch --hold job.sh")
    quiet = await engine.shell(
        f"id=$(sbatch --parsable --hold job.sh); echo Submitted batch job {foreign}", outside=True
    )
    first, second = (f"slurm-{number}" for number in sorted(cluster.jobs_in(project), key=int))
    assert f"Following {first}" in plain and f"Following {second}" in quiet and "Not followed" in quiet
    assert list(engine.state.followed) == [first, second]


async def test_a_silent_controller_is_a_notice(cluster, wrap, engine, project, script):
    job = await submit(engine, "Done.", script=script(UNTIL_TOLD))
    await until(lambda: job.state == "running")
    down = wrap("squeue", "echo 'slurm_load_jobs error: Unable to contact slurm controller' >&2; exit 1")
    await until(lambda: engine.state.scheduler_silent)
    await engine.agent.runtime.cluster.refresh()
    assert (
        job.state == "running" and sum("Unable to contact" in n.text for n in engine.events(ev.Notice)) == 1
    )
    (project / "go").touch()
    down.unlink()
    assert "completed (exit code 0" in await woken(engine)


@pytest.mark.parametrize(
    ("accounting", "words"),
    [
        ('real "$@"', "unknown"),
        ('echo "NUMBER|NUMBER|OUT_OF_MEMORY|0:125|n1|00:01:02"', "failed (out of memory, ran 1:02"),
        ('echo "NUMBER|NUMBER|TIMEOUT|0:0|n1|00:01:02"', "failed (time limit, ran 1:02"),
    ],
)
async def test_a_job_that_the_controller_has_forgotten(
    cluster, wrap, engine, project, script, accounting, words
):
    job = await submit(engine, "Noted.", script=script(f"echo loss 0.25; {UNTIL_TOLD}"))
    output = project / f"slurm-{job.handle.number}.out"
    await until(lambda: output.exists() and output.read_text())
    wrap("sacct", accounting.replace("NUMBER", job.handle.number))
    wrap("squeue", "true")
    news = await woken(engine)
    (project / "go").touch()
    assert f"{job.id} {words}" in news and "loss 0.25" in news


async def test_a_branch_leaves_the_job_with_its_session(cluster, engine, project, script):
    await submit(engine, script=script("true"), args="--hold")
    await engine.turn("ok")
    copy = SessionFiles(project, await branch(engine.agent, engine.events(ev.UserMessage)[-1].id, False))
    assert copy.fold(copy.read().events).status == "idle" and engine.state.followed


async def test_a_debug_round_has_what_its_job_logged(cluster, engine, project, script):
    script(
        '#SBATCH --array=0-1\necho "H1 x=$SLURM_ARRAY_TASK_ID" >> .zhiling/debug/debug-$SLURM_JOB_ID-0.log'
    )
    await submit(
        engine, call("wait_for_debugger_log", steps="Wait."), "Found.", script="job.sh", mode="debug"
    )
    await until(lambda: engine.state.requests)
    await engine.answer("proceed")
    assert "H1 x=0" in (log := engine.model.results()[-1]) and "H1 x=1" in log


def test_run_waits_for_the_job_with_its_permissions(cluster, zhiling, model, project, script):
    script("echo 0.93")
    model.script(
        call("submit_job", script="job.sh"), "Sent.", call("write_file", path="r", content="1"), "Done."
    )
    assert "Done." in zhiling("run", "train", "--allow-shell", "--apply").stdout
    assert (project / "r").exists() and [job["state"] for job in zhiling.json("jobs")] == ["completed"]


def kill_worker(files):
    os.kill(wait_for(files.owner).pid, signal.SIGKILL)
    wait_for(lambda: not files.owner())


def test_a_job_is_found_again_after_a_kill(cluster, zhiling, model, project, script):
    script(f"{UNTIL_TOLD}; echo finished")
    model.script(call("submit_job", script="job.sh"), "Sent.", "It has ended.")
    assert "Not ended yet: slurm-" in zhiling("run", "train", "--allow-shell", "--detach").stderr
    kill_worker(zhiling.session)
    (project / "go").touch()
    [number] = cluster.jobs_in(project)
    wait_for(lambda: cluster.state(number) == "COMPLETED")
    assert [(job["id"], job["state"]) for job in zhiling.json("jobs")] == [(f"slurm-{number}", "completed")]
    wait_for(lambda: not zhiling.session.owner())
    zhiling("jobs")
    assert len(model.requests) == 3 and "finished" in model.said()


@pytest.mark.parametrize("answer", ['real "$@"', 'real "$@" >/dev/null; echo Socket timed out; false'])
def test_a_kill_during_submission_submits_once(cluster, wrap, zhiling, model, project, script, answer):
    script("#SBATCH --hold")
    wrap("sbatch", f"touch begun; {UNTIL_TOLD}; {answer}")
    model.script(call("submit_job", script="job.sh"))
    running = zhiling.start("run", "train", "--allow-shell")
    wait_for((project / "begun").exists)
    kill_worker(zhiling.session)
    running.communicate()
    (project / "go").touch()
    [job] = wait_for(lambda: zhiling.json("jobs"))
    zhiling("jobs", "stop", "slurm-0", status=2)
    zhiling("jobs", "stop", job["id"])
    [number] = cluster.jobs_in(project)
    assert job["id"] == f"slurm-{number}" and cluster.state(number) == "CANCELLED"


def test_another_login_node_takes_the_session_and_its_job(cluster, zhiling, model, script):
    model.script(call("submit_job", script=script("#SBATCH --hold")), "Sent.", "Still queued.")
    zhiling("run", "train", "--allow-shell", "--detach")
    files = zhiling.session
    wait_for(lambda: files.ask_for_hand_over() or not files.owner())  # its worker gives way
    files.wanted_file.unlink()
    own_elsewhere(files)
    assert [job["state"] for job in zhiling.json("jobs")] == ["queued"] and not files.wanted_file.exists()
    running = zhiling.start("run", "--continue", "and now?", "--detach")
    wait_for(files.wanted_file.exists)
    files.owner_file.unlink()  # as that host's worker would
    assert "Still queued." in running.communicate()[0]
    assert files.owner().here and [job["state"] for job in zhiling.json("jobs")] == ["queued"]


async def test_the_panel_the_tail_and_deleting(cluster, workspace, model, project, script):
    script(f"#SBATCH -t 10\necho 'epoch [b]1'; {UNTIL_TOLD}; echo epoch 2; sleep 100")
    model.script(call("submit_job", script="job.sh"), "Sent.")
    async with workspace() as user:
        await user.send("train")
        await user.sees("Submit this job?", "time 10 min")
        assert "Jobs" not in user.screen
        await user.choose()
        await user.sees("Jobs", "running", "/ 10:00")
        session = user.app.workspace.session
        with pytest.raises(Exception, match="still on the cluster"):
            await session.request(do.Delete())
        user.app.workspace.panes.jobs.focus()
        await user.press("enter")
        await user.sees(".out", "s stop")
        (project / "go").touch()
        await until(lambda: "│ epoch 2" in user.screen and "│ epoch [b]1" in user.screen, lambda: user.screen)
        await user.press("escape", "escape")
        await user.send("/delete")
        await user.sees("Still on the cluster: slurm-")
        await user.press("up", "up", "enter")
        await until(lambda: not session.files.log.exists())
    [number] = cluster.jobs_in(project)
    await asyncio.to_thread(wait_for, lambda: cluster.state(number) == "CANCELLED")
