"""Sessions in this process, for tests that need several or must restart one."""

from tests.support.driver import Engine
from zhiling_tui.base.paths import private_folder
from zhiling_tui.worker.server import open_session


async def open_engine(files, model):
    private_folder(files.folder)
    return Engine(await open_session(files), model)


async def close_engine(engine):
    await engine.agent.interrupt()
    await engine.agent.log.close()


async def why_no_sandbox(engine):
    shell = engine.agent.jobs.shell
    return (
        None if await shell.sandbox(engine.agent.runtime.configuration.environment) else shell.probed.reason
    )
