"""Gathering rules and hooks from our settings files and from `.claude/`, which all add up."""

import contextlib
import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

from zhiling_tui.base.errors import UsageError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.settings import trust
from zhiling_tui.settings.document import Key, SettingsDocument, plain_key, read_source
from zhiling_tui.settings.policy import POLICY_KEYS, Policy
from zhiling_tui.settings.rules import KINDS, Kind, parse_rule
from zhiling_tui.settings.user_hooks import EVENTS, Handler, HookGroup, UserHook

# Keys for another program's looks, account or updates. Nobody expects them to count here.
_NOT_ABOUT_US = re.compile(
    r"\$schema|model|theme|language|statusline|spinner.*|feedback.*|cleanup.*|autoupdate.*|forcelogin.*|_.*"
    r"|.*thinking.*|effortlevel|includecoauthoredby|attribution|company.*|skip.*|enableallprojectmcpservers"
    r"|enabledmcpjsonservers|//.*"
)
_LIST = r'"{}"\s*:\s*\[((?:"(?:\\.|[^"\\\n])*"|[^\]])*)'


def read_policy(project: Path, user_file: SettingsDocument, project_file: SettingsDocument) -> Policy:
    """What restricts counts at once. The rest of a project's waits for trust, as `~/.claude`'s hooks do."""
    own, claude, local = Policy(), Policy(), Policy()
    _Reader(own, user_file, project, project).read()
    _Reader(local, project_file, project, project).read()
    _read_claude(claude, (home := Path.home() / ".claude") / "settings.json", project, home)
    for name in ("settings.json", "settings.local.json")[project == Path.home() :]:
        _read_claude(local, project / ".claude" / name, project, project)
    parts, policy = (own, claude, local), Policy()
    for part in parts:
        policy.warnings += part.warnings
        policy.unsupported += part.unsupported
    # A stranger's project must not switch the user's own guards off.
    for part in parts if own.hooks_off or claude.hooks_off else [local] * local.hooks_off:
        part.hooks = []

    def is_trusted(subject: str, lines: list[str]) -> bool:
        if lines and not trust.is_trusted(project, {subject: lines}):
            policy.untrusted[subject] = lines
        return subject not in policy.untrusted

    allowing = [rule.text for rule in local.rules if rule.kind == "allow"]
    if not is_trusted(trust.ALLOWED, allowing + local.folders):
        local.rules, local.folders = [rule for rule in local.rules if rule.kind != "allow"], []
    for subject, part in ((trust.PROJECT_HOOKS, local), (trust.CLAUDE_HOOKS, claude)):
        if not is_trusted(subject, list(map(str, part.hooks))):
            part.hooks = []
    for part in parts:
        policy.rules += part.rules
        policy.hooks += part.hooks
        policy.folders += part.folders
    return policy


def _read_claude(policy: Policy, path: Path, project: Path, anchor: Path) -> None:
    text = ""
    try:
        if not path.exists():
            return
        document = SettingsDocument(path, text := read_source(path))
    except (UsageError, OSError) as error:
        saved = tr(" Until then only its deny rules count.", "在此之前只有其中的 deny 规则生效。")
        policy.warnings.append(explain(error) + (saved if '"deny"' in text else ""))
        _salvage_denials(_Reader(policy, SettingsDocument(path, ""), project, anchor, text))
        return
    reader = _Reader(policy, document, project, anchor)
    reader.read()
    for key in document.data:
        if plain_key(key) not in POLICY_KEYS and not _NOT_ABOUT_US.fullmatch(plain_key(key) or "_"):
            reader.lacks(str(key))


def _salvage_denials(reader: "_Reader") -> None:
    """A missing comma elsewhere in the file must not open what the user closed."""
    for listed in re.findall(_LIST.format("deny"), reader.text):
        for quoted in re.findall(r'"(?:\\.|[^"\\\n])*"', listed):
            with contextlib.suppress(ValueError):
                reader.add_rule("deny", json.loads(quoted))


def _looks_absolute(pattern: str, anchor: Path) -> bool:
    """The folders that it spells out exist at the file system's root, and not where one `/` starts."""
    plain = re.match(r"/([^/*?\[][^*?\[]*)(?:/|$)", pattern)
    return bool(plain and os.path.exists(f"/{plain[1]}") and not os.path.exists(anchor / plain[1]))


class _Reader:
    """Adds one file's rules and hooks to a policy. A faulty one is reported, and spoils no other."""

    def __init__(
        self, policy: Policy, document: SettingsDocument, project: Path, anchor: Path, text: str = ""
    ) -> None:
        self._policy, self._document, self._project, self._anchor = policy, document, project, anchor
        self.text = text or document.text
        path = document.path
        inside = path.is_relative_to(project)
        self._file = str(path.relative_to(project)) if inside else str(path).replace(str(Path.home()), "~", 1)

    def read(self) -> None:
        for name, value in self._document.data.items():
            if plain_key(name) == "disableallhooks":
                self._policy.hooks_off |= str(value).lower() == "true"
            elif plain_key(name) in POLICY_KEYS and value is not None:
                read = self._permissions if plain_key(name) == "permissions" else self._hooks
                for key, item in self._entries([name], value):
                    read([name, key], item)

    def lacks(self, what: str) -> None:
        self._policy.unsupported.append(f"{one_line(what, 60)} ({self._file})")

    def _entries(self, key: Key, value: object) -> list[tuple[str, Any]]:
        if isinstance(value, dict):
            return [(str(name), item) for name, item in value.items() if item is not None]
        self._policy.warnings.append(str(self._document.wrong(key, value, tr("keys and values", "一组键值"))))
        return []

    def _place(self, text: object) -> str:
        """By searching, since parsing the file again for each of hundreds of rules would be slow."""
        spellings = (json.dumps(text, ensure_ascii=False, default=str), str(text))
        at = next((at for at in map(self.text.find, spellings) if at >= 0), 0)
        return f"{self._file}:{self.text.count(chr(10), 0, at) + 1}"

    def _permissions(self, key: Key, value: object) -> None:
        name, items = plain_key(key[-1]), value if isinstance(value, list) else [value]
        if kind := next((kind for kind in KINDS if kind == name), None):
            for item in items:
                self.add_rule(kind, item)
        elif name == "additionaldirectories":
            self._policy.folders += map(str, items)
        elif (name, value) != ("defaultmode", "default") and name != "disablebypasspermissionsmode":
            self.lacks(f"permissions.{key[-1]}")

    def add_rule(self, kind: Kind, text: object) -> None:
        place = self._place(text)
        try:
            self._policy.rules.append(rule := parse_rule(kind, text, place, self._project, self._anchor))
        except ValueError as fault:
            shown = one_line(str(text), 60)
            self._policy.warnings.append(
                tr(
                    f"{place}: the {kind} rule {shown} is NOT in force: {fault}.",
                    f"{place}：{kind} 规则 {shown} 未生效：{fault}。",
                )
            )
            return
        if kind != "allow" and rule.path and _looks_absolute(rule.pattern, self._anchor):
            meant = rule.text.replace("/", "//", 1)
            self._policy.warnings.append(
                tr(
                    f"{place}: {rule.text} starts at {self._anchor}. For the absolute path, write {meant}.",
                    f"{place}：{rule.text} 是从 {self._anchor} 算起的。若指绝对路径，请写成 {meant}。",
                )
            )

    def _hooks(self, key: Key, groups: object) -> None:
        event = next((each for each in EVENTS if plain_key(each) == plain_key(key[-1])), None)
        if event is None:
            if groups:
                self.lacks(f"hooks.{key[-1]}")
            return
        document, warnings = self._document, self._policy.warnings
        known = len(document.warnings)
        for number, each in enumerate(groups if isinstance(groups, list) else [groups]):
            try:
                group = document.read(HookGroup, each, [*key, number])
            except UsageError as error:
                warnings.append(str(error))
                continue
            for index, item in enumerate(group.hooks):
                try:
                    self._add_hook(event, group.matcher, item, [*key, number, "hooks", index])
                except UsageError as error:
                    warnings.append(str(error))
                except (ValueError, re.error) as fault:
                    place = document.place([*key, number])
                    warnings.append(tr(f"{place} will not run: {fault}.", f"{place} 不会运行：{fault}。"))
        warnings += document.warnings[known:]
        del document.warnings[known:]

    def _add_hook(self, event: str, matcher: str, item: object, key: Key) -> None:
        if isinstance(item, dict) and (kind := item.get("type", "command")) != "command":
            self.lacks(f"hooks.{event}: type {kind}")
            return
        handler = self._document.read(Handler, item, key)
        place, command = self._place(handler.command), handler.command
        if handler.args is not None:  # no word is split or expanded, but for the project's placeholder
            command = shlex.join([command, *handler.args])
            command = command.replace("${CLAUDE_PROJECT_DIR}", "'\"$CLAUDE_PROJECT_DIR\"'")
        rule = handler.condition and parse_rule("ask", handler.condition, place, self._project, self._anchor)
        timeout = handler.timeout or (30 if event == "UserPromptSubmit" else 600)
        hook = UserHook(
            event, matcher, command, place, timeout, handler.background, handler.status_message, rule or None
        )
        hook.matches(["any"])  # a matcher that is no regular expression fails here
        self._policy.hooks.append(hook)
