"""How each vendor's chat completions differ in what they want to be sent."""

from dataclasses import dataclass, field
from typing import Any

Fields = dict[str, Any]


def _named(**renamed: str) -> dict[str, Fields]:
    levels = ("none", "low", "medium", "high", "max")
    return {level: {"reasoning_effort": renamed.get(level, level)} for level in levels}


def _switched(on: Fields, off: Fields) -> dict[str, Fields]:
    return {"none": off} | dict.fromkeys(("low", "medium", "high", "max"), on)


def _thinking(kind: str, **more: Any) -> Fields:
    return {"thinking": {"type": kind, **more}}


@dataclass(frozen=True)
class Vendor:
    """What one vendor wants in a chat completions request."""

    efforts: dict[str, Fields] = field(default_factory=lambda: _named(max="high"))
    output_limit: Fields = field(default_factory=dict)  # only where the vendor's own default is too low
    needs_reasoning: bool = False  # `reasoning_content` on every reply in the history, even if empty
    needs_signatures: bool = False  # on tool calls
    plain_schemas: bool = False  # no `$ref`, and a type on every property
    omits_empty_text: bool = False


_OFF = {"none": _thinking("disabled")}
_ENABLE_THINKING = _switched({"enable_thinking": True}, {"enable_thinking": False})
_KEPT_THINKING = _thinking("enabled", clear_thinking=False)

VENDORS = {
    "deepseek": Vendor(_named(medium="high") | _OFF, needs_reasoning=True),
    "kimi": Vendor(
        _named(medium="high") | _OFF, needs_reasoning=True, plain_schemas=True, omits_empty_text=True
    ),
    "qwen": Vendor(_ENABLE_THINKING),
    "siliconflow": Vendor(_ENABLE_THINKING),
    "glm": Vendor(_switched(_KEPT_THINKING, _thinking("disabled")) | {"default": _KEPT_THINKING}),
    "doubao": Vendor(_named(max="high") | _OFF, output_limit={"max_tokens": 16384}),
    "minimax": Vendor(_switched(_thinking("adaptive"), _thinking("disabled")), plain_schemas=True),
    "openrouter": Vendor(
        {
            level: {"reasoning": {"effort": fields["reasoning_effort"]}}
            for level, fields in _named(max="xhigh").items()
        }
    ),
    "gemini": Vendor(needs_signatures=True),
    "vllm": Vendor(_named(max="high") | {"none": {"chat_template_kwargs": {"enable_thinking": False}}}),
    "llamacpp": Vendor({}),
    "lmstudio": Vendor({}),
}
