import json
import random
import re
import shutil
import subprocess
import sys

import pytest

from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.agent.context import instructions
from zhiling_tui.debug.digest import digest
from zhiling_tui.debug.hooks import find_hooks, hook_lines
from zhiling_tui.debug.records import parse_line
from zhiling_tui.debug.tail import Tail, begin_round
from zhiling_tui.tools.registry import Toolset


@pytest.fixture
def folder(project):
    begin_round(project)
    return project / ".zhiling/debug"


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_the_tail_follows_whatever_happens_to_the_files(project, folder):
    log = folder / "a.log"
    log.write_bytes(b"last round\n")
    tail = Tail(project, begin_round(project))

    def new():
        return [line for piece in tail.read(0, 10**6) for line in piece.lines]

    append(log, b"one\ntw")
    assert new() == [b"one"] and tail.unfinished == [b"tw"]
    append(log, b"o\n")
    log.rename(folder / "a.log.1")
    log.write_bytes(b"rotated\n")
    assert sorted(new()) == [b"rotated", b"two"]
    log.write_bytes(b"emptied, and then longer\n")
    (folder / "node1").mkdir()
    (folder / "node1/out").write_bytes(b"x" * 100_000 + b"\n")
    (folder / "link.log").symlink_to(__file__)
    assert new() == [b"emptied, and then longer", b"x" * 8000]
    assert new() == []


def test_a_run_that_writes_the_same_file_afresh_is_this_rounds(project, folder):
    (folder / "a.log").write_text("same\n")
    marks = begin_round(project)
    assert "EMPTY" in digest(project, marks, [])[0]
    subprocess.run("sleep 0.02; echo same > a.log", shell=True, cwd=folder, check=True)
    assert digest(project, marks, [])[0].endswith("same")


def test_every_whole_record_of_four_writers_comes_through_a_torn_line(project, folder):
    marks = begin_round(project)
    append(folder / "0.log", b'{"hypothesis": "H1", "data": {"cut')
    record = "json.dumps({'hypothesis': 'H2', 'data': {sys.argv[2]: n}})"
    script = f"import json, sys\nfor n in range(20): open(sys.argv[1], 'a').write({record} + '\\n')"
    nodes = [
        subprocess.Popen([sys.executable, "-c", script, folder / f"{n % 2}.log", f"node{n}"])
        for n in range(4)
    ]
    assert [node.wait() for node in nodes] == [0] * 4
    text, _ = digest(project, marks, ["H1", "H2", "H3"])
    assert len(set(re.findall(r"^H2 node\d=\d+$", text, re.MULTILINE))) == 80
    assert "H2: 80, H3: 0" in text and '{"cut' in text


def test_repeats_fold_and_a_cap_keeps_the_first_the_last_and_counts(project, folder):
    repeats = [json.dumps({"hypothesis": "H1", "message": "same", "timestamp": n}) for n in range(500)]
    (folder / "a.log").write_text("\n".join([*repeats, *(f"H2 step {n}" for n in range(5000))]))
    text, lines = digest(project, [], ["H1", "H2"])
    assert lines == 5500 and "H1: 500, H2: 5,000" in text and "H1 same  (×500)\nH2 step 0\n" in text
    assert "[4,801 lines left out here]" in text and text.endswith("H2 step 4999")


def test_lone_carriage_returns_an_endless_line_and_a_crowd_of_files(project, folder):
    (folder / "a.log").write_bytes(b"H1 a\rH1 b\r\n")
    (folder / "b.log").write_bytes(b"H2 " + b"x" * 5 * 2**20)
    assert "(H1: 2, H2: 1)" in digest(project, [], ["H1", "H2"])[0]
    for number in range(160):
        (folder / f"node{number}.log").write_bytes(b"123456789\n" * 100)
    assert sum(len(piece.lines) for piece in Tail(project, []).read(0, 1000)) <= 1600


def test_a_gigabyte_is_not_read(project, folder):
    with (folder / "a.log").open("wb") as log:
        log.write(b"first\n")
        log.seek(2**30)
        log.write(b"\nlast\n")
    text, _ = digest(project, [], [])
    assert "first" in text and "bytes unread" in text and text.endswith("last")


def test_a_json_line_shows_its_parts_and_no_line_can_break_the_parser():
    line = {
        "timestamp": "2026-01-02T03:04:05.678Z",
        "hypothesis": "H1",
        "location": "a.py:7",
        "data": {"值": "\x1b"},
    }
    [record] = parse_line(json.dumps(line).encode())
    assert (record.time, record.place, record.text) == ("03:04:05.678", ("a.py", 7), '值="\\u001b"')
    assert parse_line("温度过高，请检查\r".encode("gbk"))[0].text == "温度过高，请检查"
    rng, odd = (
        random.Random(7),
        [b"\xff", b"\x1b", b"\0", b'"', b"{", b"[" * 2000, b"1e999", b"null", b'"\\ud800"'],
    )
    for _ in range(2000):
        data = bytearray(json.dumps(line | {"timestamp": rng.choice([1e300, -1, [1], 1.7e12])}).encode())
        for _ in range(rng.randint(0, 3)):
            data[(at := rng.randrange(len(data))) : at + rng.randint(0, 6)] = rng.choice(odd)
        for record in parse_line(bytes(data)):
            assert not re.search("[\0-\x1f\ud800-\udfff]", record.time + record.without_time)


PROGRAMS = {
    "a.py": ("python", "x = 7\n{}\nprint('fine')\n", f"{sys.executable} a.py"),
    "a.js": ("javascript", "const x = 7\n{}\nconsole.log('fine')\n", "node a.js"),
    "a.mjs": ("javascript", "const x = 7\n{}\nconsole.log('fine')\n", "node a.mjs"),
    "a.sh": ("sh", "set -eu\nx=7\n{}\necho fine\n", "sh a.sh"),
    "a.c": (
        "c",
        '{0}\nint puts(const char *);\nint main(void) {{ int x = 7;\n{1}\nputs("fine"); }}\n',
        "cc a.c && ./a.out",
    ),
    "a.cpp": (
        "c",
        '#include <cstdio>\n{0}\nint main() {{ int x = 7;\n{1}\nputs("fine"); }}\n',
        "c++ a.cpp && ./a.out",
    ),
    "a.f90": (
        "fortran",
        "program a\ninteger :: x = 7\n{}\nprint '(a)', 'fine'\nend\n",
        "gfortran -ffree-line-length-none a.f90 && ./a.out",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_recipe_logs_from_any_folder_never_fails_and_is_a_hook(project, folder, tmp_path, name):
    language, template, command = PROGRAMS[name]
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command.split()[0]}")
    if (
        name == "a.mjs"
        and subprocess.run(["node", "-e", "process.getBuiltinModule('fs')"], capture_output=True).returncode
    ):
        pytest.skip("needs Node.js 20.16")
    configuration = load_configuration(project)
    taught = instructions(Toolset(configuration.modes.named("debug"), configuration.settings), project)
    recipe = re.search(rf"```{language}\n(.*?)\n```", taught, re.DOTALL)[1]
    lines = recipe.split("\n")
    assert hook_lines(find_hooks(name, lines)) == set(range(len(lines)))
    (tmp_path / name).write_text(template.format(*(lines if language == "c" else [recipe])))

    def run():
        done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    assert run() == (0, "fine\n", "")
    assert re.search(
        r"\(H1: 1\)\.\n--- debug(-\d+)?.log\nH1 a\.\w+:12 (sum )?x=7$", digest(project, [], ["H1"])[0]
    )
    shutil.rmtree(folder)
    assert run() == (0, "fine\n", "")


@pytest.mark.needs("gfortran")
def test_four_fortran_processes_lose_no_line(project, folder, tmp_path):
    configuration = load_configuration(project)
    taught = instructions(Toolset(configuration.modes.named("debug"), configuration.settings), project)
    recipe = re.search(r"```fortran\n(.*?)\n```", taught, re.DOTALL)[1]
    (tmp_path / "a.f90").write_text(f"program a\ninteger :: x\ndo x = 1, 5000\n{recipe}\nend do\nend\n")
    build = "gfortran -std=f2008 -ffree-line-length-none a.f90"
    subprocess.run(f"{build} && for n in 1 2 3 4; do ./a.out & done; wait", shell=True, cwd=tmp_path)
    lines = [line for log in folder.glob("*.log") for line in log.read_text().splitlines()]
    assert sorted(lines) == sorted(f"H1 a.f90:12 x={x}" for x in range(1, 5001) for _ in range(4))


@pytest.mark.needs("git")
def test_the_folder_keeps_itself_out_of_git(project, folder):
    (folder / "a.log").write_text("x")
    assert subprocess.check_output("git init -q && git status --short", shell=True, cwd=project) == b""
