"""Reading a page's picture, with the `ocr` extra. Its models come in its wheel, so nothing is fetched."""

import os
from functools import cache
from typing import Any

from zhiling_tui.research.pdf.runs import Run

_LONGEST_SIDE = 2400  # in pixels; small print in a table needs them
_MOST_THREADS = 4  # a login node has many cores, and many users


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    threads = min(_MOST_THREADS, os.cpu_count() or 1)
    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.max_side_len": _LONGEST_SIDE,
            "EngineConfig.onnxruntime.intra_op_num_threads": threads,
        }
    )


def recognise(page: Any) -> tuple[int, list[Run]]:
    """By how many quarters the page's text is turned, and its runs, placed as the page's own would be."""
    page.set_rotation(0)  # only in memory
    scale = _LONGEST_SIDE / max(page.get_size())
    picture = page.render(scale=scale).to_pil().convert("RGB")
    turn = _turn_of(picture)
    result = _engine()(picture.rotate(-90 * turn, expand=True), use_det=True, use_cls=False, use_rec=True)
    left, bottom, right, top = page.get_bbox()
    x0, y0 = ((left, -top), (bottom, left), (-right, bottom), (-top, -right))[turn]
    runs = []
    for corners, text in zip(result.boxes if result.txts else (), result.txts or (), strict=True):
        (x1, y1), (x2, y2) = corners.min(axis=0) / scale, corners.max(axis=0) / scale
        size, baseline = float(y2 - y1), float(y0 + y1 + 0.75 * (y2 - y1))
        if text.strip():
            runs.append(
                Run(float(x0 + x1) + 1, float(x0 + x2) - 1, baseline, size, False, False, text.strip())
            )
    # The boxes' heights are too rough to tell a heading by.
    usual = 0.8 * sorted(run.size for run in runs)[len(runs) // 2] if runs else 0
    for run in runs:
        run.size = usual
    return turn, runs


def _turn_of(picture: Any) -> int:
    """Lines run along their longer side. Which end is up shows in how surely a few of them are read."""
    small = picture.reduce(2)
    boxes = _engine()(small, use_det=True, use_cls=False, use_rec=False).boxes
    areas = [(*box.min(axis=0), *box.max(axis=0)) for box in ([] if boxes is None else boxes)]
    lean = sum((x2 - x1) - (y2 - y1) for x1, y1, x2, y2 in areas)
    longest = sorted(areas, key=lambda a: ((a[2] - a[0]) - (a[3] - a[1])) * -lean)[:4]

    def sureness(turn: int) -> float:
        lines = (
            picture.crop([2 * int(at) for at in area]).rotate(-90 * turn, expand=True) for area in longest
        )
        results = (_engine()(line, use_det=False, use_cls=False, use_rec=True) for line in lines)
        return sum(float(sum(result.scores or ())) * len("".join(result.txts or ())) for result in results)

    return max((0, 2) if lean >= 0 else (1, 3), key=sureness)
