import pytest

from tests.support.model import Status


@pytest.fixture(autouse=True)
def plain_host(monkeypatch):
    monkeypatch.setenv("ZHILING_SANDBOX", "off")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("TMUX", raising=False)


def test_the_model_is_really_asked(zhiling, model):
    model.script("OK", Status(401, {"error": {"message": "sk-secret-for-tests has lapsed"}}))
    report = zhiling("doctor").stdout
    assert "scripted answered" in report and "locks work" in report and "✗" not in report
    report = zhiling("doctor", status=1).stdout
    assert "has lapsed" in report and "ZHILING_API_KEY" in report and "sk-secret" not in report


def test_every_fault_is_listed_with_its_remedy(zhiling, settings, monkeypatch, tmp_path):
    settings("theme: [")
    (file := tmp_path / "file").write_text("no certificate, and no folder")
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(file))
    monkeypatch.setenv("all_proxy", "gopher://me:hunter2@proxy.invalid:1")
    monkeypatch.setenv("TERM", "dumb")
    report = zhiling("doctor", status=1).stdout
    for words in ("settings.yaml", "socks5://host:port", "PEM", "TERM=xterm-256color", "XDG_STATE_HOME"):
        assert words in report
    assert "hunter2" not in report
