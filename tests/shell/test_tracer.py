"""What the `trace` backend must do by itself, where an overlay has the kernel do it."""

import fcntl
import os
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.driver import until
from tests.support.model import call
from tests.support.sandbox import launch_as_on
from zhiling_tui.shell.exposure import devices
from zhiling_tui.shell.tracer.thread import proc_field

pytestmark = pytest.mark.parametrize("backend", ["trace"], indirect=True)
SIOCGIFADDR = 0x8915
ATTEMPT = """
import ctypes, errno, os, socket, sys
def attempt(work, *arguments):
    try:
        work(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"
"""


@pytest.fixture
def traced(sandboxed, monkeypatch):
    """With no Landlock, which would cover for a fault in the tracer."""
    launch_as_on("no-landlock", monkeypatch)
    return sandboxed


async def python(engine, source):
    """The words that the script prints. It must succeed."""
    script = ATTEMPT + textwrap.dedent(source)
    result = await engine.shell(f"cat > /tmp/s.py <<'END'\n{script}\nEND\n{sys.executable} /tmp/s.py")
    printed, succeeded, _ = result.partition("[Exit status 0")
    assert succeeded, result
    return printed.split()


async def edit_note(engine, project):
    (project / "note").write_text("old\n")
    await engine.results(call("edit_file", path="note", old="old", new="new"))


def snapshot(folder):
    return {
        path: (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for path in [folder, *folder.rglob("*")]
        if (status := path.lstat())
    }


def own_address():
    """Of an interface other than loopback."""
    with socket.socket() as asking:
        for _, name in socket.if_nameindex():
            try:
                address = fcntl.ioctl(asking, SIOCGIFADDR, name.encode().ljust(40, b"\0"))[20:24]
            except OSError:
                continue
            if address[0] != 127:
                return socket.inet_ntoa(address)
    pytest.skip("needs a network interface")


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


async def test_threads_and_process_pools_share_the_view(traced, project):
    await edit_note(traced, project)
    printed = await python(
        traced,
        """
        import multiprocessing, pathlib
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        def copy(name):
            pathlib.Path(name).write_text(pathlib.Path("note").read_text())
            return pathlib.Path(name).read_text()
        if __name__ == "__main__":
            print(*set(ThreadPoolExecutor(8).map(copy, [f"thread{n}" for n in range(40)])))
            for method in ("fork", "spawn", "forkserver"):
                with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
                    print(*pool.map(copy, [method]))
            with multiprocessing.Manager() as manager:
                print(*manager.list(["managed"]))
        """,
    )
    assert printed == ["new"] * 4 + ["managed"]
    assert len(traced.pending) == 44 and os.listdir(project) == ["note"]


async def test_shared_memory_is_the_commands_own(traced):
    name = f"zhiling-test-{os.urandom(4).hex()}"
    printed = await python(
        traced,
        f"""
        from multiprocessing.shared_memory import SharedMemory
        memory = SharedMemory("{name}", create=True, size=4)
        if not os.fork():
            other = SharedMemory("{name}")
            other.buf[0] = 7
            os._exit(0)
        os.wait()
        print(memory.buf[0], *os.listdir("/dev/shm"))
        memory.unlink()
        open("/dev/shm/{name}", "w").close()
        """,
    )
    assert printed == ["7", name] and not os.path.exists(f"/dev/shm/{name}")


@pytest.mark.needs("gcc")
async def test_a_static_program_sees_the_view(traced, project):
    (project / "copy.c").write_text(
        '#include <stdio.h>\nint main() { return fputc(fgetc(fopen("note", "r")), fopen("out", "w")) < 0; }'
    )
    if subprocess.run(["gcc", "-static", "copy.c", "-o", "copy"], cwd=project).returncode:
        pytest.skip("needs a static C library")
    await edit_note(traced, project)
    await traced.shell("./copy")
    assert traced.pending["out"] == b"n" and not (project / "out").exists()


@pytest.mark.needs("gofmt")
async def test_a_go_program_works_on_many_files_at_once(traced, project):
    names = [f"file{number}.go" for number in range(100)]
    for name in names:
        (project / name).write_text("package   main")
    assert "Exit status 0" in await traced.shell("GOMAXPROCS=8 gofmt -w .")
    assert traced.pending == dict.fromkeys(names, b"package main\n")
    assert {file.read_text() for file in project.iterdir()} == {"package   main"}


async def test_a_unix_socket_in_the_project_works_and_stays_off_the_disk(traced, project):
    printed = await python(
        traced,
        """
        for name in ("short", "long" * 15):
            server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
            server.bind(name)
            server.listen()
            print(attempt(client.connect, name), attempt(socket.socket(socket.AF_UNIX).bind, name))
        """,
    )
    assert printed == ["done", "EADDRINUSE"] * 2
    assert os.listdir(project) == [] and traced.pending == {}


async def test_a_merged_folders_time_moves_with_its_names_alone(traced, project):
    for name in ("made", "removed", "edited"):
        (project / name).mkdir()
        (project / name / "file").touch()
        os.utime(project / name, (1000, 1000))
    result = await traced.shell(
        "touch made/new; rm removed/file; echo 1 > edited/file; find * -maxdepth 0 -newermt 2000-01-01"
    )
    assert result.startswith("made\nremoved\n[")


async def test_a_merged_folder_does_not_claim_to_have_no_subfolders(traced, project):
    (project / "d").mkdir()
    await traced.shell("mkdir d/new")
    assert (await traced.shell("stat -c %h d")).startswith("1\n")
    assert await python(traced, 'print(os.stat("d").st_nlink)') == ["1"]


async def test_a_descriptor_stays_with_its_file_when_the_name_goes_to_another(traced, project):
    (project / "a").write_text("old")
    printed = await python(
        traced,
        """
        old = os.open("a", os.O_RDONLY)
        os.rename("a", "b")
        os.close(os.open("a", os.O_CREAT, 0o600))
        print(open(f"/dev/fd/{old}").read(), attempt(os.fchmod, old, 0o700), oct(os.stat("a").st_mode))
        """,
    )
    assert printed == ["old", "EROFS", "0o100600"]


async def test_there_is_a_way_up_from_a_removed_folder(traced, project):
    (project / "d").mkdir()
    assert (await traced.shell("cd d; mv ../d ../e; ls ..; ls -d ../e")).startswith("e\n../e\n[")


def test_a_thread_that_died_in_its_call_is_an_error_of_that_call_alone(backend):
    with subprocess.Popen(["true"]) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        with pytest.raises(ProcessLookupError):
            proc_field(f"{child.pid}/status", b"Umask")


@pytest.mark.parametrize("place", ["git", "home"])
async def test_no_call_changes_what_is_protected(traced, project, home, place):
    folder = project / ".git" if place == "git" else home / "papers"
    (folder / "empty").mkdir(parents=True)
    (folder / "file").write_text("mine")
    (project / "link").symlink_to(folder / "file")
    before = snapshot(folder)
    printed = await python(
        traced,
        f"""
        link = os.path.abspath("link")
        os.chdir("{folder}")
        reading = os.open("file", os.O_RDONLY)
        for step in [
            *((open, path, "a") for path in ("file", "new", link, f"/proc/self/fd/{{reading}}")),
            (os.open, "file", os.O_RDONLY | os.O_TRUNC), (os.open, ".", os.O_TMPFILE | os.O_RDWR),
            (os.truncate, "file", 0), (os.unlink, "file"), (os.rename, "file", "new"), (os.rmdir, "empty"),
            (os.mkdir, "new"), (os.mkfifo, "new"), (os.symlink, "file", "new"), (os.link, "file", "new"),
            (socket.socket(socket.AF_UNIX).bind, "new"),
            *((os.chmod, file, 0o600) for file in ("file", link, reading)),
            *((os.chown, file, os.getuid(), -1) for file in ("file", reading)),
            *((os.utime, file) for file in ("file", reading)),
            *((os.setxattr, file, "user.a", b"1") for file in ("file", reading)),
        ]:
            print(attempt(*step))
        print(attempt(os.link, "file", link + "2"), attempt(os.rename, "file", link + "2"))
        """,
    )
    assert printed == ["EROFS"] * 24 + ["EXDEV"] * 2 and snapshot(folder) == before


async def test_calls_that_the_tracer_cannot_follow_are_missing(traced):
    io_uring_setup, openat2, setxattrat, file_setattr = 425, 437, 463, 469
    printed = await python(
        traced,
        f"""
        libc = ctypes.CDLL(None, use_errno=True)
        for number in {io_uring_setup, openat2, setxattrat, file_setattr}:
            libc.syscall(number, -1, None, None, None, None, None)
            print(errno.errorcode[ctypes.get_errno()])
        """,
    )
    assert printed == ["ENOSYS"] * 4


async def test_credentials_are_hidden_by_every_name(traced, project, home):
    (home / ".ssh").mkdir()
    (home / ".ssh/id").write_text("private")
    (project / "link").symlink_to(home / ".ssh/id")
    result = await traced.shell(
        "cat link ~/.ssh/{,../.ssh/}id /proc/self/root$HOME/.ssh/id; grep -rs privat ~; cd ~/.ssh; cat id"
    )
    assert "private" not in result and result.count("No such file") == 5


async def test_only_the_listed_devices_are_there(traced):
    expected = {*map(os.path.basename, devices()), "fd", "stdin", "stdout", "stderr", "shm", "pts", "ptmx"}
    printed = await python(
        traced,
        f"""
        print(*os.listdir("/dev"), "|", *(n for n in {os.listdir("/dev")} if os.path.lexists("/dev/" + n)))
        os.openpty()
        """,
    )
    listed, found = " ".join(printed).split("|")
    assert set(listed.split()) == set(found.split()) == expected & set(os.listdir("/dev"))


async def test_what_is_removed_from_a_cache_stays_removed_for_the_next_command(traced, home):
    (home / ".cache/tool").mkdir(parents=True)
    (home / ".cache/tool/stale").touch()
    await traced.shell("rm -r ~/.cache/tool; mkdir ~/.cache/tool; touch ~/.cache/tool/fresh")
    assert await traced.shell("ls ~/.cache/tool") == "fresh\n[Exit status 0.]"
    assert os.listdir(home / ".cache/tool") == ["stale"]


async def test_a_server_on_another_interface_is_not_reached(traced):
    with socket.create_server((own_address(), 0)) as server:
        address = server.getsockname()
        printed = await python(
            traced,
            f"""
            datagrams = socket.socket(type=socket.SOCK_DGRAM)
            print(attempt(socket.socket().connect, {address}), attempt(datagrams.sendto, b"1", {address}))
            print(attempt(datagrams.sendmsg, [b"1"], [], 0, {address}))
            print(socket.create_server(("", 0)).getsockname()[0])
            """,
        )
    assert printed == ["ENETUNREACH"] * 3 + ["127.0.0.1"]


async def test_dockers_name_server_counts_as_the_network(traced):
    with socket.create_server(("127.0.0.11", 0)) as server:
        source = f"print(attempt(socket.socket().connect, {server.getsockname()}))"
        assert await python(traced, source) == ["ENETUNREACH"]


async def test_the_users_unix_sockets_are_not_reached(traced, home):
    for name in (str(home / "s"), f"\0zhiling-test-{os.urandom(4).hex()}"):
        with socket.create_server(name, family=socket.AF_UNIX):
            source = f"print(attempt(socket.socket(socket.AF_UNIX).connect, {name!r}))"
            assert await python(traced, source) == ["ECONNREFUSED"]


async def test_only_its_own_processes_are_reached(traced):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other:
        printed = await python(
            traced,
            f"""
            import subprocess
            print(attempt(os.kill, {other.pid}, 9), attempt(os.killpg, {other.pid}, 9))
            print(attempt(open, "/proc/{other.pid}/environ"))
            child = subprocess.Popen(["sleep", "60"], start_new_session=True)
            print(attempt(os.killpg, child.pid, 15), child.wait())
            """,
        )
        assert printed == ["ESRCH", "ESRCH", "ENOENT", "done", "-15"] and other.poll() is None


async def test_when_the_tracer_dies_so_does_the_command_and_nothing_is_kept(traced, project, model):
    (ids := project / ".zhiling/debug/ids").parent.mkdir(parents=True)
    await traced.shell(f"echo half > a; setsid sleep 60 & echo $PPID $$ $! > {ids}; wait", background=True)
    await until(lambda: ids.exists() and ids.read_text())
    tracer, *children = map(int, ids.read_text().split())
    model.script("woken")
    os.kill(tracer, 9)
    await until(lambda: not any(map(is_running, children)) and "tracer was killed" in model.said())
    assert traced.pending == {} and not (project / "a").exists()


@pytest.mark.needs("gdb")
async def test_a_debugger_is_pointed_outside(traced):
    result = await traced.shell("gdb -nx -batch -ex run /bin/true")
    assert "Debuggers" in result and "outside=true" in result


@pytest.mark.skipif(os.getuid() != 0, reason="needs root, to give a file away")
async def test_a_setuid_program_is_pointed_outside(traced, project):
    (program := project / "id").write_bytes(Path("/usr/bin/id").read_bytes())
    os.chown(program, 4242, -1)
    program.chmod(0o4755)
    result = await traced.shell("./id -u")
    assert result.startswith("0\n") and "setuid" in result and "outside=true" in result


@pytest.mark.skipif(os.getuid() != 0, reason="needs root, to give a file away")
async def test_root_works_on_another_users_project_as_in_a_container(traced, project):
    (project / "d").mkdir(mode=0o700)
    (project / "d/a").write_text("1\n")
    for path in ("d/a", "d", "."):
        os.chown(project / path, 4242, 4242)
    result = await traced.shell("echo 2 >> d/a; cp -p d/a b;  grep CapEff /proc/self/status")
    assert result.startswith("CapEff:\t000000000000001b")  # CHOWN, DAC_OVERRIDE, FOWNER and FSETID
    assert traced.pending == {"b": b"1\n2\n", "d/a": b"1\n2\n"} and (project / "d/a").read_text() == "1\n"


async def test_a_file_systems_own_requests_are_refused_unless_known(traced, project):
    (project / "note").write_text("old\n")
    printed = await python(
        traced,
        """
        import fcntl, termios
        note = os.open("note", os.O_RDONLY)
        set_flags, lustre_set_stripe = 0x40086602, 0x4008669A
        for request in (set_flags, lustre_set_stripe, termios.FIONREAD):
            print(attempt(fcntl.ioctl, note, request, bytes(8)))
        """,
    )
    assert printed == ["EPERM", "EPERM", "done"]
