"""How each vendor's chat completions differ in what they want to be sent."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from zhiling_tui.settings.endpoint import Endpoint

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
    output_limit: int = 0  # only where the vendor's own default is too low
    limits_completion: bool = False  # the limit is `max_completion_tokens`, not `max_tokens`
    tool_stream: bool = False  # must be asked not to hold a call's arguments back
    needs_reasoning: bool = False  # `reasoning_content` on every reply in the history, even if empty
    needs_signatures: bool = False  # on tool calls
    plain_schemas: bool = False  # no `$ref`, and a type on every property
    omits_empty_text: bool = False


_OFF = {"none": _thinking("disabled")}
_ENABLE_THINKING = _switched({"enable_thinking": True}, {"enable_thinking": False})
_KEPT_THINKING = _thinking("enabled", clear_thinking=False)

_GLM_SWITCH = _switched(_KEPT_THINKING, _thinking("disabled")) | {"default": _KEPT_THINKING}
_GLM_LEVELS = {level: _KEPT_THINKING | fields for level, fields in _named(medium="high").items()}

_VENDORS = {
    "openai": Vendor(limits_completion=True),
    "azure": Vendor(limits_completion=True),
    "deepseek": Vendor(_named(medium="high") | _OFF, needs_reasoning=True),
    "kimi": Vendor(
        _named(medium="high") | _OFF,
        needs_reasoning=True,
        plain_schemas=True,
        omits_empty_text=True,
        limits_completion=True,
    ),
    "qwen": Vendor(_ENABLE_THINKING),
    "siliconflow": Vendor(_ENABLE_THINKING),
    "glm": Vendor(_GLM_SWITCH | _GLM_LEVELS | _OFF, tool_stream=True),
    "doubao": Vendor(_named(max="high") | _OFF, output_limit=16384),
    "minimax": Vendor(
        _switched(_thinking("adaptive"), _thinking("disabled")), plain_schemas=True, limits_completion=True
    ),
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
# By vendor and the start of a model's name. The first that matches counts.
_OLDER_MODELS = {
    ("glm", r"glm-(4\.[6-9]|5(\.[01])?(?![.\d]))"): Vendor(_GLM_SWITCH, tool_stream=True),
    ("glm", r"glm-([34]|z1)"): Vendor(_GLM_SWITCH),
}


def vendor_for(endpoint: Endpoint) -> Vendor:
    """With what the server has demanded: only its refusals tell which vendor stands behind a relay."""
    older = (
        vendor
        for (name, models), vendor in _OLDER_MODELS.items()
        if name == endpoint.vendor and re.match(models, endpoint.model, re.IGNORECASE)
    )
    demanded: dict[str, Any] = dict.fromkeys(endpoint.demands, True)
    return replace(next(older, _VENDORS.get(endpoint.vendor, Vendor())), **demanded)
