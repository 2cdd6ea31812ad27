"""What a request offers, in words."""

from zhiling_tui.base.language import count_hooks, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.events import Asked
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.shell.prefixes import prefix_of

# These two are carried out by the screen, and leave the request waiting.
REVIEW_FIRST, REPRODUCE = "review", "reproduce"


def heading(asked: Asked) -> str:
    text = {
        "question": tr("The agent asks", "智能体提问"),
        "command": tr(
            "Run on your real machine? Only project files can be undone",
            "直接在本机运行？项目以外的改动无法撤销",
        ),
        "network": tr(
            "Run with the network? File changes still wait for review", "允许联网运行？文件更改仍须经你审阅"
        ),
        "read": tr("Read outside the project?", "允许读取项目之外的路径？"),
        "tool": tr("Call this tool? What it does is not reviewed", "允许调用此工具？它的操作不经过审阅"),
        "web": tr("Switch web access on, for all your sessions?", "开启联网？对所有会话生效"),
        "debug": tr("Reproduce the fault, then answer", "请先复现问题，再答复"),
    }[asked.kind]
    if asked.submits:
        text = tr("Submit this job? What it writes is not reviewed", "提交这个作业？它写入的内容不经过审阅")
    return text


def options(asked: Asked, state: SessionState) -> dict[str, str]:
    if asked.kind == "question":
        return {option: one_line(option) for option in asked.options}
    if asked.kind in ("read", "web", "tool"):
        folder = {"always": tr("Allow this folder, from now on", "今后都允许读取此文件夹")}
        offered = folder if asked.kind == "read" and "always" in asked.options else {}
        return {"allow": tr("Allow", "允许"), **offered, "deny": tr("Deny", "拒绝")}
    if asked.kind == "network":
        return _network_options(asked)
    offered = (
        {REVIEW_FIRST: tr("Review and apply the pending changes first", "先审阅并应用更改")}
        if state.pending
        else {}
    )
    if asked.round:
        if state.pending and state.unapplied_hooks:
            hooks = count_hooks(state.unapplied_hooks)
            offered[REVIEW_FIRST] = tr(f"Review and apply {hooks} first", f"先审阅并应用 {hooks}")
        if asked.round.command:
            offered[REPRODUCE] = tr(
                "Run the command above, on your real files", "运行上面的命令（直接作用于项目文件）"
            )
        return offered | {
            "proceed": tr("Proceed: send the log to the agent", "继续：把日志交给智能体"),
            "mark_as_fixed": tr("Mark as fixed: remove the hooks", "标记为已修复：移除调试钩子"),
        }
    prefix = prefix_of(asked.text)
    without = tr("; now without the changes", "；这次不含待审阅的更改") if state.pending else ""
    labels = {
        "apply": tr("Apply the changes and run it", "应用更改并运行"),
        "allow": tr("Run it on the files as they are", "直接运行，不含待审阅的更改")
        if state.pending
        else tr("Run it once", "运行一次"),
        "session": tr("Allow this exact command for the session", "本会话内允许这条命令") + without,
        "always": tr(f"Always run `{prefix} …` in this project", f"在本项目中始终允许 `{prefix} …`")
        + without,
        "deny": tr("Deny", "拒绝"),
    }
    if asked.submits:
        labels["apply"] = tr("Apply the changes and submit it", "应用更改并提交")
        as_they_are = tr("Submit it on the files as they are", "直接提交，不含待审阅的更改")
        labels["allow"] = as_they_are if state.pending else tr("Submit it", "提交")
    answers = {*asked.options, "apply"} if state.pending else set(asked.options) - {"apply"}
    return offered | {option: label for option, label in labels.items() if option in answers}


def _network_options(asked: Asked) -> dict[str, str]:
    prefix = prefix_of(asked.text)
    labels = {
        "allow": tr("Run it once", "运行一次"),
        "session": tr("Allow the network to any command in this session", "本会话内允许所有命令联网"),
        "always": tr(
            f"Always allow the network to `{prefix} …` in this project",
            f"在本项目中始终允许 `{prefix} …` 联网",
        ),
        "deny": tr("Deny", "拒绝"),
    }
    return {option: labels[option] for option in asked.options}
