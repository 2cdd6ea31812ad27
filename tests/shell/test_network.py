"""Commands on the view with the host's network. Every server here is the test's own, on loopback."""

import re
import sys
import threading
import urllib.request
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.sessions import events as ev
from zhiling_tui.shell.hints import hints_for
from zhiling_tui.shell.prefixes import allowed_prefixes

on_one_backend = pytest.mark.parametrize("backend", ["trace"], indirect=True)
# A build backend with no dependencies, so that pip needs nothing but the test's index.
BACKEND = """
import tomllib, zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    needs = tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
        lines = ["Metadata-Version: 2.1", "Name: app", "Version: 1", *(f"Requires-Dist: {n}" for n in needs)]
        wheel.writestr("app-1.dist-info/METADATA", "\\n".join(lines))
        wheel.writestr("app-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("app-1.dist-info/RECORD", "")
    return "app-1-py3-none-any.whl"
build_wheel = build_editable
"""
MANIFEST = """[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "app"
version = "1"
dependencies = []
"""


@pytest.fixture
def service(tmp_path):
    """The address of a server outside the sandbox, which has one page and one wheel."""
    (folder := tmp_path / "served").mkdir()
    (folder / "page").write_text("from the host")
    with zipfile.ZipFile(folder / "extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("extra.py", "print('extra is here')")
        wheel.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1")
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def fetch(address):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as answer:
        return answer.read().decode()


def fetching(project, address):
    (project / "get.py").write_text(
        "import sys, urllib.request as u\n"
        "print(u.build_opener(u.ProxyHandler({})).open(sys.argv[1]).read().decode())"
    )
    return f"{sys.executable} get.py {address}"


async def asks(engine, command, answer, mode="agent", **options):
    """The request that the call made, and its result."""
    await engine.turn([call("run_shell", command=command, **options)], "ok", mode=mode)
    (asked,) = engine.state.requests.values()
    await engine.answer(answer)
    await until(lambda: engine.state.turn_started is None)
    return asked, engine.model.results()[-1]


async def test_it_asks_and_then_runs_on_the_view(sandboxed, project, service):
    await sandboxed.results(call("write_file", path="a", content="pending\n"))
    command = f"cat a; {fetching(project, f'{service}/page')} > b"
    asked, result = await asks(sandboxed, command, "deny", network=True)
    assert (asked.kind, asked.options) == ("network", ["allow", "session", "deny"]) and "denied" in result
    _, result = await asks(sandboxed, command, "allow", network=True)
    assert result.startswith("pending\n") and sandboxed.pending["b"] == b"from the host\n"
    assert not (project / "b").exists()
    await asks(sandboxed, command, "deny", network=True)


@on_one_backend
@pytest.mark.parametrize(("answer", "covered"), [("always", "echo two"), ("session", "true; echo two")])
async def test_what_is_remembered_covers_neither_outside_nor_plan_mode(sandboxed, project, answer, covered):
    await asks(sandboxed, "echo one", answer, network=True)
    assert (await sandboxed.shell(covered, network=True)).startswith("two")
    assert allowed_prefixes(project) == []
    assert (await asks(sandboxed, "echo one", "deny", outside=True))[0].kind == "command"
    assert (await asks(sandboxed, "echo one", "deny", "plan", network=True))[0].options == ["allow", "deny"]
    if answer == "always":
        await asks(sandboxed, "true", "deny", network=True)


async def test_a_dev_server_is_reachable_and_serves_the_new_page(sandboxed, project):
    sandboxed.agent.permissions.turn = Allowed(shell=True)
    (project / "page").write_text("old")
    await sandboxed.shell(f"{sys.executable} -m http.server -b 127.0.0.1 0", background=True, network=True)
    (job,) = sandboxed.agent.jobs.running.values()
    address = (await until(lambda: re.search(r"http://[\d.:]+", job.output.text())))[0]
    assert fetch(f"{address}/page") == "old"
    await sandboxed.results(call("edit_file", path="page", old="old", new="new"))
    await until(lambda: fetch(f"{address}/page") == "new")
    await sandboxed.agent.jobs.stop(job.id)
    assert (project / "page").read_text() == "old" and not sandboxed.events(ev.Asked)


async def test_pip_installs_what_the_pending_manifest_asks_for_and_apply_offers_it(
    sandboxed, project, service
):
    pip = pytest.importorskip("pip").__path__[0]
    sandboxed.agent.permissions.turn = Allowed(shell=True)
    (project / "pyproject.toml").write_text(MANIFEST)
    (project / "backend.py").write_text(BACKEND)
    await sandboxed.results(
        call("edit_file", path="pyproject.toml", old="dependencies = []", new='dependencies = ["extra"]')
    )
    result = await sandboxed.shell(
        f"{sys.executable} -m venv --without-pip .venv && no_proxy=127.0.0.1 .venv/bin/python {pip} "
        f"--isolated install -q --no-index --no-build-isolation -f {service}/ -e . "
        "&& .venv/bin/python -m extra",
        network=True,
    )
    assert "extra is here" in result and list(sandboxed.pending) == ["pyproject.toml"]
    assert "`zhiling apply .venv/`" in await sandboxed.apply() and not (project / ".venv").exists()
    assert "zhiling apply" not in await sandboxed.apply(".venv/")
    assert list(project.glob(".venv/lib/*/site-packages/extra.py"))


@on_one_backend
async def test_an_environment_that_only_gained_caches_is_not_offered(sandboxed):
    await sandboxed.shell("mkdir -p node_modules/.vite/deps; touch {.,node_modules/.vite/deps}/package.json")
    assert await sandboxed.apply() == "Applied changes to 1 file."


async def test_npm_keeps_its_mirror_but_not_its_token(sandboxed, home):
    sandboxed.agent.permissions.turn = Allowed(shell=True)
    lines = [
        "registry = https://me:secret@m.invalid/",
        "//m.invalid/:_authToken=secret",
        "@lab:registry=http://l",
    ]
    (Path.home() / ".npmrc").write_text("\ufeff" + "\r\n".join(lines))
    result = await sandboxed.shell('cat ~/.npmrc "$NPM_CONFIG_USERCONFIG"', network=True)
    assert "registry = https://m.invalid/\n@lab:registry=http://l\n" in result and "secret" not in result


async def test_a_hint_comes_only_where_the_sandbox_was_the_cause(sandboxed, project, service):
    (project / "f").write_text("EROFS: read-only file system\n")
    assert "network=true" in await sandboxed.shell(fetching(project, f"{service}/page"))
    for command in ("grep EROFS f", "grep EROFS f | head", "cat f"):
        assert (await sandboxed.shell(command)).endswith("system\n[Exit status 0.]")


@pytest.mark.parametrize(
    ("command", "status", "text", "network", "expected"),
    [
        (
            "pip install -e .",
            1,
            "[Errno 30] Read-only file system: '/opt/conda/lib'",
            True,
            "make one in the",
        ),
        ("npm install", 1, "getaddrinfo EAI_AGAIN", False, "network=true"),
        ("npm install", 1, "getaddrinfo EAI_AGAIN", True, ""),
        ("touch /x; echo done", 0, "touch: Read-only file system", False, "outside=true"),
        ("curl localhost:0", 7, "Failed to connect to localhost port 0", False, ""),
    ],
)
def test_hints_from_the_text_alone(command, status, text, network, expected):
    hints = " ".join(hints_for(command, status, text, None, network))
    assert expected in hints and bool(hints) == bool(expected)
