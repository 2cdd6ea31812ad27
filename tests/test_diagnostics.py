import re

from tests.support.driver import until
from tests.support.model import Status, call
from zhiling_tui.base.paths import state_home

KEY = "sk-secret-for-tests"


async def test_a_turn_is_logged_without_its_key_or_its_text(zhiling, model, project, monkeypatch):
    monkeypatch.setenv("ZHILING_LOG", "z.log")
    model.script(Status(503, {"error": f"busy {KEY}"}), call("read_file", path="private.txt"), "ok")
    zhiling("run", "a private question")
    log = project / "z.log"
    await until(lambda: "client left" in log.read_text())
    text = log.read_text()
    steps = "worker started.*client connected.*status 503.*retrying.*status 200.*read_file.*ended: failed"
    assert re.search(steps, text, re.DOTALL) and re.search(r"request ended after [\d.]+ s", text)
    assert KEY not in text and "private" not in text and log.stat().st_mode & 0o777 == 0o600


def test_the_log_is_off_unless_asked_for_and_a_bad_path_is_named(zhiling, monkeypatch):
    zhiling("sessions")
    assert not (state_home() / "diagnostic.log").exists()
    monkeypatch.setenv("ZHILING_LOG", "1")
    zhiling("sessions")
    assert (state_home() / "diagnostic.log").exists()
    monkeypatch.setenv("ZHILING_LOG", "missing/z.log")
    assert "missing/z.log" in zhiling("sessions", status=1).stderr
