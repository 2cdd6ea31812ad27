import contextlib
import locale
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import msgspec
import pytest

from tests.support.driver import Command, Engine, User
from tests.support.hosts import HOSTS
from tests.support.model import ScriptedModel
from tests.support.sandbox import launch_as_on, require_sandbox
from zhiling_tui.base.files import remove_layers
from zhiling_tui.base.language import choose_language
from zhiling_tui.sessions.store import SessionFiles, sessions_folder
from zhiling_tui.settings.presets import presets

os.environ["ZHILING_LANG"] = "en"
os.environ["ZHILING_OCR"] = "off"  # it takes seconds a page, so a test that wants it says so
os.environ["ZHILING_CLUSTER"] = "off"  # no test finds the host's own scheduler
# Git reads no settings of the host, and is not led to another repository by a hook that runs the tests.
for variable in [name for name in os.environ if name.startswith("GIT_")]:
    del os.environ[variable]
os.environ.update(GIT_CONFIG_NOSYSTEM="1", GIT_ATTR_NOSYSTEM="1")
# Programs that the tests start answer in English. A test of another locale sets its own.
for variable in [name for name in os.environ if name.startswith(("LC_", "LANG"))]:
    del os.environ[variable]
os.environ["LANG"] = "C.UTF-8"
with contextlib.suppress(locale.Error):  # this process has already taken its encoding from the host
    locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
for variable in ("VISUAL", "EDITOR", "NO_COLOR", "TMUX", "STY", "BASH_ENV"):
    os.environ.pop(variable, None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # hundreds of processes would each compile the package


def pytest_addoption(parser):
    parser.addoption("--trace-host", choices=HOSTS, default="docker", help="simulated for the trace backend")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        for program in mark.args:
            if not shutil.which(program):
                pytest.skip(f"needs {program}")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the settings or the sessions of whoever runs it."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    for name in ("BASE_URL", "MODEL", "API_KEY", "API", "SANDBOX", "LOG"):
        monkeypatch.delenv(f"ZHILING_{name}", raising=False)
    choose_language()
    return folder


@pytest.fixture(scope="session")
def harmless_presets(tmp_path_factory):
    """The local presets, moved to a port that is ours and takes no connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        moved = {
            name: msgspec.structs.replace(preset, base_url=url) if preset.is_local else preset
            for name, preset in presets().items()
        }
        path = tmp_path_factory.mktemp("presets") / "presets.json"
        path.write_bytes(msgspec.json.encode(moved))
        yield path


@pytest.fixture(autouse=True)
def no_real_providers(harmless_presets, monkeypatch):
    """No test, nor a process that it starts, probes a real local port or finds a real key."""
    monkeypatch.setenv("ZHILING_PRESETS", str(harmless_presets))
    for preset in presets().values():
        for variable in (*preset.keys, preset.url_variable):
            monkeypatch.delenv(variable, raising=False)


@pytest.fixture(autouse=True)
def no_remembered_refusals():
    """They are kept by address, and a later test's server may get the same port."""
    yield
    if wire := sys.modules.get("zhiling_tui.providers.wire"):
        wire._accepted.clear()


@pytest.fixture
def project(tmp_path, home):
    folder = Path(os.path.realpath(tmp_path / "project"))
    folder.mkdir()
    yield folder
    for owner_file in sessions_folder(folder).glob("*/owner.json"):
        if (owner := SessionFiles(folder, owner_file.parent.name).owner()) and owner.here:
            with contextlib.suppress(ProcessLookupError):
                os.kill(owner.pid, signal.SIGTERM)
    for changes in sessions_folder(folder).glob("*/changes"):
        remove_layers(changes)


@pytest.fixture
def settings(home):
    """Writes the user's settings file."""

    def write(text):
        path = home / "config" / "zhiling" / "settings.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def model(monkeypatch, home):
    scripted = ScriptedModel()
    monkeypatch.setenv("ZHILING_BASE_URL", scripted.url)
    monkeypatch.setenv("ZHILING_MODEL", "scripted")
    monkeypatch.setenv("ZHILING_API_KEY", "sk-secret-for-tests")
    yield scripted
    scripted.close()


@pytest.fixture
def zhiling(project):
    return Command(project)


@pytest.fixture
def workspace(project):
    """`async with workspace() as user:` opens the real app on a real worker."""
    from zhiling_tui.agent.configuration import load_configuration
    from zhiling_tui.ui.app import ZhilingApp

    @contextlib.asynccontextmanager
    async def open_workspace(files=None, size=(140, 40), mode=""):
        app = ZhilingApp(files or SessionFiles.new(project), load_configuration(project), mode)
        async with app.run_test(size=size) as pilot:
            await app.workspace.session.loaded.wait()
            yield User(pilot)

    return open_workspace


@pytest.fixture
async def engine(project, model):
    """The engine in this process, for tests that need no client."""
    from zhiling_tui.base.paths import private_folder
    from zhiling_tui.worker.server import open_session

    files = SessionFiles.new(project)
    private_folder(files.folder)
    agent = await open_session(files)
    yield Engine(agent, model)
    agent.runtime.cluster.close()
    await agent.interrupt()
    for job in list(agent.state.jobs):
        await agent.jobs.stop(job)
    remove_layers(files.changes)
    await agent.log.close()


@pytest.fixture(params=["overlay", "trace"])
def backend(request, home, monkeypatch):
    """Runs the test on each backend, and gives its name. Programs that the test starts use it too.

    For one alone: `@pytest.mark.parametrize("backend", ["trace"], indirect=True)`.
    """
    monkeypatch.setenv("ZHILING_SANDBOX", request.param)
    if request.param == "trace":
        launch_as_on(request.config.getoption("--trace-host"), monkeypatch)
    return request.param


@pytest.fixture
async def sandboxed(backend, engine):
    """The engine, with its sandbox open on each backend in turn."""
    await require_sandbox(engine)
    return engine
