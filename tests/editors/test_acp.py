"""`zhiling acp`, driven by the official SDK's client."""

import asyncio
import contextlib
import os
import sys

import acp
import pytest
from acp import schema

from tests.support.driver import until
from tests.support.model import call


class Editor:
    def __init__(self):
        self.updates, self.asked, self.answers = [], [], []

    async def session_update(self, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.asked.append(tool_call)
        answer = self.answers.pop(0)
        answer = await answer() if callable(answer) else answer
        chosen = next(option for option in options if answer in (option.kind, option.name))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        )

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))


@contextlib.asynccontextmanager
async def connected():
    editor, command = Editor(), (sys.executable, "-P", "-m", "zhiling_tui", "acp")
    async with acp.spawn_agent_process(editor, *command, env=os.environ) as (agent, _):
        assert (await agent.initialize(protocol_version=2)).protocol_version == 1
        yield editor, agent


async def say(agent, session, text, *more):
    prompt = [schema.TextContentBlock(type="text", text=text), *more]
    return (await agent.prompt(session_id=session, prompt=prompt)).stop_reason


async def test_changes_are_offered_as_diffs_and_the_session_opens_anywhere(project, model, zhiling):
    (file := project / "a b.py").write_text("x = 1\n")
    async with connected() as (editor, agent):
        made = await agent.new_session(cwd=str(project), mcp_servers=[])
        id = made.session_id
        assert [mode.id for mode in made.modes.available_modes] == [
            "agent",
            "plan",
            "research",
            "debug",
            "ask",
        ]
        todos = call("write_todos", todos=[{"id": "a", "content": "Edit", "status": "in_progress"}])
        model.script([todos, call("edit_file", path="a b.py", old="1", new="2")], "Changed it.")
        editor.answers = ["reject_once"]
        link = schema.ResourceContentBlock(type="resource_link", name="a", uri=file.as_uri())
        assert await say(agent, id, "change", link) == "end_turn"
        (diff,) = editor.asked[0].content
        assert (diff.path, diff.old_text, diff.new_text) == (str(file), "x = 1\n", "x = 2\n")
        assert "x = 1" in model.said(0) and "Changed it." in editor.text() and file.read_text() == "x = 1\n"
        assert editor.of("plan")[0].entries[0].content == "Edit" and not editor.of("user_message_chunk")
        assert [each.kind for each in editor.of("tool_call")] == ["think", "edit", "edit"]
        assert "+x = 2" in (await asyncio.to_thread(zhiling, "diff")).stdout
        options = await agent.set_config_option(session_id=id, config_id="mode", value="ask")
        assert options.config_options[0].current_value == "ask"
    async with connected() as (editor, agent):
        assert [each.session_id for each in (await agent.list_sessions(cwd=str(project))).sessions] == [id]
        loaded = await agent.load_session(cwd=str(project), session_id=id, mcp_servers=[])
        await until(lambda: "Changed it." in editor.text())
        assert (
            editor.text("user_message_chunk").startswith("change") and loaded.modes.current_mode_id == "ask"
        )
        editor.answers = ["allow_once"]
        await say(agent, id, "/review")
        assert file.read_text() == "x = 2\n"
        await until(lambda: "Applied" in editor.text())
        assert editor.text().count("Applied") == 1
        with pytest.raises(acp.RequestError) as missing:
            await agent.load_session(cwd=str(project), session_id="0000", mcp_servers=[])
        assert missing.value.code == -32002


async def test_what_changed_after_the_offer_stays_pending_and_the_editor_is_told(project, model, zhiling):
    async def another_turn():
        await asyncio.to_thread(zhiling, "run", "more", "--continue")
        return "allow_once"

    async with connected() as (editor, agent):
        id = (await agent.new_session(cwd=str(project), mcp_servers=[])).session_id
        model.script(call("write_file", path="a", content="1"), "ok")
        model.script(call("edit_file", path="a", old="1", new="2"), "ok")
        editor.answers = [another_turn]
        await say(agent, id, "write")
        await until(lambda: "stay pending" in editor.text())
        assert editor.of("tool_call_update")[-1].status == "failed" and not (project / "a").exists()


async def test_requests_questions_cancelling_and_a_stale_offer(project, model):
    async with connected() as (editor, agent):
        id = (await agent.new_session(cwd=str(project), mcp_servers=[])).session_id
        outside, choice = call("run_shell", command="echo hi", outside=True), {"options": ["A 1", "B 2"]}
        model.script(
            outside, call("ask_user", question="Which?", **choice), call("ask_user", question="Why?"), "ok"
        )
        editor.answers = ["allow_once", "B 2"]
        await say(agent, id, "go")
        assert editor.text().strip().endswith("Why?")
        await say(agent, id, "Because.")
        ran, chosen, typed = model.results()
        assert ran.startswith("hi") and "B 2" in chosen and "Because." in typed

        async def edit_meanwhile():
            (project / "a").write_text("mine")
            return "allow_once"

        model.script(call("write_file", path="a", content="theirs"), "ok")
        editor.answers = [edit_meanwhile]
        await say(agent, id, "write")
        assert (project / "a").read_text() == "mine" and "stay pending" in editor.text()

        model.script(call("run_shell", command="sleep 60", outside=True))
        editor.answers = [asyncio.Event().wait]
        prompt = asyncio.create_task(say(agent, id, "wait"))
        await until(lambda: not editor.answers)
        await agent.cancel(session_id=id)
        assert await prompt == "cancelled"
