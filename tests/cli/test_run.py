import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.driver import wait_for
from tests.support.model import Status, call, chunk


def test_a_change_stays_pending_until_applied(zhiling, model, project):
    model.script(call("write_file", path="hello.py", content="print('hi')\n"), "Made it.")
    done = zhiling("run", "create hello.py")
    assert done.stdout == "Made it.\n"
    assert "1 file pending" in done.stderr
    assert list(project.iterdir()) == []
    assert "+print('hi')" in zhiling("diff").stdout
    zhiling("apply")
    assert (project / "hello.py").read_text() == "print('hi')\n"
    assert zhiling("diff").stdout == ""
    model.script("Good.")
    zhiling("run", "--continue", "and now?")
    assert "applied your changes to: hello.py" in model.said()


def test_discard_undo_and_redo(zhiling, model, project):
    model.script([call("write_file", path=name, content=name) for name in "ab"], "ok")
    zhiling("run", "two files")
    zhiling("discard", "b")
    assert "No change is pending for c" in zhiling("apply", "c", status=1).stderr
    zhiling("apply")
    assert os.listdir(project) == ["a"]
    zhiling("undo")
    assert os.listdir(project) == []
    zhiling("redo")
    assert (project / "a").read_text() == "a"


def test_a_conflict_writes_nothing_and_exits_1(zhiling, model, project):
    (project / "x.py").write_text("x = 1\n")
    model.script(call("edit_file", path="x.py", old="1", new="2"), "ok")
    zhiling("run", "change it")
    (project / "x.py").write_text("x = 3\n")
    assert "conflict" in zhiling("apply", status=1).stderr
    assert (project / "x.py").read_text() == "x = 3\n"


def test_diff_names_other_sessions_that_hold_changes(zhiling, model):
    model.script(call("write_file", path="a", content="a"), "ok", "nothing")
    zhiling("run", "first")
    first = zhiling.session.id
    zhiling("run", "second")
    done = zhiling("diff")
    assert done.stdout == "" and first in done.stderr
    assert "+a" in zhiling("diff", "--session", first).stdout
    newest, oldest = zhiling.json("sessions")
    assert newest["title"] == "second"
    assert oldest == {
        "id": first,
        "title": "first",
        "mode": "agent",
        "state": "idle",
        "parent": None,
        "pending": 1,
    }


def test_a_request_waits_with_no_process_and_is_answered_later(zhiling, model, project):
    model.script(
        [call("run_shell", command="echo ran >> log", outside=True), call("ask_user", question="Which?")],
        "ok",
    )
    assert "echo ran >> log" in zhiling("run", "go", status=3).stderr
    wait_for(lambda: zhiling.session.owner() is None)
    assert zhiling.json("sessions")[0]["state"] == "waiting"
    assert not (project / "log").exists()
    assert "allow" in zhiling("reply", "perhaps", status=2).stderr
    assert "Which?" in zhiling("reply", "allow", status=3).stderr
    assert zhiling("reply", "第二个").stdout == "ok\n"
    assert (project / "log").read_text() == "ran\n"
    assert "第二个" in model.results()[1]
    zhiling("reply", "allow", status=2)


def test_a_denial_carries_its_reason_even_with_allow_shell(zhiling, model, project):
    model.script(call("run_shell", command="touch x", outside=True), "ok")
    zhiling("run", "go", status=3)
    zhiling("reply", "deny", "use make", "--allow-shell")
    assert "use make" in model.results()[0]
    assert not (project / "x").exists()


def test_a_new_message_cancels_a_waiting_request(zhiling, model):
    model.script(call("ask_user", question="Which?"), "fine")
    zhiling("run", "go", status=3)
    assert zhiling("run", "--continue", "never mind").stdout == "fine\n"
    assert "Not run" in model.results()[0]


def test_apply_flag_applies_before_a_wait_and_lasts_one_invocation(zhiling, model, project):
    model.script(call("write_file", path="a", content="a"), call("ask_user", question="?"))
    model.script(call("write_file", path="b", content="b"), "ok")
    zhiling("run", "go", "--apply", status=3)
    assert (project / "a").exists()
    zhiling("reply", "yes")
    assert not (project / "b").exists()


def test_json_is_one_typed_event_a_line_and_a_dash_reads_standard_input(zhiling, model):
    model.script(["你", "好\x1b[2J"])
    events = [json.loads(line) for line in zhiling("run", "-", "--json", input="问\n").stdout.splitlines()]
    assert "".join(event["text"] for event in events if event["type"] == "text") == "你好\x1b[2J"
    assert next(event for event in events if event["type"] == "user_message")["agentMode"] == "agent"
    assert events[-1]["outcome"] == "done"
    assert model.said() == "问"


def test_an_answer_never_reaches_the_terminal_as_an_escape(zhiling, model):
    model.script("a\x1b[2Jb")
    assert zhiling("run", "hi").stdout == "a␛[2Jb\n"


def test_a_wrong_key_is_one_line_and_the_message_is_kept(zhiling, model, home):
    model.script(Status(401, {"error": {"message": "Incorrect API key: sk-secret-for-tests"}}), "ok")
    error = zhiling("run", "my long question", status=1).stderr
    assert error.count("\n") == 1 and "ZHILING_API_KEY" in error and "sk-secret" not in error
    zhiling("run", "--continue", "again")
    assert "my long question" in model.said()
    assert model.headers[-1]["Authorization"] == "Bearer sk-secret-for-tests"


def test_keys_reach_neither_commands_nor_the_stored_session(zhiling, model, home, project):
    (project / ".env").write_text("KEY=sk-secret-for-tests\n")
    model.script(
        [call("run_shell", command="env | rev"), call("read_file", path=".env")],
        call("ask_user", question="Key?"),
        "ok",
    )
    zhiling("run", "is sk-secret-for-tests right?", "--allow-shell", status=3)
    zhiling("reply", "sk-secret-for-tests")
    assert "HTAP" in model.results()[0] and "sk-secret"[::-1] not in model.results()[0]
    assert not [path for path in home.rglob("*") if path.is_file() and b"sk-secret" in path.read_bytes()]


def test_an_unreachable_server_is_named(zhiling, model, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        monkeypatch.setenv("ZHILING_BASE_URL", url)
        error = zhiling("run", "hi", status=1).stderr
    assert error.count("\n") == 1 and f"Cannot reach {url}" in error


def test_a_cut_stream_runs_no_call_and_keeps_its_text(zhiling, model):
    written = {"index": 0, "id": "a", "function": call("write_file", path="a", content="a")}
    model.script(chunk({"content": "half"}) + chunk({"tool_calls": [written]}), "ok")
    assert zhiling("run", "go").stdout == "half\nok\n"
    assert zhiling("diff").stdout == "" and "none of that reply's calls ran" in model.said()
    assert model.requests[-1]["messages"][2] == {"role": "assistant", "content": "half"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "needs a terminal"),
        (("run", "hi"), "No model is set up"),
        (("run", "hi", "--mode", "image"), "agent, plan, research, debug, ask"),
        (("--mode", "plot"), "not a mode"),
        (("run", " "), "A message has"),
        (("run",), "PROMPT"),
        (("nowhere",), "neither a folder nor a command"),
        (("diff", "--session", "../x"), "zhiling sessions"),
        (("reply", "allow"), "no session yet"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(zhiling, arguments, words):
    error = zhiling(*arguments, status=2).stderr
    assert words in error and error.count("\n") == 1
    assert zhiling.session is None


def test_a_broken_settings_file_is_placed(zhiling, settings):
    path = settings("theme: dark\ncontextWindow: lots\n")
    assert f"{path}:2: contextWindow" in zhiling("run", "hi", status=2).stderr


def test_messages_follow_the_language_setting(zhiling, settings, monkeypatch):
    monkeypatch.delenv("ZHILING_LANG")
    settings("language: ZH\n")
    assert "尚未配置模型" in zhiling("run", "hi", status=2).stderr


def test_a_module_in_the_project_does_not_shadow_ours(zhiling, model, project):
    (project / "yaml.py").write_text("raise SystemExit")
    model.script("ok")
    assert zhiling("run", "hi").stdout == "ok\n"


def test_the_turn_outlives_its_client(zhiling, model):
    gate = model.gate()
    model.script([gate, call("write_file", path="a", content="a")], "ok")
    process = zhiling.start("run", "go")
    wait_for(lambda: model.requests)
    process.kill()
    process.communicate()
    gate.set()
    wait_for(lambda: len(model.requests) == 2 and zhiling.session.owner() is None)
    assert "+a" in zhiling("diff").stdout


def test_ctrl_c_interrupts_the_turn(zhiling, model):
    model.script(["so far", model.gate()])
    process = zhiling.start("run", "go")
    assert process.stdout.read(6) == "so far"
    process.send_signal(signal.SIGINT)
    assert "Interrupted" in process.communicate()[1]
    assert zhiling.json("sessions")[0]["state"] == "idle"


def test_after_a_killed_worker_each_call_has_one_result_and_none_runs_again(zhiling, model, project):
    command = "echo once >> log; sleep 5"
    model.script([call("run_shell", command=command, outside=True), call("list_files")], "ok")
    process = zhiling.start("run", "go", "--allow-shell")
    wait_for((project / "log").exists)
    os.kill(zhiling.session.owner().pid, signal.SIGKILL)
    assert "--continue" in process.communicate()[1]
    zhiling("run", "--continue", "go on")
    assert [result.split(";")[0].split(":")[0] for result in model.results()] == ["Stopped midway", "Not run"]
    assert (project / "log").read_text() == "once\n"


def test_a_torn_record_spoils_nothing_else(zhiling, model):
    model.script("one", "two", "three")
    zhiling("run", "first")
    wait_for(lambda: zhiling.session.owner() is None)
    log = zhiling.session.log
    log.write_bytes(log.read_bytes()[:-9])
    assert "cut short" in zhiling("run", "--continue", "second").stderr
    zhiling("run", "--continue", "third")
    contents = [message["content"] for message in model.requests[-1]["messages"][1:]]
    assert contents == ["first", "one", "second", "two", "third"]


def test_the_list_is_rebuilt_from_the_logs_in_a_private_folder(zhiling, model, home):
    model.script("ok")
    zhiling("run", "整理实验数据", "--mode", " ASK ")
    assert (home / "state/zhiling").stat().st_mode & 0o777 == 0o700
    before = zhiling.json("sessions")
    zhiling.session.summary.write_text("{")
    assert zhiling.json("sessions") == before
    assert (before[0]["title"], before[0]["mode"]) == ("整理实验数据", "ask")


def test_the_engine_loads_without_textual_and_the_screen_without_httpx(project):
    for module, absent in (("worker.server", "textual"), ("ui.app", "httpx")):
        script = f"import sys, zhiling_tui.{module}; sys.exit({absent!r} in sys.modules)"
        assert subprocess.run([sys.executable, "-c", script], cwd=project).returncode == 0
