"""From a path or a Hugging Face name to a GGUF file on this machine."""

import asyncio
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from zhiling_tui.base.child import child_command, child_process
from zhiling_tui.base.errors import UserError, os_cause
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.local.catalog import require_extra
from zhiling_tui.providers.local.environment import DOWNLOADING, inherited

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?<!\.gguf)(?::([\w.-]+)|/(.+\.gguf))?", re.IGNORECASE)


async def fetch(spec: str, progress: Callable[[int, int], None]) -> Path:
    """`spec` is a path, `org/repo`, `org/repo:Q4_K_M` or `org/repo/file.gguf`. An existing file wins."""
    spec = spec.strip()
    name = _HUB_NAME.fullmatch(spec)
    if name and not await asyncio.to_thread(os.path.isfile, spec):
        require_extra()
        spec = await _download(name[1], name[2] or name[3] or "", progress)
    return await asyncio.to_thread(_checked, spec)


def _checked(spec: str) -> Path:
    path = Path(os.path.expanduser(spec)).absolute()
    shown = one_line(spec)
    if not os.path.isfile(path):
        raise UserError(_unknown(shown))
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise UserError(
            tr(
                f"Cannot read {shown}: {os_cause(error)}. Mend that or choose another model.",
                f"无法读取 {shown}：{os_cause(error)}。请解决后重试，或换一个模型。",
            )
        ) from error
    if magic != b"GGUF":
        raise UserError(
            tr(
                f"{shown} is not a GGUF model. Delete it and download it again, or choose another model.",
                f"{shown} 不是 GGUF 模型。请删除后重新下载，或换一个模型。",
            )
        )
    return path


async def _download(repository: str, wanted: str, progress: Callable[[int, int], None]) -> str:
    command = child_command(f"{__package__}.hub_process", seconds=None)
    async with child_process(*command, repository, wanted, env=inherited(DOWNLOADING)) as process:
        assert process.stdin and process.stdout
        try:
            async for line in process.stdout:
                match json.loads(line):
                    case {"done": done, "total": total}:
                        progress(done, total)
                    case {"path": str(path)}:
                        return path
                    case {"problem": problem, "detail": detail}:
                        raise UserError(_explain(problem, one_line(detail), repository, one_line(wanted)))
        finally:
            process.stdin.close()  # asks it to stop, so that it can remove its partial file
            await process.communicate()
    raise UserError(
        tr(
            f"The download of {repository} stopped (status {process.returncode}). Try again.",
            f"{repository} 的下载意外中止（状态 {process.returncode}）。请重试。",
        )
    )


def _unknown(name: str) -> str:
    return tr(
        f'There is no model file "{name}". Give the path of a .gguf file, or a Hugging Face name: org/repo.',
        f"找不到模型文件“{name}”。请给出 .gguf 文件的路径，或 Hugging Face 名称（org/repo）。",
    )


def _explain(problem: str, detail: str, repository: str, wanted: str) -> str:
    name = f"{repository} {wanted}".strip()
    match problem:
        case "name":
            return _unknown(repository)
        case "no model":
            kind = f"{wanted} GGUF".strip()
            return tr(
                f"{repository} has no {kind} file. Check its file list, or choose another model.",
                f"{repository} 中没有 {kind} 文件。请查看它的文件列表，或换一个模型。",
            )
        case "refused":
            return tr(
                f"Hugging Face does not offer {name} ({detail}). "
                "Check the name, set HF_TOKEN if the model is gated, or choose another.",
                f"Hugging Face 未提供 {name}（{detail}）。"
                "请检查名称，受限模型需设置 HF_TOKEN，或换一个模型。",
            )
        case "disk":
            return tr(
                f"Cannot save the model in {detail}. Make room, or set HF_HOME to another folder.",
                f"无法把模型保存到 {detail}。请腾出空间，或用 HF_HOME 指定其他文件夹。",
            )
    return tr(
        f"Cannot download {repository} ({detail}). "
        "Check the network; in mainland China, set HF_ENDPOINT to a mirror such as https://hf-mirror.com",
        f"无法下载 {repository}（{detail}）。"
        "请检查网络；在中国大陆可将 HF_ENDPOINT 设为镜像，如 https://hf-mirror.com",
    )
