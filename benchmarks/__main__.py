"""`python -m benchmarks`: run the benchmarks and print a Markdown table for each."""

import argparse
import importlib
import json
import multiprocessing
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import processes
from benchmarks.figures import Broken, Samples, Skipped, Stalled, markdown
from benchmarks.programs import PEERS

USUAL = ["screen", "scale", "link", "review", "commands", "live", "environment", "workloads"]
USUAL += ["cluster", "debug", "pdf", "library"]
NAMES = [*USUAL, "stress", "view", "tasks"]


def program(text: str) -> str:
    if not (found := shutil.which(Path(text).expanduser())):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return str(Path(found).absolute())


def peer(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if name not in PEERS:
        raise argparse.ArgumentTypeError(f"expected {' or '.join(PEERS)}, `=` and a program; got {text}")
    return name, program(path)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure Zhiling. Needs Linux.")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; the last three only by name")
    add(
        "--peer",
        type=peer,
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="codex or vibe, in `screen`",
    )
    add("--runs", type=int, default=1, metavar="N", help="repeat, and show the medians")
    add("--json", type=Path, metavar="FILE", help="save every sample")
    add("--pdf", type=Path, metavar="FILE", help="the pages for `pdf` to convert")
    add("--kills", type=int, default=200, metavar="N", help="how many in `stress`")
    add("--steps", type=int, default=10_000, metavar="N", help="how many in the random walk of `view`")
    add(
        "--program",
        type=program,
        default=str(Path(sys.executable).with_name("zhiling")),
        metavar="PATH",
        help="another install of Zhiling, for `tasks`",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"no benchmark is called {unknown[0]}; choose from {', '.join(NAMES)}")
    if options.runs < 1:
        parser.error("--runs must be 1 or more")
    if options.pdf and not options.pdf.is_file():
        parser.error(f"--pdf: {options.pdf} is not a file")
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error("--json needs a file in a folder that exists")
    return options


def run(name: str, options: argparse.Namespace) -> tuple[Samples, bool]:
    """Print one table. Returns its samples, and whether it stopped early."""
    samples: Samples = {}
    module, stalled = importlib.import_module(f"benchmarks.{name}"), False
    print(f"## {name}\n\n{module.__doc__.splitlines()[0]}\n", flush=True)
    sys.setswitchinterval(0.0005)  # so that the thread which timestamps output gets its turn at once
    processes.adopt_orphans()
    try:
        if name == "screen" and options.peer:
            processes.leave_network()
        for _ in range(options.runs):
            for row, column, value in module.measure(options):
                samples.setdefault(row, {}).setdefault(column, []).append(value)
    except Skipped as reason:
        print(f"Skipped: {reason}")
    except (Stalled, Broken) as error:
        print(f"Stopped early: {error}", file=sys.stderr)
        stalled = True
    finally:
        processes.end_all()
    print(markdown(samples), flush=True)
    return samples, stalled


def main() -> int:
    options, results, failed = read_options(), {}, False
    for name in options.names or USUAL:
        # A process each, since they change its environment and network, and count its descendants.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            results[name], stalled = pool.submit(run, name, options).result()
        failed |= stalled
        if options.json:
            options.json.write_text(json.dumps(results, indent=1) + "\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
