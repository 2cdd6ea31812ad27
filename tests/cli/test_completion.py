import shlex
import subprocess


def test_bash_offers_what_may_come_next(zhiling, settings):
    settings("customAgentModes: [{id: reviewer}, {id: 'r$(x)'}]")
    cases = {
        "di": "diff discard plusdirs",
        "plan s": "show set",
        "run hello --mode r": "research reviewer",
        "run --mode = p": "plan",
        "run --a": "--add-dir --apply --allow-shell",
        "plan set --session abc file id in": "in_progress",
        "pdf --high a.pdf b": "default",
        "run h": "",
    }
    script = zhiling("completion", "bash").stdout + "compopt() { COMPREPLY+=($2); }\n"
    for line in cases:
        words = line.split()
        script += f"COMP_WORDS=(zhiling {shlex.join(words)}) COMP_CWORD={len(words)}\n"
        script += "_zhiling; echo ${COMPREPLY[*]}\n"
    done = subprocess.run(["bash", "--norc"], input=script, capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == (list(cases.values()), "")
