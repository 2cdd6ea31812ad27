"""`zhiling doctor`: what works here, and how to mend what does not."""

import asyncio
import tempfile
from argparse import Namespace
from pathlib import Path

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import remove_layers, remove_tree
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder, project_state
from zhiling_tui.changes.store import Changeset
from zhiling_tui.cli.output import print_table
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.shell.sandbox import NoSandbox, open_sandbox


def doctor(arguments: Namespace) -> int:
    configuration = arguments.configuration
    warnings = len(configuration.warnings)
    rows = [
        [
            "!" if warnings else "✓",
            tr("settings", "设置"),
            tr("see the warnings above", "请看上面的警告") if warnings else tr("in order", "正常"),
        ]
    ]
    try:
        rows.append(["✓", tr("model", "模型"), choose_endpoint(configuration.settings).model])
    except UserError as error:
        rows.append(["✗", tr("model", "模型"), str(error)])
    rows.append(_sandbox(arguments.project, configuration.environment))
    print_table(rows)
    return int(any(mark == "✗" for mark, *_ in rows))


def _sandbox(project: Path, environment: dict[str, str]) -> list[str]:
    folder = Path(tempfile.mkdtemp(dir=private_folder(project_state(project))))
    try:
        asyncio.run(open_sandbox(Changeset(project, folder), environment))
    except NoSandbox as why:
        verdict = tr(
            f"off, so commands ask first and act on your real files: {why}",
            f"不可用，命令会先询问，再直接作用于真实文件：{why}",
        )
        return ["!", tr("sandbox", "沙箱"), verdict]
    finally:
        remove_layers(folder)
        remove_tree(folder)
    verdict = tr(
        "on: commands run on the pending changes, and what they write is reviewed",
        "可用：命令在待审阅的更改上运行，其写入同样需要审阅",
    )
    return ["✓", tr("sandbox", "沙箱"), verdict]
