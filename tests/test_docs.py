"""The manual's tables against the code, in both directions."""

import re
from pathlib import Path

import msgspec

from zhiling_tui.cli.arguments import grammar
from zhiling_tui.settings.schema import Settings
from zhiling_tui.settings.trust import needs_trust
from zhiling_tui.ui.actions import ACTIONS
from zhiling_tui.ui.key_names import possible_keys
from zhiling_tui.ui.keymap import NO_KEY, bindings, load_screens

DOCS = Path(__file__).parent.parent / "docs"


def rows(page, heading):
    """Of every table whose first column has this heading."""
    tables = re.findall(rf"(?m)^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", (DOCS / page).read_text())
    return [re.split(r"(?<!\\)\|", row)[1:-1] for table in tables for row in table.splitlines()]


def code(cell):
    return re.findall("`([^`]+)`", cell)


def test_settings():
    fields = msgspec.structs.fields(Settings)
    assert sorted(key for row in rows("settings.md", "Key") for key in code(row[0])) == sorted(
        field.encode_name for field in fields
    )
    trust = (DOCS / "settings.md").read_text().partition("## Trust")[2]
    always = {
        f.encode_name
        for f in fields
        if not re.match("agent_allow|tools", f.name) and needs_trust(f.name, "", {})
    }
    assert set(code(trust)) & {field.encode_name for field in fields} == always | {"tools"}


def test_keys():
    load_screens()
    assert {
        id: [possible_keys()[key] for key in code(keys)]
        for row in rows("keys.md", "Id")
        for id, keys in zip(code(row[0]), row[1].split(", "), strict=True)
    } == {each.id: each.key.split(",") for _, each in bindings() if each.id and each.key != NO_KEY}


def test_slash_commands():
    listed = [name for row in rows("workspace.md", "Command") for name in re.findall("`/([a-z]+)", row[0])]
    assert sorted(listed) == sorted(ACTIONS)


def test_command_line():
    listed = {
        re.match("zhiling( [a-z]+)*", usage)[0]: set(re.findall("--[a-z-]+", usage))
        for row in rows("command-line.md", "Command")
        for usage in code(row[0])
    }
    real = {
        name: {flag for each in parser._actions for flag in each.option_strings if flag[1] == "-"}
        for name, parser in grammar().items()
        if parser.get_default("handler")
    }
    assert listed == {name: flags - {"--help", "--session"} for name, flags in real.items()}
