import pytest

from tests.support.model import call
from zhiling_tui.providers.written_calls import writes_call
from zhiling_tui.sessions import events as ev

JSON = '{"name": "write_file", "arguments": {"path": "a", "content": "x"}}'
is_tool = {"write_file", "read_file", "search"}.__contains__


@pytest.mark.parametrize(
    "text",
    [
        JSON,
        JSON[:50],
        f"`{JSON}`",
        f"[{JSON}, {JSON}]",
        f"I will write it.\n```json\n{JSON}\n```\nThat creates the file.",
        f"我来写入：{JSON}",
        JSON.replace('"', "'"),
        '{"type": "function", "function": {"parameters": {"path": "a"}, "name": "read_file"}}',
        '{"tool": "read_file", "path": "a"}',
        '{"action": "read_file", "path": "a"}',
        '<tool_call>\n{"name": "unknown"',
        "<tool_call>read_file\n<arg_key>path</arg_key>",
        "<function=read_file>\n<parameter=path>a",
        '<function=read_file>{"path": "a"}</function>',
        '<invoke name="read_file">',
        "<read_file>\n<path>a</path>\n</read_file>",
        '[TOOL_CALLS]read_file[ARGS]{"path": "a"}',
        "<|channel|>commentary to=functions.read_file",
        "<｜tool▁calls▁begin｜>",
        "<|tool_calls_section_begin|>",
        'Action: search\nAction Input: {"pattern": "x"}',
        '[read_file(path="a")]',
        'Looking.\n```tool_code\nprint(read_file(path="a"))\n```',
        "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch",
    ],
)
def test_the_usual_shapes_are_recognised(text):
    assert writes_call(text, is_tool)


@pytest.mark.parametrize(
    "text",
    [
        "I used write_file and read_file(path) for that.",
        "Qwen wraps calls in `<tool_call>{...}`, and <tool_call> is one token.",
        f"For example:\n```json\n{JSON}\n```",
        f"格式如下：\n```\n<tool_call>{JSON}\n```",
        '{"name": "get_weather", "arguments": {"city": "Wuhan"}}',
        '{"name": "search", "version": "1.0"}',
        '{"name": "search", "parameters": {"type": "object"}}',
        'Call your helper:\n```python\nread_file(path="a")\n```',
    ],
)
def test_an_answer_is_not_taken_for_a_call(text):
    assert not writes_call(text, is_tool)


async def test_the_model_is_asked_once_to_make_the_call(engine, model):
    await engine.turn(JSON, call("write_file", path="a", content="y"), "Done.")
    assert "real tool call" in model.said(1) and "as text" in engine.events(ev.Notice)[-1].text
    assert engine.state.last_turn.outcome == "done" and engine.pending == {"a": b"y"}


async def test_a_call_in_json_that_is_written_again_is_run(engine):
    await engine.turn(JSON, f"Sorry, here it is:\n```json\n{JSON}\n```", "Done.")
    assert engine.state.last_turn.outcome == "done" and len(engine.pending) == 1


async def test_a_model_that_keeps_writing_calls_fails_the_turn(engine):
    await engine.turn(JSON, '{"name": "Bash", "input": {"command": "ls"}}')
    assert engine.state.last_turn.outcome == "failed" and not engine.pending
    assert "--tool-call-parser" in repr(engine.agent.log.events)
