"""The demo's own project, settings and state, in a folder that goes when the demo ends."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from zhiling_tui.base.files import remove_layers, remove_tree
from zhiling_tui.base.language import language, tr
from zhiling_tui.base.paths import bundled, config_home
from zhiling_tui.demo.script import Script
from zhiling_tui.demo.server import ScriptServer
from zhiling_tui.sessions.store import sessions_folder
from zhiling_tui.settings.schema import Settings
from zhiling_tui.worker.launch import end_tied_workers


@contextlib.contextmanager
def scratch_demo(own: Settings, pace: float = 1) -> Iterator[Script]:
    """Meanwhile the environment leads there. Of the user's settings, only the look is carried over."""
    with contextlib.ExitStack() as undo:
        root = Path(tempfile.mkdtemp(prefix="zhiling-demo-")).resolve()
        undo.callback(remove_tree, root)
        script = Script(root / "pendulum")
        _copy_files(bundled("demo") / "pendulum", script.project)
        _copy_files(config_home() / "themes", root / "config/zhiling/themes")
        look = {"language": language(), "theme": own.theme, "mouse": own.mouse}
        # In the foreground, workers end with this process however it does.
        (root / "config/zhiling/settings.json").write_text(json.dumps(look | {"foreground": True}))
        server = undo.enter_context(ScriptServer(script, pace))
        undo.callback(os.environ.update, dict(os.environ))
        undo.callback(os.environ.clear)
        os.environ.update(
            XDG_CONFIG_HOME=str(root / "config"),
            XDG_STATE_HOME=str(root / "state"),
            ZHILING_BASE_URL=server.url,
            ZHILING_API="chat",
            ZHILING_API_KEY=server.key,
            ZHILING_MODEL=tr("scripted demo", "演示脚本"),
            PATH=f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}",
        )
        undo.callback(_end_sessions, script.project)
        yield script


def _copy_files(source: Path, target: Path) -> None:
    """Not their modes: an installed package may be read-only."""
    target.mkdir(parents=True)
    for file in filter(Path.is_file, source.glob("*")):
        shutil.copyfile(file, target / file.name)


def _end_sessions(project: Path) -> None:
    end_tied_workers()
    for changes in sessions_folder(project).glob("*/changes"):
        remove_layers(changes)
