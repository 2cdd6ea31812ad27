"""Driving `zhiling run` from a script."""

import json
import subprocess

from tests.support.model import call

WRITE = call("write_file", path="a.txt", content="1")


def last_event(done):
    return json.loads(done.stdout.splitlines()[-1])


def test_piped_text_is_attached_as_it_is_and_the_last_event_sums_up(zhiling, model, project):
    (project / "secret.txt").write_text("unread")
    model.script(WRITE, "All done.")
    result = last_event(zhiling("run", "explain", "--json", input="\ufefferror at @secret.txt\r\n"))
    assert model.said(0) == "explain\n\n<piped_input>\nerror at @secret.txt\n</piped_input>"
    assert (result["type"], result["answer"], result["pending"]) == ("result", "All done.", ["a.txt"])
    assert result["session"] == zhiling.session.id and result["usage"]["input"] > 0


def test_a_pipe_that_stays_silent_does_not_hang_the_run(zhiling, model):
    model.script("ok")
    with zhiling.start("run", "go", stdin=subprocess.PIPE) as process:
        assert process.wait(30) == 0 and "NOT attached" in process.stderr.read()


def test_unattended_declines_and_the_model_goes_on(zhiling, model):
    model.script([call("ask_user", question="Which?"), call("run_shell", command="ls", outside=True)], "ok")
    zhiling("run", "go", "--unattended")
    assert ["unattended" in result for result in model.results()] == [True, True]


def test_limits_end_the_turn_and_keep_its_changes_pending(zhiling, model, project):
    model.script(WRITE, call("list_files"))
    result = last_event(zhiling("run", "go", "--max-steps", "2", "--apply", "--json", status=1))
    assert "--max-steps" in result["error"] and result["pending"] == ["a.txt"] and len(model.requests) == 2
    model.script(call("run_shell", command="sleep 60"))
    assert (
        "Timed out after 2 s"
        in zhiling("run", "go", "-c", "--timeout", "2", "--allow-shell", status=1).stderr
    )
    assert [(each["state"], each["pending"]) for each in zhiling.json("sessions")] == [("idle", 1)]
    assert "above 0" in zhiling("run", "go", "--timeout", "nan", status=2).stderr
