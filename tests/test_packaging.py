import os
import subprocess
import sys
import zipfile
from pathlib import Path


def test_the_wheel_runs_outside_the_checkout_with_its_modes_and_themes(tmp_path):
    root = Path(__file__).parent.parent
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = (
        "from zhiling_tui.base.paths import bundled; from zhiling_tui.ui.theme import theme_files;"
        "from zhiling_tui.modes.mode import builtin;"
        "print(bundled('modes'), builtin('ask').readonly, 'dark' in theme_files())"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert output.split() == [str(tmp_path / "site/zhiling_tui/bundled/modes"), "True", "True"]
