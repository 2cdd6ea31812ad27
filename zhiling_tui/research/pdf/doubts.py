"""Pages whose text is incomplete. Each says so itself, so the warning is cached and read with it."""

from zhiling_tui.base.language import tr

MISSING_FONT = (
    "[Warning: some text on this page is missing or wrong, because the PDF does not embed its font. "
    "Tell the user if you rely on this page.]"
)
_PAGES_NAMED = 20


def font_warning(name: str, pages: list[str]) -> str:
    """For the user. Empty if no page lacks a font."""
    numbers = [str(number) for number, page in enumerate(pages, 1) if MISSING_FONT in page]
    if not numbers:
        return ""
    listed = ", ".join(numbers[:_PAGES_NAMED]) + (", …" if len(numbers) > _PAGES_NAMED else "")
    return tr(
        f"{name}: text is missing or wrong on page(s) {listed}, because "
        "the PDF does not embed its font. Get a copy with embedded fonts.",
        f"{name}：第 {listed} 页的文字有缺失或错误，因为 PDF 没有嵌入所用字体。请换用嵌入了字体的版本。",
    )
