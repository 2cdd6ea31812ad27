"""The models that Zhiling offers to download, and whether it can run them."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr


@dataclass(frozen=True)
class CatalogModel:
    """A model that Zhiling offers to download."""

    name: str
    title: str
    gigabytes: float
    _describe: Callable[[], str]

    @property
    def description(self) -> str:
        return self._describe()


CHOICES = (
    CatalogModel(
        "unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
        "Qwen3 4B Instruct",
        2.5,
        lambda: tr("Recommended: answers at once, in English or Chinese", "推荐：直接作答，中英文皆可"),
    ),
    CatalogModel(
        "unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf",
        "Qwen3.5 4B",
        2.7,
        lambda: tr("Newer, but thinks first, which is slow on a CPU", "较新，但先思考再作答，在 CPU 上较慢"),
    ),
    CatalogModel(
        "unsloth/Qwen3-1.7B-GGUF/Qwen3-1.7B-Q4_K_M.gguf",
        "Qwen3 1.7B",
        1.1,
        lambda: tr(
            "For machines with little memory; simple tasks only", "适合内存较小的机器，只能做简单任务"
        ),
    ),
)


def installed() -> bool:
    """Whether the `local` extra is there."""
    return all(find_spec(package) for package in ("xllamacpp", "huggingface_hub"))


def require_extra() -> None:
    if not installed():
        raise UserError(
            tr(
                "The embedded model is not installed. Install Zhiling again with its extra: zhiling[local].",
                "尚未安装内置模型组件。请带上可选组件重新安装智灵：zhiling[local]。",
            )
        )
