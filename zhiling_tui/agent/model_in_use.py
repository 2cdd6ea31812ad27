"""Which model a process would talk to, and what to say when a client's is not its worker's."""

import re

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.sessions.events import ModelInUse
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.settings.schema import Settings

_HOST = re.compile(r"://(?:[^/]*@)?([^/?#]*)")  # the rest of an address may hold a password


def model_in_use(settings: Settings, session_model: str) -> ModelInUse:
    try:
        endpoint = choose_endpoint(settings, session_model)
    except (UserError, OSError):
        return ModelInUse("", "")
    host = _HOST.search(endpoint.base_url)
    return ModelInUse(storable(endpoint.model), storable(host[1]) if host else "")


def other_model_warning(settings: Settings, state: SessionState) -> str:
    """Empty if the worker uses the model that this process's variables and settings ask for."""
    wanted = model_in_use(settings, state.model)
    if state.model_in_use is None or state.model_in_use == wanted or not wanted.model:
        return ""
    used, asked = _name(state.model_in_use), _name(wanted)
    return tr(
        f"This session uses {used}, not {asked}: its process was started with other variables. "
        "To use yours, start a new session, or close this one everywhere and open it again.",
        f"此会话使用的是 {used}，而不是 {asked}：会话进程启动时的环境变量与当前不同。"
        "要使用当前的设置，请新建会话，或在各处关闭此会话后重新打开。",
    )


def _name(in_use: ModelInUse) -> str:
    model = in_use.model or tr("no model", "（未配置模型）")
    return one_line(f"{model} ({in_use.host})" if in_use.host else model, 200)
