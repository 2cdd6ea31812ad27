"""Importing Zhiling leaves the rest of the process as it was."""

import subprocess
import sys

ANOTHER_APP = """
import asyncio, os

def forbidden(mask):
    raise AssertionError("an import changed the umask")

os.umask = forbidden
import zhiling_tui.ui.app, zhiling_tui.worker.server
from textual.app import App, SystemCommand

class Other(App):
    def get_system_commands(self, screen):
        yield SystemCommand("Greet", "", lambda: self.exit("greeted"))

async def use_palette(pilot):
    await pilot.press("ctrl+p")
    while not pilot.app.screen.query_one("CommandList").option_count:
        await asyncio.sleep(0.02)
    await pilot.press("down", "enter")

print(Other().run(headless=True, auto_pilot=use_palette))
"""


def test_the_palette_of_another_textual_app_works():
    assert subprocess.check_output([sys.executable, "-c", ANOTHER_APP], text=True, timeout=60) == "greeted\n"
