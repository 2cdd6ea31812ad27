import subprocess
import sys

HEAVY = {"ddgs", "httpx", "lxml", "matplotlib", "numpy", "PIL", "pypdfium2", "trafilatura"}
HEAVY |= {"filelock", "pylatexenc"}


def test_no_library_for_pdfs_the_web_or_pictures_is_imported_at_start_up():
    code = "import sys, zhiling_tui.ui.app, zhiling_tui.worker.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "zhiling_tui.tools.plotting" in loaded and not HEAVY.intersection(loaded)
