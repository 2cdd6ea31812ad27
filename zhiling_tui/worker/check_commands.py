"""The user's own commands on the view: `zhiling exec`, and a check that review runs again."""

import asyncio
import contextlib

from zhiling_tui.agent.agent import Agent
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.sessions.results import Executed, JobBegun
from zhiling_tui.settings.keys import without_keys
from zhiling_tui.settings.redaction import HIDDEN_KEY
from zhiling_tui.shell.handover import receive_streams
from zhiling_tui.shell.job import Job
from zhiling_tui.worker import protocol as do

_ON_ACCEPTED = "It ran in review, without the hunks that the user left out, and what it wrote was dropped."


async def recheck(main: Agent, command: do.Recheck) -> JobBegun:
    if HIDDEN_KEY in command.command:
        raise UserError(
            tr(
                f"Not run: {HIDDEN_KEY} stands where an API key was hidden. Type the command again.",
                f"未运行：{HIDDEN_KEY} 是隐去的 API 密钥，请重新输入命令。",
            )
        )
    job = await _new_job(main, command.command, main.runtime.configuration.environment)
    job.network, job.hunks = command.network, "accepted" if command.only_accepted else "not rejected"
    job.remarks.for_model.append(_ON_ACCEPTED)
    main.jobs.start(job, by_user=True)
    return JobBegun(job.id)


async def execute(main: Agent, command: do.Exec) -> Executed:
    """Returns when the command has ended. It is no job of the session's: no turn waits for it or stops it."""
    configuration = main.runtime.configuration
    with contextlib.ExitStack() as cleanup:
        client, streams = await asyncio.to_thread(receive_streams, command.streams, cleanup)
        environment = without_keys(command.environment, configuration.settings, configuration.keys)
        job = await _new_job(main, command.command, environment)
        job.network, job.interactive, job.streams = command.network, command.interactive, streams
        hanging_up = asyncio.create_task(asyncio.get_running_loop().sock_recv(client, 1))
        hanging_up.add_done_callback(lambda task: None if task.cancelled() else job.stop())
        await job.run(lambda _: None)
        hanging_up.cancel()
        await asyncio.wait([hanging_up])
    if job.exit_status is None:
        raise UserError(job.summary)
    return Executed(job.exit_status)


async def _new_job(main: Agent, command: str, environment: dict[str, str]) -> Job:
    shell, configuration = main.jobs.shell, main.runtime.configuration
    if (sandbox := await shell.sandbox(configuration.environment)) is None:
        reason = shell.probed.reason if shell.probed else ""
        raise UserError(
            tr(
                f"No command can run on the pending changes without a sandbox: {reason}. "
                "Apply them, and then run it yourself.",
                f"没有沙箱，无法在待审阅的更改上运行命令：{reason}。请先应用更改，再自行运行。",
            )
        )
    await main.review.announce()  # so that the view has followed the disk
    job = main.jobs.new(command, sandbox, environment, configuration.keys)
    job.by_user = True
    return job
