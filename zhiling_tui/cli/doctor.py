"""`zhiling doctor`: what works here, and how to mend what does not."""

import asyncio
import contextlib
import tempfile
from argparse import Namespace
from pathlib import Path

from zhiling_tui.agent.configuration import Configuration, load_configuration
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.files import remove_layers, remove_tree
from zhiling_tui.base.language import choose_language, tr
from zhiling_tui.base.paths import private_folder, project_state, state_home
from zhiling_tui.changes.store import Changeset
from zhiling_tui.cli import host_checks
from zhiling_tui.cli.output import print_table
from zhiling_tui.providers.check import check_endpoint
from zhiling_tui.providers.local.catalog import require_extra
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.settings.keys import child_environment
from zhiling_tui.settings.redaction import redact
from zhiling_tui.settings.schema import Settings
from zhiling_tui.shell.backend import NoSandbox
from zhiling_tui.shell.choose import open_sandbox


def doctor(arguments: Namespace) -> int:
    project = arguments.project
    try:
        configuration = load_configuration(project)
    except (UserError, OSError) as error:
        environment = child_environment(Settings(), set())
        skipped = tr("not tried until the settings are mended", "设置修正后才能检查")
        rows = [["✗", tr("settings", "设置"), explain(error)], ["!", tr("model", "模型"), skipped]]
    else:
        choose_language(configuration.settings.language)
        environment = configuration.environment
        verdicts = [("!", warning) for warning in configuration.warnings] or [("✓", tr("in order", "正常"))]
        rows = [[mark, tr("settings", "设置"), text] for mark, text in verdicts]
        rows.append(_model(configuration))
    rows += [*host_checks.proxy(), host_checks.certificates()]
    with contextlib.suppress(OSError):  # the state folder's own row says why
        rows.append(_sandbox(project, environment))
    rows += host_checks.terminal()
    rows += host_checks.folder(tr("project", "项目"), project, tr("work in another folder", "换一个文件夹"))
    with contextlib.suppress(OSError):
        private_folder(state_home())
    elsewhere = tr("point XDG_STATE_HOME at a local disk", "把 XDG_STATE_HOME 指向本地磁盘")
    rows += host_checks.folder(tr("state", "状态目录"), state_home(), elsewhere)
    print_table(rows)
    return int(any(mark == "✗" for mark, *_ in rows))


def _model(configuration: Configuration) -> list[str]:
    try:
        endpoint = choose_endpoint(configuration.settings)
        if endpoint.base_url:
            asyncio.run(check_endpoint(endpoint))
            verdict = tr(f"answered a test request ({endpoint.api})", f"已通过测试请求（{endpoint.api}）")
        else:
            require_extra()
            verdict = tr("is embedded; not loaded for this check", "为内置模型，本次检查未加载")
    except UserError as error:
        return ["✗", tr("model", "模型"), redact(str(error), configuration.keys)]
    return ["✓", tr("model", "模型"), f"{endpoint.model} {verdict}"]


def _sandbox(project: Path, environment: dict[str, str]) -> list[str]:
    folder = Path(tempfile.mkdtemp(dir=private_folder(project_state(project))))
    try:
        sandbox = asyncio.run(open_sandbox(Changeset(project, folder), environment))
    except NoSandbox as why:
        verdict = tr(
            f"off, so commands ask first and act on your real files: {why}",
            f"不可用，命令须经你同意，并会直接改动项目文件：{why}",
        )
        return ["!", tr("sandbox", "沙箱"), verdict]
    finally:
        remove_layers(folder)
        remove_tree(folder)
    backend = sandbox.backend
    verdict = tr(
        f"on ({backend.name}): commands run on the pending changes, and what they write is reviewed",
        f"可用（{backend.name}）：命令能看到待审阅的更改，写入的文件也要经过审阅",
    )
    verdict += tr("; ", "；") + sandbox.reason if sandbox.reason else ""
    return ["!" if backend.caveat() else "✓", tr("sandbox", "沙箱"), verdict]
