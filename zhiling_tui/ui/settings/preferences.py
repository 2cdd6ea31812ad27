"""The settings screen: the common keys, custom modes, and the question of trust. Comments in files stay."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import config_home, private_folder
from zhiling_tui.modes.custom import INSTRUCTIONS_LIMIT, POLICIES, ModeDefinition, new_mode_file
from zhiling_tui.modes.mode import MAIN_IDS, Mode, builtin, normalise
from zhiling_tui.settings.load import settings_file
from zhiling_tui.tools.registry import Toolset
from zhiling_tui.tools.tool import Effect
from zhiling_tui.ui.terminal.editor import edit_bytes, edit_file
from zhiling_tui.ui.theme import Palette, colours_of, load_theme, theme_files, themes_folder
from zhiling_tui.ui.widgets.dialogs import Choice, ask_text, pick
from zhiling_tui.ui.workspace import Workspace

Step = Callable[[], Awaitable[object]]


def _switch(on: bool) -> str:
    return tr("on", "开") if on else tr("off", "关")


def powers(toolset: Toolset) -> str:
    """What a mode may do, from the tools that it really has."""
    effects = {tool.effect for tool in toolset.tools}
    if not effects & {Effect.WRITE, Effect.RUN}:
        return tr("reads only", "只读")
    words = [tr("reads", "读取")]
    if Effect.WRITE in effects:
        words.append(tr("plans", "计划") if toolset.planning else tr("edits", "修改"))
    if any(tool.name == "run_shell" for tool in toolset.tools):
        words.append(tr("runs", "运行"))
    return tr(", ", "、").join(words)


async def _menu(workspace: Workspace, title: str, note: str, rows: Callable[[], list[Choice[Step]]]) -> None:
    """Each step saves as it goes; the list comes back with the new values until it is closed."""
    at, problem = 0, ""
    while (choices := rows()) and (step := await pick(workspace.app, title, choices, problem or note, at)):
        at, problem = [choice.value for choice in choices].index(step), ""
        try:
            await step()
        except UserError as error:
            problem = f"✗ {error}"
        await workspace.setup.reload()


async def show_settings(workspace: Workspace) -> None:
    app, path = workspace.app, await asyncio.to_thread(settings_file, config_home())

    async def save(key: str, value: object) -> None:
        await workspace.setup.save(key, value)

    async def save_picked(key: str, title: str, names: dict[str, str]) -> None:
        if value := await pick(app, title, [Choice(value, name) for value, name in names.items()]):
            await save(key, value)

    async def save_typed(key: str, title: str, now: str, empty: str) -> None:
        if (value := await ask_text(app, title, value=now, placeholder=empty)) is not None:
            await save(key, value)

    async def edit() -> None:
        await asyncio.to_thread(private_folder, path.parent)
        await edit_file(app, path)

    def rows() -> list[Choice[Step]]:
        settings, endpoint = workspace.configuration.settings, workspace.setup.endpoint
        web, board, background = (
            settings.web_access,
            settings.agent_task_board_mode_enabled,
            settings.background_agent_model,
        )
        language, helper = tr("Language", "语言"), tr("Background model", "后台模型")
        languages, same = {"en": "English", "zh": "中文"}, tr("the session's", "同会话模型")
        return [
            Choice(
                partial(_choose_model, workspace),
                tr("Model", "模型"),
                "",
                endpoint.model.rpartition("/")[2] if endpoint else "",
            ),
            Choice(
                partial(save_typed, "backgroundAgentModel", helper, background, same),
                helper,
                tr("writes titles", "用于生成标题"),
                background or same,
            ),
            Choice(
                partial(save_picked, "language", language, languages),
                language,
                tr("from the next start", "下次启动时生效"),
                languages.get(settings.language or "", tr("the locale's", "跟随系统")),
            ),
            Choice(
                partial(choose_theme, workspace),
                tr("Theme", "主题"),
                "",
                settings.theme,
            ),
            Choice(
                partial(save, "agentAllowWebAccess", not web),
                tr("Web access", "联网"),
                tr("search, pages and the literature", "搜索、网页与文献检索"),
                _switch(web),
            ),
            Choice(
                partial(save, "agentTaskBoardModeEnabled", not board),
                tr("Task board", "任务看板"),
                tr("cards that all sessions share", "所有会话共用的任务卡片"),
                _switch(board),
            ),
            Choice(
                partial(show_custom_modes, workspace),
                tr("Custom modes…", "自定义模式…"),
                "",
                str(len(workspace.configuration.modes.custom.modes)),
            ),
            Choice(
                edit,
                tr("Edit the file…", "编辑设置文件…"),
                tr("every key, in $EDITOR", "用 $EDITOR 编辑全部设置"),
            ),
        ]

    await _menu(
        workspace,
        tr("Settings", "设置"),
        tr(
            f"Saved in {path}. A project's own settings go over these.",
            f"保存在 {path}。如果项目另有设置，以项目的为准。",
        ),
        rows,
    )


async def _choose_model(workspace: Workspace) -> None:
    from zhiling_tui.ui.settings.model_choice import switch_model  # the mode picker need not load providers

    await switch_model(workspace)


async def choose_theme(workspace: Workspace, name: str = "") -> None:
    """The screen takes on the theme under the cursor, and keeps it only if it is chosen."""
    setup, colours = workspace.setup, colours_of(workspace.app)
    loaded: dict[str, Palette] = {}

    def choice(name: str) -> Choice[str]:
        try:
            loaded[name] = load_theme(name, colours)
        except (UserError, OSError) as error:
            return Choice(name, name, explain(error).removeprefix(f"{themes_folder()}/"), role="error")
        return Choice(name, name)

    def preview(name: str) -> None:
        setup.show_theme(loaded.get(name, setup.theme))

    try:
        if not name:
            choices = await asyncio.to_thread(lambda: [choice(each) for each in theme_files()])
            now = workspace.configuration.settings.theme.lower()
            at = next((index for index, each in enumerate(choices) if each.value == now), 0)
            note = tr(f"Your own go in {themes_folder()}", f"自定义主题请放在 {themes_folder()}")
            name = await pick(workspace.app, tr("Theme", "主题"), choices, note, at, preview) or ""
        if name:
            await asyncio.to_thread(load_theme, name)  # a broken one is not saved
            await setup.save("theme", name)
    finally:
        setup.show_theme(setup.theme)


async def show_custom_modes(workspace: Workspace) -> None:
    def rows() -> list[Choice[Step]]:
        modes = workspace.configuration.modes.custom.modes.values()
        edits: list[Choice[Step]] = [
            Choice(
                partial(_edit_mode, workspace, mode.id),
                mode.name,
                mode.description,
                builtin(mode.base).name,
                "mode.custom",
            )
            for mode in modes
        ]
        return [*edits, Choice(partial(_new_mode, workspace), tr("New mode…", "新建模式…"))]

    await _menu(workspace, tr("Custom modes", "自定义模式"), "", rows)


async def _new_mode(workspace: Workspace) -> None:
    app, title = workspace.app, tr("New mode", "新建模式")
    if not (
        mode_id := normalise(
            await ask_text(app, title, placeholder=tr("its id, such as reviewer", "模式的 id，例如 reviewer"))
            or ""
        )
    ):
        return
    fault = workspace.configuration.modes.custom.fault(mode_id)
    if fault or not re.fullmatch(r"\w[\w-]{0,39}", mode_id):
        raise UserError(
            fault
            or tr(
                "An id has up to 40 letters, digits, - and _.",
                "id 最多 40 个字符，只能含文字、数字、- 和 _。",
            )
        )
    places: list[Choice[Path]] = [
        Choice(config_home(), tr("For all my projects", "用于我的所有项目")),
        Choice(workspace.project / ".zhiling", tr("For this project", "仅用于本项目"), ".zhiling/modes/"),
    ]
    if folder := await pick(app, title, places):
        await asyncio.to_thread(new_mode_file, folder, mode_id)
        await workspace.setup.reload()
        await _edit_mode(workspace, mode_id)


async def _edit_mode(workspace: Workspace, mode_id: str) -> None:
    app, custom = workspace.app, workspace.configuration.modes.custom
    if mode_id not in custom.entries and (mode := custom.modes.get(mode_id)) and mode.source:
        await edit_file(app, mode.source)  # an agent file, or one that has a fault now
        return

    async def rename(entry: ModeDefinition) -> None:
        if name := await ask_text(app, tr("Name", "名称"), value=entry.definition.name):
            await asyncio.to_thread(entry.save, "name", name)

    async def rebase(entry: ModeDefinition, mode: Mode) -> None:
        choices = [
            Choice(base.id, base.name, base.description, role=f"mode.{base.id}")
            for base in map(builtin, MAIN_IDS)
        ]
        if base := await pick(app, tr("Based on", "基于"), choices, start=MAIN_IDS.index(mode.base)):
            await asyncio.to_thread(
                entry.save, "toolPolicy", next(name for name, id in POLICIES.items() if id == base)
            )

    async def write(entry: ModeDefinition) -> None:
        if not entry.key:
            return await edit_file(app, entry.document.path)
        text = (await edit_bytes(app, "instructions.md", entry.definition.markdown.encode())).decode(
            "utf-8-sig", "replace"
        )
        if text != entry.definition.markdown:
            await asyncio.to_thread(entry.save, "markdown", text)
        return None

    def rows() -> list[Choice[Step]]:
        custom = workspace.configuration.modes.custom
        if (mode := custom.modes.get(mode_id)) is None or mode_id not in custom.entries:
            return []
        entry = custom.entries[mode_id]
        reuses, length = entry.definition.reuse_builtin_instructions, len(entry.definition.markdown)
        return [
            Choice(
                partial(write, entry),
                tr("Instructions…", "指令…"),
                tr("in $EDITOR", "用 $EDITOR 编辑"),
                f"{length:,} / {INSTRUCTIONS_LIMIT:,}",
            ),
            Choice(partial(rename, entry), tr("Name", "名称"), "", mode.name),
            Choice(
                partial(rebase, entry, mode),
                tr("Based on", "基于"),
                tr("its tools and flows", "沿用其工具和流程"),
                builtin(mode.base).name,
            ),
            Choice(
                partial(asyncio.to_thread, entry.save, "reuseBuiltinInstructions", not reuses),
                tr("Its instructions too", "沿用其指令"),
                tr("put before yours", "放在你的指令之前"),
                _switch(reuses),
            ),
        ]

    source = workspace.configuration.modes.stored(mode_id).source
    await _menu(workspace, mode_id, tr(f"Saved in {source}", f"保存在 {source}"), rows)
