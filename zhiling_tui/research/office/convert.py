"""Converting an Office file in a child process, which a hostile archive can fill or hang without harm."""

import asyncio
import json
from pathlib import Path

from zhiling_tui.base.child import child_command, child_process
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import storable

TIME_LIMIT = 60.0
EXPANDED_LIMIT_MB = 200  # of the text parts; pictures are never unpacked
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


def is_office_file(name: str) -> bool:
    return name.lower().endswith((".docx", ".pptx", *SHEETS))


async def office_text(source: Path, name: str) -> str:
    """Markdown, with a paragraph or a table's row on each line."""
    command = child_command("zhiling_tui.research.office.child", seconds=TIME_LIMIT)
    try:
        async with child_process(*command, source, Path(name).suffix.lower()) as child:
            output, _ = await asyncio.wait_for(child.communicate(), TIME_LIMIT)
        kind, value = json.loads(output) if output else ("problem", "large")  # it ran out of memory
    except TimeoutError:
        kind, value = "problem", "large"
    if kind == "text":
        return storable(value)
    cause = {
        "large": tr(
            f"it expands past the limit of {EXPANDED_LIMIT_MB} MB. Export the part that you need.",
            f"解压后超过 {EXPANDED_LIMIT_MB} MB 的上限。请导出所需的部分。",
        ),
        "damaged": tr(
            "it is damaged, has a password, or is of another format than its name says. Save it again.",
            "文件已损坏、带有密码，或格式与扩展名不符。请重新保存。",
        ),
    }[value]
    raise UserError(tr(f"Cannot read {name}: {cause}", f"无法读取 {name}：{cause}"))
