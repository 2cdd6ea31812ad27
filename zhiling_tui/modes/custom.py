"""Custom modes, from settings and from files. One that is wrong is left out, and the others load."""

import contextlib
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.markdown_files import markdown_files, stays_in
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.modes.mode import MAIN_IDS, SUB_SESSION_IDS, Mode, builtin, normalise
from zhiling_tui.settings.document import Key, SettingsDocument, split_front_matter
from zhiling_tui.settings.load import Loaded
from zhiling_tui.settings.save import save_value

INSTRUCTIONS_LIMIT = 65_536
POLICIES = {"full": "agent", "readonly": "ask"} | {mode_id: mode_id for mode_id in MAIN_IDS}


class Definition(Struct, rename="camel"):
    """The fields of a custom mode, as the user writes them."""

    id: str = ""
    name: str = ""
    description: str = ""
    markdown: str = ""
    tool_policy: Any = "full"
    reuse_builtin_instructions: bool = False


@dataclass
class ModeDefinition:
    """A custom mode's definition, and where it is stored.

    It is at `key` in a settings file or, with no key, in a file of its own.
    """

    definition: Definition
    document: SettingsDocument
    key: Key

    def save(self, field: str, value: object) -> None:
        save_value(self.document.path, [*self.key, field], value)


def new_mode_file(folder: Path, mode_id: str) -> Path:
    path = folder / "modes" / f"{mode_id}.md"
    if path.exists():
        raise UsageError(
            tr(
                f"{path} exists already. Mend it, or choose another id.",
                f"{path} 已存在。请修改它，或换一个 id。",
            )
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    front = {"name": mode_id, "toolPolicy": "full", "reuseBuiltinInstructions": True}
    write_atomically(path, f"---\n{yaml.safe_dump(front, allow_unicode=True, sort_keys=False)}---\n".encode())
    return path


class CustomModes:
    """The custom modes loaded from settings and mode files, with the faults of those left out.

    The user's come before the project's, so a project cannot take over the id of one.
    """

    def __init__(self, project: Path, loaded: Loaded, last: "CustomModes | None") -> None:
        self.modes: dict[str, Mode] = {}
        self.entries: dict[str, ModeDefinition] = {}
        self.warnings: list[str] = []
        self.ignored_keys: list[str] = []  # of agent files
        self._broken: set[tuple[Path | None, str | None]] = set()
        for document, items in loaded.custom_modes:
            for index, item in enumerate(items):
                with self._reporting(document.path, item.get("id") if isinstance(item, dict) else ""):
                    self._add(document, ["customAgentModes", index], item)
            for path in _mode_files(document.path.parent / "modes"):
                with self._reporting(path, None):
                    _require_own(path, None if loaded.custom_modes[0][0] is document else project)
                    front, body = split_front_matter(path)
                    self._add(
                        front, [], {"id": path.stem} | front.data | ({"markdown": body} if body else {})
                    )
        for root in dict.fromkeys([project, Path.home()]):  # of these the project's win, as elsewhere
            for path in markdown_files(root / ".claude/agents"):
                with self._reporting(path, None):
                    _require_own(path, None if root == Path.home() else root)
                    self._add_agent(path)
        if last:
            self._keep_last_good(last)

    def _add_agent(self, path: Path) -> None:
        from zhiling_tui.modes.agent_files import read_agent_file  # most starts have none

        mode, ignored = read_agent_file(path)
        if mode is None or (mode.id in self.modes and mode.id not in self.entries):
            return
        if fault := self.fault(mode.id, len(mode.instructions)):
            raise UsageError(tr(f"{path} is left out: {fault}.", f"已跳过 {path}：{fault}。"))
        self.modes[mode.id] = mode
        self.ignored_keys += ignored

    @contextlib.contextmanager
    def _reporting(self, path: Path, mode_id: object) -> Iterator[None]:
        try:
            yield
        except (UsageError, OSError) as error:
            self.warnings.append(str(error))
            self._broken.add((path, normalise(mode_id) if isinstance(mode_id, str) else None))

    def _keep_last_good(self, last: "CustomModes") -> None:
        for mode in last.modes.values():
            own_file = mode.source and mode.source.suffix.lower() == ".md"
            if (mode.source, None if own_file else mode.id) in self._broken and mode.id not in self.modes:
                self.modes[mode.id] = mode  # with no entry, since its place in the file is unknown

    def _add(self, document: SettingsDocument, key: Key, data: object) -> None:
        known = len(document.warnings)
        definition = document.read(Definition, data, key)
        self.warnings += document.warnings[known:]
        mode_id, markdown = normalise(storable(definition.id)), definition.markdown
        if fault := self.fault(mode_id, len(markdown)):
            place, name = document.place(key), one_line(mode_id or definition.name, 40)
            raise UsageError(
                tr(
                    f"{place}: the mode “{name}” is left out: {fault}.",
                    f"{place}：已跳过模式“{name}”：{fault}。",
                )
            )
        policy = definition.tool_policy if isinstance(definition.tool_policy, str) else ""
        policy = normalise(unicodedata.normalize("NFKC", policy)).replace("只读", "readonly")
        # "read-only" must never be taken for something invalid, which gets every tool.
        if (base_id := POLICIES.get("".join(filter(str.isalpha, policy)))) is None:
            place, choices = document.place([*key, "toolPolicy"]), ", ".join(POLICIES)
            self.warnings.append(
                tr(
                    f"{place} of “{mode_id}” is none of {choices}; full is used.",
                    f"{place}：“{mode_id}”的取值不是 {choices} 之一，已按 full 处理。",
                )
            )
        base, name = builtin(base_id or "agent"), one_line(definition.name, 40) or mode_id
        if normalise(name) in (each.lower() for id in MAIN_IDS for each in builtin(id).names):
            name = f"{name} ({mode_id})"  # or it could pass for the built-in mode
        parts = [base.instructions, markdown] if definition.reuse_builtin_instructions else [markdown]
        description = one_line(definition.description or markdown, 80)
        self.entries[mode_id] = ModeDefinition(definition, document, key)
        self.modes[mode_id] = replace(
            base,
            id=mode_id,
            names=(name, name),
            descriptions=(description, description) if description else base.descriptions,
            instructions="\n\n".join(parts).strip(),
            source=document.path,
        )

    def fault(self, mode_id: str, length: int = 0) -> str:
        if not mode_id:
            return tr("it has no id", "缺少 id")
        if mode_id in (*MAIN_IDS, *SUB_SESSION_IDS):
            return tr("a built-in mode has that id", "与内置模式的 id 相同")
        if mode_id in self.modes:
            first = self.modes[mode_id].source
            return tr(f"that id is already used in {first}", f"该 id 已在 {first} 中使用")
        if length > INSTRUCTIONS_LIMIT:
            return tr(
                f"its instructions have {length:,} characters, over the limit of {INSTRUCTIONS_LIMIT:,}",
                f"指令有 {length:,} 个字符，超过了 {INSTRUCTIONS_LIMIT:,} 的上限",
            )
        return ""


def _require_own(path: Path, project: Path | None) -> None:
    if project and not stays_in(path, project):
        raise UsageError(
            tr(f"{path} is left out: it links out of the project.", f"已跳过 {path}：它链接到项目之外。")
        )


def _mode_files(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(
            path for path in folder.iterdir() if path.suffix.lower() == ".md" and path.name[0] not in ".#"
        )
    return []
