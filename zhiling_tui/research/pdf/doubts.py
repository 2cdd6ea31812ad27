"""Pages whose text cannot be trusted. Each says so itself, so the warning is cached and read with it."""

import os
import re
import shlex
import sys
from importlib.util import find_spec

from zhiling_tui.base.language import tr

_LOOK = "Check it with read_file(as_image=true), and tell the user if you rely on this page.]"
MISSING_FONT = f"[Warning: text here is missing or wrong, because the PDF does not embed its font. {_LOOK}"
SYMBOLS = (
    "[Warning: the PDF names some symbols on this page wrongly or not at all. ⟦x⟧ is a guess from the shape, "
    f"and \ufffd is unknown. {_LOOK}"
)
GARBLED = f"[Warning: this page's text layer is nonsense, and is left out. {_LOOK}"
SCANNED = f"[Warning: this page is a scan or a picture, and its text was not read. {_LOOK}"
OCR = f"[Warning: this text was read by OCR, which misreads digits, decimal points and symbols. {_LOOK}"
DAMAGED = "[Warning: this page is damaged and could not be read.]"
BLANK = "[This page is blank.]"
UNREAD = (GARBLED, SCANNED)  # what OCR can mend
OCR_PAGES = 100  # of one document, at some seconds each
GUESS = re.compile("⟦(.)⟧")
_PAGES_NAMED = 20


def _causes() -> dict[str, str]:
    return {
        MISSING_FONT: tr("the PDF does not embed its font", "PDF 没有嵌入所用字体"),
        SYMBOLS: tr("the PDF names some symbols wrongly or not at all", "PDF 中部分符号的编码有误或缺失"),
        GARBLED: tr("the text layer is nonsense", "文字层是乱码"),
        SCANNED: tr("it is a scan or a picture", "这是扫描件或图片"),
        OCR: tr("it was read by OCR, which makes mistakes", "文字由 OCR 识别，可能有误"),
        DAMAGED: tr("the page is damaged", "页面已损坏"),
    }


def doubt_about(page: str) -> str:
    """Why its text cannot be trusted, for the user. Empty if it can."""
    return next((cause for warning, cause in _causes().items() if warning in page), "")


def without_warnings(page: str) -> str:
    for note in (*_causes(), BLANK):
        page = page.replace(note, "")
    return page


def warning_for(name: str, pages: list[str]) -> str:
    """For the user: each cause with its pages. Empty if every page can be trusted."""
    parts = []
    for warning, cause in _causes().items():
        if numbers := [str(number) for number, page in enumerate(pages, 1) if warning in page]:
            listed = ", ".join(numbers[:_PAGES_NAMED]) + (", …" if len(numbers) > _PAGES_NAMED else "")
            parts.append(
                tr(
                    f"{name}: text is missing or wrong on page(s) {listed}, because {cause}.",
                    f"{name}：第 {listed} 页的文字有缺失或错误，因为{cause}。",
                )
                if warning != OCR
                else tr(f"{name}: on page(s) {listed}, {cause}.", f"{name}：第 {listed} 页的{cause}。")
            )
    if has_unread(pages):
        limit = tr(f"OCR reads at most {OCR_PAGES} pages a file.", f"每个文件最多识别 {OCR_PAGES} 页。")
        parts += [how_to_get_ocr()] if not has_ocr() else [limit] if len(pages) > OCR_PAGES else []
    return " ".join(parts)


def has_unread(pages: list[str]) -> bool:
    return any(warning in page for page in pages for warning in UNREAD)


def has_ocr() -> bool:
    return os.environ.get("ZHILING_OCR") != "off" and all(map(find_spec, ("rapidocr", "onnxruntime")))


def how_to_get_ocr() -> str:
    """It names the extra's own packages, since Zhiling may have come from a clone or a wheel that is gone."""
    python = shlex.quote(sys.executable)
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    command = f"{installer} 'rapidocr>=3.10' onnxruntime"
    unset = tr(", and unset ZHILING_OCR", "，并取消 ZHILING_OCR") * ("ZHILING_OCR" in os.environ)
    return tr(f"For offline OCR, run `{command}`{unset}.", f"如需离线文字识别，请运行 `{command}`{unset}。")
