"""Long texts in the prompt. Wrapping a megabyte takes seconds, so a label stands for each until sent."""

import re

from zhiling_tui.base.language import tr

LONGEST_SHOWN = 20_000  # characters
_LABEL = re.compile(r"⟦[^⟦⟧\n]{1,60}⟧")


class Pastes:
    """The long texts that labels in the prompt stand for."""

    def __init__(self) -> None:
        self._labels: dict[str, str] = {}  # by their text

    def fold(self, text: str) -> str:
        if len(text) <= LONGEST_SHOWN:
            return text
        number, size = len(self._labels) + 1, f"{len(text):,}"
        label = tr(f"⟦text {number}: {size} characters⟧", f"⟦文本 {number}：{size} 个字符⟧")
        return self._labels.setdefault(text, label)

    def unfold(self, shown: str) -> str:
        texts = {label: text for text, label in self._labels.items()}
        return _LABEL.sub(lambda label: texts.get(label[0], label[0]), shown) if texts else shown
