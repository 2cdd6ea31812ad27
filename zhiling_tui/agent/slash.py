"""A message that starts with `/name`: what goes to the model with it."""

import asyncio
import re

from zhiling_tui.agent.conversation import Conversation
from zhiling_tui.agent.mentions import attach_mentions
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.guidance.arguments import INLINE_COMMAND
from zhiling_tui.guidance.commands import ASKS_TO_REMEMBER, REMEMBER
from zhiling_tui.guidance.skills import Skill
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.rules import Use, deciding_rule, parse_rule
from zhiling_tui.tools.ruling import refuse_closed_words

_COMMAND = re.compile(r"\s*/([^\s/]+)(?:\s+(.*))?", re.DOTALL)
INLINE_TIMEOUT_S = 60


async def expand(conversation: Conversation, text: str) -> str:
    """Raises if the command cannot be carried out, and the message then stays with its sender."""
    runtime, files = conversation.runtime, conversation.log.files
    if not (match := _COMMAND.fullmatch(text)):
        return f"[{REMEMBER}]" if ASKS_TO_REMEMBER.match(text[:500]) else ""
    name, typed = match[1], (match[2] or "").strip()
    if name.startswith("mcp__"):
        await runtime.project_context.refresh(conversation.log, runtime.configuration)
        if (prompt := await runtime.project_context.mcp.prompt(name, typed)) is not None:
            return prompt
    if not (command := runtime.configuration.commands.get(name.lower())):
        name = one_line(name, 40)
        said = tr(
            f"There is no command /{name}, so this went as plain text.",
            f"没有命令 /{name}，已作为普通文字发送。",
        )
        conversation.log.record(ev.Notice(said, "warning"))
        return ""
    outputs = []
    for inline in INLINE_COMMAND.finditer(command.body):
        line = command.fill(inline[1] or inline[2], typed, files.project, files.id)
        outputs.append(await _output_of(conversation, command, line))
    filled = command.fill(command.body, typed, files.project, files.id)  # for `@$ARGUMENTS`
    attached, pictures = await asyncio.to_thread(
        attach_mentions, runtime.changes, conversation.read_tracker, files.media, filled
    )
    if pictures:
        attached.append("[Pictures that the command names are not attached. Use read_file.]")
    return "\n\n".join([command.started_with(typed, files.project, files.id, outputs), *attached])


async def _output_of(conversation: Conversation, command: Skill, line: str) -> str:
    """It runs on the view, and what it writes is dropped. Only a rule lets it have more than that."""
    runtime, project = conversation.runtime, conversation.log.files.project
    configuration, rules = runtime.configuration, list(runtime.configuration.rules)
    for text in command.allowed_tools:
        if text.startswith("Bash(") and text.endswith(")"):
            rules.append(parse_rule("allow", text, command.name, project, project))
    rule = deciding_rule(rules, Use(("Bash",), subject=line))
    sandbox = await runtime.shell.sandbox(configuration.environment)

    def cancelled(why: str) -> UserError:
        shown = one_line(line, 80)
        return UserError(
            tr(f"/{command.name} was not sent: `{shown}` {why}", f"/{command.name} 未发送：`{shown}` {why}")
        )

    if rule and rule.kind != "allow":
        raise cancelled(tr(f"is held by the rule {rule}.", f"受规则 {rule} 限制。"))
    if not (sandbox or rule):
        raise cancelled(
            tr("needs an allow rule, as there is no sandbox.", "需要一条 allow 规则，因为没有沙箱。")
        )
    if not sandbox:
        try:
            await asyncio.to_thread(refuse_closed_words, runtime.changes, line)
        except Refusal as refusal:
            raise cancelled(refusal.summary) from None
    job = conversation.jobs.new(line, sandbox, configuration.environment, configuration.keys)
    job.is_aside, job.keeps_writes, job.network, job.timeout = True, False, bool(rule), INLINE_TIMEOUT_S
    await job.run_until_cancelled(lambda text: None)
    if not job.ok:
        raise cancelled(tr(f"failed ({job.summary}).", f"运行失败（{job.summary}）。"))
    unseen = "\n[It ran without the pending changes.]" if runtime.state.pending and not sandbox else ""
    return job.output.text().strip() + unseen
