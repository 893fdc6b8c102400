"""Takes seeded walks through what people and instruments do, and checks the promises after every step.

PYTHONPATH=tests/system python tests/explorer/explore.py --steps 20000     (with the tests' Python packages)

A walk that breaks a promise is shortened and printed. Save it as a file, and `--replay` takes it again.
"""

import argparse
import contextlib
import json
import math
import os
import queue
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sandbox
from shrink import shrink
from walk import Settings, walk

PROGRAMS = Path(__file__).resolve().parents[2] / "build" / "bin"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=1000, help="at least this many, in whole walks")
    parser.add_argument("--minutes", type=float, default=math.inf, help="begin no walk after this long")
    parser.add_argument("--walkers", type=int, default=8, help="how many walks are taken side by side")
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="the folder with lightbench and lightbenchd")
    parser.add_argument("--patience", type=float, default=25, help="seconds for which light may stay on unheld")
    parser.add_argument("--no-shrink", action="store_true", help="print a walk as it was drawn")
    parser.add_argument("--list", action="store_true", help="print the walks, and take none")
    parser.add_argument("--replay", type=Path, nargs="+", metavar="FILE", help="take these walks instead")
    parser.add_argument("--verbose", action="store_true", help="also print what the programs printed")
    parser.add_argument("--walker", choices=["in-namespaces", "plain"], help=argparse.SUPPRESS)
    return parser.parse_args()


def serve_walks(arguments):
    """A walker takes each walk that arrives on its standard input, and answers with the outcome."""
    in_namespaces = arguments.walker == "in-namespaces"
    sandbox.enter(in_namespaces)
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as mounts:
        if in_namespaces:
            mounts.enter_context(sandbox.in_memory(scratch, "256m"))
        programs, virtual = arguments.programs.resolve(), PROGRAMS / "lightbench-virtual"
        settings = Settings(programs, virtual, Path(scratch), arguments.patience, in_namespaces, arguments.verbose)
        for line in sys.stdin:
            print(json.dumps(vars(walk(json.loads(line), settings))), flush=True)


class Walkers:
    """Processes that each take one walk at a time. They mostly wait, so there can be more of them than cores."""

    def __init__(self, count, in_namespaces):
        command = [sys.executable, *sys.argv, "--walker", "in-namespaces" if in_namespaces else "plain"]
        command = sandbox.UNSHARE * in_namespaces + command
        # After Ctrl-C, each finishes its walk and ends the programs that it started.
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        self._all = [subprocess.Popen(command, **options) for _ in range(count)]
        self._idle = queue.SimpleQueue()
        for walker in self._all:
            self._idle.put(walker)

    def take(self, steps):
        walker = self._idle.get()
        try:
            print(json.dumps(steps), file=walker.stdin, flush=True)
            answer = walker.stdout.readline()
            assert answer, "a walker failed in these steps:\n" + "\n".join(steps)
            return argparse.Namespace(**json.loads(answer))
        finally:
            self._idle.put(walker)

    def close(self):
        for walker in self._all:
            walker.communicate()


def explore(steps, walkers, arguments, kinds_shown):
    """Takes one walk, and reports it if it breaks a promise."""
    outcome = last = walkers.take(steps)
    if not outcome.kind:
        print(outcome.transcript, end="", flush=True)
        return outcome
    bench, *steps = steps[: outcome.steps_taken + 1]
    drawn = len(steps)

    def steps_until_broken(shorter):
        nonlocal last
        again = walkers.take([bench, *shorter])
        if again.kind != outcome.kind:
            return None
        last = again
        return again.steps_taken

    # One example of each kind on each bench is worth the time.
    is_new = (bench, outcome.kind) not in kinds_shown
    kinds_shown.add((bench, outcome.kind))
    if is_new and not arguments.no_shrink:
        steps = shrink(steps, steps_until_broken)
    transcript = "".join(f"# {line}\n" for line in last.transcript.splitlines())
    heading = f"# BROKEN: {last.kind}\n# {' '.join(last.detail.split())}\n# {len(steps)} steps, of {drawn}"
    print("\n".join([heading, bench, *steps, transcript]), flush=True)
    return outcome


def read_walk(path):
    return [line for line in map(str.strip, path.read_text().splitlines()) if line and not line.startswith("#")]


def main():
    arguments = parse_arguments()
    if arguments.walker:
        return serve_walks(arguments)
    began = time.monotonic()
    in_namespaces = sandbox.has_namespaces()
    if not in_namespaces:
        print("# SKIPPED: full and read-only folders, since this machine gives no private mount namespace")
    if arguments.replay:
        walks = [read_walk(path) for path in arguments.replay]
    else:
        with tempfile.TemporaryDirectory() as os.environ["HYPOTHESIS_STORAGE_DIRECTORY"]:
            from steps import draw_walks  # Walkers do without Hypothesis, which is slow to load.

            walks = draw_walks(arguments.seed, arguments.steps, in_namespaces)
    if arguments.list:
        return print("\n\n".join("\n".join(steps) for steps in walks))
    count, kinds_shown = min(arguments.walkers, len(walks)), set()
    with contextlib.closing(Walkers(count, in_namespaces)) as walkers, ThreadPoolExecutor(count) as threads:

        def take(steps):
            is_late = time.monotonic() - began > arguments.minutes * 60
            return None if is_late else explore(steps, walkers, arguments, kinds_shown)

        outcomes = list(filter(None, threads.map(take, walks)))
    broken = sum(bool(outcome.kind) for outcome in outcomes)
    cpu = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    taken = f"{sum(outcome.steps_taken for outcome in outcomes)} steps in {len(outcomes)} walks"
    print(f"# {taken}, of which {broken} broke a promise; {time.monotonic() - began:.0f} s, and {cpu:.0f} s of CPU")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
