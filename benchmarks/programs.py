"""Zhiling or a peer, with its default settings, in a home and a project of its own."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.model import NAME, WINDOW
from benchmarks.terminal import Terminal

ZHILING = str(Path(sys.executable).with_name("zhiling"))
# A peer's arguments and files: aimed at the model, trusting the project, with updates and telemetry off.
PEERS = {
    "codex": (
        ["--no-daemon"],
        {
            ".codex/config.toml": """
                model = "{model}"
                model_context_window = {window}
                model_provider = "own"
                model_providers.own = {{name="own", base_url="{url}", env_key="KEY", wire_api="responses"}}
                projects."{project}".trust_level = "trusted"
                check_for_update_on_startup = false
                tui.show_tooltips = false
                analytics.enabled = false
                feedback.enabled = false
                features.apps = false
                features.plugins = false
                features.remote_plugin = false
                features.daemon_updates = false
                features.in_app_updates = false
                features.model_catalog_lookup = false
                features.api_key_model_discovery = false
            """
        },
    ),
    "vibe": (
        [],
        {
            ".vibe/config.toml": """
                providers = [{{name="own", api_base="{url}", api_key_env_var="KEY"}}]
                models = [{{name="{model}", alias="it", provider="own", auto_compact_threshold={window}}}]
                active_model = "it"
                enable_auto_update = false
                enable_update_checks = false
                enable_connectors = false
                enable_telemetry = false
                experiments.enable = false
            """,
            ".vibe/trusted_folders.toml": 'trusted = ["{project}"]\nuntrusted = []',
        },
    ),
}


@dataclass
class Program:
    command: list[str]
    project: Path
    env: dict[str, str]

    def launch(self, *arguments: str, size: tuple[int, int] = (120, 40)) -> Terminal:
        return Terminal([*self.command, *arguments], self.project, self.env, size)


@contextlib.contextmanager
def set_up(url: str, name: str = "zhiling", path: str = ZHILING) -> Iterator[Program]:
    with tempfile.TemporaryDirectory() as scratch:
        home, project, temporary = (Path(scratch, part).resolve() for part in ("home", "project", "tmp"))
        for folder in (home, project, temporary):
            folder.mkdir()
        env = {
            "HOME": str(home),
            "TMPDIR": str(temporary),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "ZHILING_BASE_URL": url,
            "ZHILING_MODEL": NAME,
            "KEY": "unused",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",  # Vibe would ask the desktop's
        }
        env |= {
            name: os.environ[name] for name in ("ZHILING_SANDBOX", "ZHILING_CLUSTER") if name in os.environ
        }
        arguments, files = PEERS.get(name, ([], {}))
        for file, text in files.items():
            (home / file).parent.mkdir(exist_ok=True)
            (home / file).write_text(text.format(model=NAME, window=WINDOW, url=url, project=project))
        (project / "train.py").write_text("print('training')\n")
        subprocess.run(["git", "init", "-q"], cwd=project, env=env, check=True)
        yield Program([path, *arguments], project, env)
