"""Why a client cannot reach a session's worker."""

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.owner import is_stopped
from zhiling_tui.sessions.store import SessionFiles


class WorkerGone(UserError):
    """The worker ended while a client still needed it."""

    def __init__(self) -> None:
        super().__init__(
            tr(
                "The session's process stopped. Its log and changes are safe; go on with --continue.",
                "会话进程已停止。记录和更改都还在，可用 --continue 继续。",
            )
        )


class Unresponsive(UserError):
    """The worker lives but serves nobody."""

    def __init__(self, pid: int, command_sent: bool = False) -> None:
        if is_stopped(pid):
            text = tr(
                f"The session's process ({pid}) is stopped and does not answer. "
                f"Resume it with `kill -CONT {pid}`, or end it with `kill -KILL {pid}`.",
                f"会话进程（{pid}）已被暂停，没有响应。"
                f"可用 `kill -CONT {pid}` 恢复，或用 `kill -KILL {pid}` 结束它。",
            )
        else:
            text = tr(
                f"The session's process ({pid}) does not answer. Wait, or end it with `kill -KILL {pid}`.",
                f"会话进程（{pid}）没有响应。请稍后再试，或用 `kill -KILL {pid}` 结束它。",
            )
        if command_sent:
            text += tr(
                " What you just asked for is dropped, unless it had already begun.",
                "刚才的操作如果尚未开始，就不会再执行。",
            )
        super().__init__(text)


class Elsewhere(UserError):
    """The worker runs on another host."""

    def __init__(self, files: SessionFiles, host: str) -> None:
        self.host = host = one_line(host, 64)
        super().__init__(
            tr(
                f"Session {files.id} is open on {host}. Go on there, or wait until its work ends.",
                f"会话 {files.id} 正在 {host} 上运行。请到该主机继续，或等任务结束。",
            )
        )
