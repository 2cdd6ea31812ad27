"""Recognising a tool call that arrived as text. It may be a quotation, so the model is asked first."""

import json
import re
from collections.abc import Callable

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import storable
from zhiling_tui.providers.messages import ProviderError
from zhiling_tui.sessions.events import Call

_MARKUP = re.compile(
    r"<(tool_calls?|tool_use|function_calls?)>\s*([\[{<]|[\w.-]+\s*(<arg_key>|[({]|</))|"
    r"<function=[\w.-]+>\s*[<{]|<([\w-]+:)?invoke name=|<\w+:tool_call>|<use_mcp_tool>|"
    r"<｜+DSML｜+(tool|function)_calls>|<｜tool▁calls?▁begin｜>|"
    r"<\|(tool_calls?(_section)?(_begin|_start)?|python_tag|action_start)\|?>|<start_function_call>|"
    r"\[TOOL_(CALLS|REQUEST)\]|\bto=functions\.\w|✿FUNCTION✿|"
    r"^(apply_patch .*\n)?\*\*\* Begin Patch\s+\*\*\* ",
    re.MULTILINE,
)
_JSON_NAME = re.compile(
    r"""["'](?P<key>name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["'](?P<name>[\w.-]+)["']"""
)
_JSON_ARGUMENTS = re.compile(  # but not the `parameters` of a tool's definition
    r"""["'](arguments|args|parameters|params|(tool_|action_)?input)["']\s*:(?!\s*\{\s*"(type|properties)")"""
)
_REACT = re.compile(r"^Action: *([\w.-]+)\s+Action Input:", re.MULTILINE)
_ELEMENT = re.compile(r"""^ *<(\w{1,64}_\w{1,64})(?:>\s*[<{]| \w+=["'])""", re.MULTILINE)
_AS_CODE = re.compile(
    r"""^\[?(?:print\()?([\w.]{1,64}_\w{1,64}|search)\(\s*(?:\w+ ?=|["'{)])""", re.MULTILINE
)
_FENCE = re.compile(r"^ *```+([^`\n]*)\n(.*?)(?:^ *```+|\Z)", re.DOTALL | re.MULTILINE)
_INLINE_CODE = re.compile(r"`[^`\n]*`")
_EXAMPLE = re.compile(r"example|e\.g\.|\blike\b|such as|\bformat\b|例|比如|格式|形如", re.IGNORECASE)
_LONGEST_LEAD_IN = 400  # more prose than this around a code block explains it


def writes_call(text: str, is_tool: Callable[[str], bool]) -> bool:
    """Whether the text seems meant as a call, rather than to show one."""
    blocks, outside = _FENCE.findall(text), _FENCE.sub("", text)
    prose = _INLINE_CODE.sub("", outside)
    if not blocks and not prose.strip():
        prose = outside.strip().strip("`")
    if _has_call(prose, is_tool, as_code=True):
        return True
    if len(prose) > _LONGEST_LEAD_IN or _EXAMPLE.search(prose):
        return False
    # The user's own program may well have a `read_file`.
    return any(
        _has_call(code, is_tool, as_code=language.startswith("tool") or not (prose.strip() or language))
        for language, code in blocks
    )


def _has_call(text: str, is_tool: Callable[[str], bool], as_code: bool) -> bool:
    names = _REACT.findall(text) + _ELEMENT.findall(text) + (_AS_CODE.findall(text) if as_code else [])
    has_arguments = _JSON_ARGUMENTS.search(text)
    for found in _JSON_NAME.finditer(text):
        is_whole_reply = as_code and text.lstrip().startswith("{") and "_" in found["name"]
        if has_arguments or found["key"].startswith("tool") or (is_whole_reply and "description" not in text):
            names.append(found["name"])
    return bool(_MARKUP.search(text)) or any(map(is_tool, set(names)))


def calls_in_json(text: str) -> list[Call]:
    """Those that stand on lines of their own, as a name and its arguments. None unless all can be read."""
    calls, end = [], 0
    for start in re.finditer(r"(?:^|<tool_call>)\s*(?=\{)", text, re.MULTILINE):
        if start.end() >= end:
            try:
                value, end = json.JSONDecoder(strict=False).raw_decode(text, start.end())
            except (ValueError, RecursionError):
                return []
            arguments = value.get("arguments", value.get("parameters"))
            if not (isinstance(value.get("name"), str) and isinstance(arguments, dict)):
                return []
            calls.append(Call("", storable(value["name"]), json.dumps(arguments)))
    return calls


def written_call_error() -> ProviderError:
    return ProviderError(
        tr(
            "The model wrote a tool call as text, so it was not run. Turn on the server's tool parser "
            "(vLLM: --enable-auto-tool-choice --tool-call-parser; llama.cpp: --jinja), or try again.",
            "模型把工具调用写成了普通文本，因此没有执行。请开启服务端的工具解析"
            "（vLLM：--enable-auto-tool-choice --tool-call-parser；llama.cpp：--jinja），或重试。",
        )
    )
