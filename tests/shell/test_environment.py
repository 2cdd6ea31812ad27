"""The user's conda, modules, aliases, shellInit and skills, in commands."""

import os
import shutil

import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.sessions import events as ev
from zhiling_tui.shell import setup

BASHRC = """\
case $- in *i*) ;; *) return ;; esac
echo Welcome to the cluster
echo read >> ~/reads
export LAB_API_KEY=sk-from-the-bashrc
conda() { __conda_activate "$2"; }
__conda_activate() { [ -d ~/envs/$1 ] || { echo "no env $1" >&2; return 1; }; export PATH=~/envs/$1:$PATH; }
module() { export LOADED=$2; }
ls() { echo mine; }
WORK=/scratch/me
alias work='echo at $WORK'
alias leak='echo $LAB_API_KEY'
exec zsh
"""


@pytest.fixture(autouse=True)
def bashrc(home, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/bash")
    (home / ".bashrc").write_text(BASHRC)
    (home / "envs/lab").mkdir(parents=True)
    (home / "envs/lab/solver").write_text("#!/bin/sh\necho solved\n")
    (home / "envs/lab/solver").chmod(0o755)


async def own(engine, command):
    """As `!command` runs."""
    jobs, configuration = engine.agent.jobs, engine.agent.runtime.configuration
    job = jobs.new(command, None, configuration.environment, configuration.keys)
    jobs.start(job, by_user=True)
    await until(lambda: not jobs.running)
    return job.report


async def outside(engine, command):
    await engine.turn(call("run_shell", command=command, outside=True), "ok")
    await engine.answer("allow")
    return engine.model.results()[-1]


def notices(engine):
    return [notice.text for notice in engine.events(ev.Notice)]


async def test_conda_and_module_work_everywhere_and_the_files_are_read_once(sandboxed, home):
    command = "conda activate lab && solver; module load gcc; echo $LOADED $LINENO; ls; "
    command += "env | grep -c 'sk-\\|PRELUDE'"
    for result in (await sandboxed.shell(command), await outside(sandboxed, command)):
        assert result.startswith("solved\ngcc 1\n0\n")
    assert (home / "reads").read_text() == "read\n"


async def test_own_commands_have_aliases_and_functions_but_no_keys(engine, home):
    (home / ".bash_history").write_text(history := "old\n" * 3000)
    assert (await own(engine, "work; ls; leak; conda activate lab; solver")).startswith(
        "at /scratch/me\nmine\n\nsolved\n"
    )
    many = "".join(f"f{n}() {{ echo {'长' * 100}; }}\n" for n in range(1000))
    (home / ".bashrc").write_text(f"{many}alias work='echo moved'\nexit\n")
    assert (await own(engine, "work; f999")).startswith("moved\n长")
    assert (home / ".bash_history").read_text() == history


async def test_an_alias_is_typed_in_the_prompt(workspace, model):
    async with workspace(size=(80, 24)) as user:
        await user.send("!work")
        await user.sees("at /scratch/me")


@pytest.mark.needs("zsh")
async def test_a_zsh_user_has_aliases_and_conda(engine, home, monkeypatch):
    monkeypatch.setenv("SHELL", shutil.which("zsh"))
    (home / ".bashrc").unlink()
    (home / "conda").write_text("#!/bin/sh\necho 'conda() { echo \"$1 by $CONDA_EXE\"; }'\n")
    (home / "conda").chmod(0o755)
    (home / ".zshrc").write_text('echo hi\nexport CONDA_EXE=~/conda\nalias say="echo \\"it\'s\\""\n')
    assert (await own(engine, "say; conda activate")).startswith(f"it's\nactivate by {home}/conda\n")


async def test_files_that_hang_cost_one_wait_and_are_reported(engine, home, monkeypatch):
    monkeypatch.setattr(setup, "STARTUP_FILES_S", 1)
    (home / ".bashrc").write_text("echo read >> ~/reads; sleep 600\n")
    for _ in range(2):
        assert (await own(engine, "echo fine")).startswith("fine\n")
    assert (home / "reads").read_text() == "read\n"
    assert sum("start-up files" in text for text in notices(engine)) == 1


async def test_shell_init_runs_once_and_every_command_gets_what_it_left(sandboxed, settings):
    settings(
        "shellInit: |\n  echo noise; echo ran >> /tmp/init-runs\n  conda activate lab\n  ulimit -S -n 321\n"
        "  plain='a b'; hello() { echo hello; }\n  export X_API_KEY=sk-from-shell-init; unset LANG\n"
        "  [ -d /nowhere ] && echo never\n"
    )
    for _ in range(2):
        result = await sandboxed.shell(
            'solver; ulimit -n; hello; echo "$plain,$X_API_KEY,$LANG"; cat /tmp/init-runs'
        )
        assert result == "solved\n321\nhello\na b,,\nran\n[Exit status 0.]"


async def test_shell_init_follows_a_pending_file_but_not_outside(sandboxed, settings, project):
    (project / "env.sh").write_text("export N=disk\n")
    settings("shellInit: [source env.sh]\n")
    assert (await sandboxed.shell("echo $N")).startswith("disk\n")
    await sandboxed.results(call("write_file", path="env.sh", content="export N=pending\n"))
    assert (await sandboxed.shell("echo $N")).startswith("pending\n")
    assert (await outside(sandboxed, "echo $N")).startswith("disk\n")
    assert (await own(sandboxed, "echo $N")).startswith("disk\n")


@pytest.mark.parametrize("backend", ["trace"], indirect=True)
@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("[conda activate gone, export A=1]", "no env gone"),
        ("exit 0", "exited early"),
        ("if", "syntax error"),
    ],
)
async def test_a_failed_shell_init_is_told_to_both(sandboxed, settings, lines, cause):
    settings(f"shellInit: {lines}\n")
    for _ in range(2):
        result = await sandboxed.shell("echo ran")
        assert result.startswith("ran\n") and "shellInit setting failed" in result and cause in result
    assert sum(cause in text for text in notices(sandboxed)) == 1


def test_a_projects_shell_init_needs_trust(zhiling, model, project):
    (project / ".zhiling").mkdir()
    (project / ".zhiling/settings.yaml").write_text("shellInit: export N=set\n")
    for expected in ("N=\n", "N=set\n"):
        model.script(call("run_shell", command="echo N=$N"), "ok")
        zhiling("run", "go", "--allow-shell")
        assert model.results()[-1].startswith(expected)
        zhiling("trust")


async def test_exec_gets_shell_init_on_top_of_its_own_environment(sandboxed, zhiling, settings, monkeypatch):
    settings("shellInit: [conda activate lab, export N=$N-more]\n")
    for given in ("one", "two"):
        monkeypatch.setenv("N", given)
        assert zhiling("exec", "--", "sh", "-c", "solver; echo $N").stdout == f"solved\n{given}-more\n"


@pytest.mark.parametrize("linked", [False, True])
async def test_skills_scripts_run_and_credentials_beside_them_stay_hidden(sandboxed, home, linked):
    for parent in (home / ".claude", home / "config/zhiling"):
        parent.mkdir(parents=True, exist_ok=True)
        (parent / "token").write_text("secret")
        if linked:
            (parent / "skills").symlink_to(home / "dotfiles")
        os.makedirs((parent / "skills").resolve() / "plot", exist_ok=True)
        (script := parent / "skills/plot/run.sh").write_text("#!/bin/sh\necho plotted\n")
        script.chmod(0o755)
        result = await sandboxed.shell(
            f"{script}; cat {parent}/token {parent}/skills/../token; echo >{script}"
        )
        assert result.startswith("plotted\n") and "secret" not in result and "Read-only" in result
