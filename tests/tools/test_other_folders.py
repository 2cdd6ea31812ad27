"""The file tools outside the project: in /tmp, and in folders that the user has allowed."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.support.model import call
from zhiling_tui.sessions import events as ev


@pytest.fixture
def scratch():
    """A name in /tmp that nothing has."""
    path = Path(f"/tmp/zhiling-test-{os.urandom(4).hex()}")
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def neighbour(project):
    (folder := project.parent / "data/deep").mkdir(parents=True)
    (folder / "a.txt").write_text("alpha\n")
    return folder.parent


def asked(engine):
    return [(request.text, request.options) for request in engine.state.requests.values()]


async def test_tools_and_commands_share_one_tmp(sandboxed, scratch, project, settings):
    settings("tools: {show_media: {for_modes: [agent]}}\n")
    Image.new("RGB", (4, 4)).save(project / "p.png")
    await sandboxed.shell(
        f"mkdir {scratch}; cp p.png {scratch}; cd {scratch}; echo one > x; ln -s $PWD/x link"
    )
    read, linked, listed, globbed, found, missing = await sandboxed.results(
        call("read_file", path=f"{scratch}/x"),
        call("read_file", path=f"{scratch}/link"),
        call("list_files", pattern="/tmp"),
        call("list_files", pattern=f"{scratch}/*.png"),
        call("search", pattern="one", path=str(scratch)),
        call("read_file", path=f"{scratch}/none"),
    )
    assert read == linked == "1\tone" and f"{scratch}/x" in listed.splitlines()
    assert (globbed, found.splitlines()[0]) == (f"{scratch}/p.png", f"{scratch}/x:1:one")
    assert f"{scratch}/none does not exist" in missing
    await sandboxed.results(
        call("write_file", path=f"{scratch}/new/y", content="why\n"),
        call("edit_file", path=f"{scratch}/link", old="one", new="two"),
    )
    assert (await sandboxed.shell(f"cat {scratch}/x {scratch}/new/y")).startswith("two\nwhy\n")
    await sandboxed.results(call("show_media", path=f"{scratch}/p.png"))
    assert [picture.path for picture in sandboxed.events(ev.Picture)] == [f"{scratch}/p.png"]
    assert not sandboxed.pending and not scratch.exists()


async def test_a_command_that_misses_the_users_file_in_tmp_is_told_why(sandboxed, scratch, project):
    scratch.mkdir()
    (file := scratch / "数据.csv").touch()
    for path in (file, os.path.relpath(file, project)):
        assert f"{path} is in the machine's /tmp" in await sandboxed.shell(f"cat {path} | tail")
    assert "machine's /tmp" not in await sandboxed.shell(f"cat {scratch}/none {project}/none; echo {file}")


async def test_deleting_and_moving_in_tmp(sandboxed, scratch, project):
    (project / "mine").write_text("mine\n")
    await sandboxed.shell(f"mkdir {scratch}; cd {scratch}; echo 1 | tee a b c; ln -s {project}/mine link")
    *_, taken, folder, missing, inward, outward = await sandboxed.results(
        call("delete_file", path=f"{scratch}/a"),
        call("delete_file", path=f"{scratch}/link"),
        call("move_file", path=f"{scratch}/b", to=f"{scratch}/new/b"),
        call("move_file", path=f"{scratch}/c", to=f"{scratch}/new/b"),
        call("delete_file", path=f"{scratch}/new"),
        call("delete_file", path=f"{scratch}/a"),
        call("move_file", path=f"{scratch}/c", to="c"),
        call("move_file", path="mine", to=f"{scratch}/mine"),
    )
    assert "exists already" in taken and "is a folder" in folder and "does not exist" in missing
    assert "such as mv" in inward and "such as mv" in outward
    assert (await sandboxed.shell(f"cd {scratch}; find . ! -type d | sort")).startswith("./c\n./new/b\n[")
    assert not sandboxed.pending and (project / "mine").exists()


@pytest.mark.parametrize("backend", ["off"], indirect=True)
async def test_with_no_sandbox_deleting_or_moving_the_users_file_in_tmp_asks(backend, engine, scratch):
    scratch.mkdir()
    (scratch / "x").touch()
    for step, text in [
        (call("delete_file", path=f"{scratch}/x"), f"delete_file {scratch}/x"),
        (call("move_file", path=f"{scratch}/x", to=f"{scratch}/y"), f"move_file {scratch}/x {scratch}/y"),
    ]:
        await engine.turn(step)
        assert asked(engine) == [(text, ["allow", "deny"])] and os.listdir(scratch) == ["x"]
        await engine.agent.interrupt()


async def test_a_link_in_tmp_opens_no_way_to_other_files(sandboxed, neighbour):
    await sandboxed.shell(f"ln -s {neighbour}/deep /tmp/way")
    assert "outside the project" in (await sandboxed.results(call("delete_file", path="/tmp/way/a.txt")))[0]
    [written] = await sandboxed.results(call("write_file", path="/tmp/way/a.txt", content="x"))
    assert "outside the project" in written and (neighbour / "deep/a.txt").read_text() == "alpha\n"
    await sandboxed.turn(call("read_file", path="/tmp/way/a.txt"), "ok")
    assert asked(sandboxed)[0][0] == f"{neighbour}/deep/a.txt"


def test_with_no_sandbox_tmp_is_the_machines_and_old_files_there_ask(zhiling, model, scratch, monkeypatch):
    monkeypatch.setenv("ZHILING_SANDBOX", "off")
    model.script(
        call("write_file", path=f"{scratch}/y", content="why\n"),
        call("run_shell", command=f"umask 022; cat {scratch}/y > {scratch}/x"),
        call("read_file", path=f"{scratch}/x"),
        "ok",
    )
    zhiling("run", "go", status=3)
    zhiling("reply", "allow")
    assert model.results()[-1] == "1\twhy"
    for step in (call("read_file", path=f"{scratch}/x"), call("write_file", path=f"{scratch}/x", content="")):
        model.script(step)
        zhiling("run", "go", status=3)
    assert (scratch / "x").read_text() == "why\n"


async def test_additional_directories_are_read_but_not_written(engine, settings, neighbour, home):
    (home / ".netrc").write_text("password")
    (neighbour / "out").symlink_to(neighbour.parent)
    settings("additionalDirectories: [../data, '~']\n")
    read, listed, found, written = await engine.results(
        call("read_file", path="../data/deep/a.txt"),
        call("list_files", pattern="../data/**/*.txt"),
        call("search", pattern="alp", path="../data"),
        call("write_file", path="../data/b", content="x"),
    )
    assert read == "1\talpha" and listed.startswith(f"{neighbour}/deep/a.txt\n[Skipped (links")
    assert found.startswith(f"{neighbour}/deep/a.txt:1:alpha\n[Skipped (links")
    assert "outside the project" in written
    await engine.turn(call("read_file", path="~/.netrc"), call("list_files", pattern="../data/out"), "ok")
    assert asked(engine) == [(f"{home}/.netrc", ["allow", "deny"])]
    await engine.answer("deny")
    assert asked(engine)[0][0] == str(neighbour.parent)


def test_add_dir_holds_for_one_session_and_a_projects_setting_needs_trust(zhiling, model, neighbour, project):
    def read(*options, status=0):
        model.script(call("read_file", path="../data/deep/a.txt"), *["ok"] * (not status))
        zhiling("run", "go", *options, status=status)

    assert "not a folder" in zhiling("run", "go", "--add-dir", "../none", status=2).stderr
    read("--add-dir", "../data")
    read("--continue")
    (project / ".zhiling").mkdir(exist_ok=True)
    (project / ".zhiling/settings.yaml").write_text("additionalDirectories: [../data]\n")
    read(status=3)
    zhiling("trust")
    read()


async def test_a_folder_is_allowed_from_the_request_and_taken_back(workspace, model, neighbour):
    read = call("read_file", path="../data/deep/a.txt")
    model.script(read, call("search", pattern="a", path="../data/deep"), "All read", read)
    async with workspace() as user:
        await user.send("go")
        await user.sees("Allow this folder, from now on")
        await user.choose("down")
        await user.sees("All read")
        await user.idle()
        await user.send("/sandbox")
        await user.sees("Permissions, rules and hooks", "/data/deep")
        await user.press("enter")
        await user.misses("Permissions, rules and hooks")
        await user.send("again")
        await user.sees("Read outside the project?")
