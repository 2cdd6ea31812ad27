"""English and Chinese. Both wordings stand side by side where they are used, so neither can be missing."""

import os

_chinese = False


def choose_language(setting: str | None = None) -> None:
    """Follow ZHILING_LANG, else the `language` setting, else the locale."""
    global _chinese
    locale = os.environ.get("LC_ALL") or os.environ.get("LC_MESSAGES") or os.environ.get("LANG", "")
    _chinese = (os.environ.get("ZHILING_LANG") or setting or locale).strip().lower().startswith("zh")


def language() -> str:
    return "zh" if _chinese else "en"


def tr(english: str, chinese: str) -> str:
    return chinese if _chinese else english


def count_files(count: int) -> str:
    return tr(f"{count} file{'' if count == 1 else 's'}", f"{count} 个文件")


def count_hooks(count: int) -> str:
    return tr(f"{count} debug hook{'' if count == 1 else 's'}", f"{count} 个调试钩子")
