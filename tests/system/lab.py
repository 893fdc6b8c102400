"""A data folder, and the real programs working on it."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

import yaml
from virtual_bench import VirtualBench, wait_until

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build" / "bin"
IMAGER = ROOT / "examples" / "imager"


def children_of(pid):
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/children") as children:
                found += map(int, children.read().split())
    return found


class Lab:
    def __init__(self, folder, same_user_as=None):
        self.folder = Path(folder)
        # A `stop` that finds no daemon stops every bench in its user's registry, so each lab has one of its own.
        self.state = same_user_as.state if same_user_as else self.folder.absolute() / ".state"
        self.data = self.folder / "data"
        self.virtual = VirtualBench(self.data / "virtual")
        self.daemon = None
        self._processes = []

    def write(self, name, content):
        """Text as it is, and anything else as YAML."""
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return path

    def spawn(self, command, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        options["env"] = {**(options.get("env") or os.environ), "XDG_STATE_HOME": str(self.state)}
        self._processes.append(subprocess.Popen([str(word) for word in command], text=True, **options))
        return self._processes[-1]

    def start_daemon(self, bench=None, *more):
        command = [PROGRAMS / "lightbenchd", "--data", self.data, *(["--bench", bench] if bench else []), *more]
        with (self.folder / "daemon.log").open("a") as log:
            self.daemon = self.spawn(command, stderr=log)
        assert self.daemon.stdout.readline() == "ready\n", self.log()
        return self.daemon

    def log(self):
        return (self.folder / "daemon.log").read_text()

    def start(self, *arguments, **options):
        """A `lightbench` command, in the background."""
        return self.spawn([PROGRAMS / "lightbench", "--data", self.data, *arguments], **options)

    def attempt(self, *arguments, patience=800):
        process = self.start(*arguments)
        output, errors = process.communicate(timeout=patience)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    def cli(self, *arguments):
        """The output of a command that must succeed."""
        outcome = self.attempt(*arguments)
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    def refusal(self, *arguments):
        """The message of a command that must fail."""
        outcome = self.attempt(*arguments)
        assert outcome.returncode == 1, outcome
        return outcome.stderr

    def run(self, plan, *more):
        """Runs a plan to its end, and returns the points that it reported."""
        return points_in(self.cli("run", self.write("plan.yaml", plan), "--json", *more))

    def sql(self, query, *arguments):
        address = f"file:{self.data / 'lightbench.sqlite'}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=30)) as database:
            return database.execute(query, arguments).fetchall()

    def column(self, run, name, role="result"):
        query = "SELECT value FROM point_values WHERE run = ? AND name = ? AND role = ? ORDER BY point"
        return [value for (value,) in self.sql(query, run, name, role)]

    def record(self, run, field):
        found = self.sql(f"SELECT {field} FROM run_records WHERE run = ?", run)
        return found[0][0] if found else None

    def wait_for(self, run, status):
        wait_until(lambda: self.record(run, "status") == status)

    def close(self):
        for process in reversed(self._processes):
            process.send_signal(signal.SIGCONT)
            process.terminate()
            try:
                process.wait(timeout=20)
            finally:
                process.kill()
                for stream in filter(None, (process.stdout, process.stderr)):
                    stream.close()
        # Otherwise a guardian would go on looking for an instrument that has ended with the test.
        with contextlib.suppress(OSError):
            for note in (self.data / "lights").iterdir():
                os.truncate(note, 0)
        with contextlib.suppress(OSError, ValueError):
            if b"lightbench-virtual" in Path(f"/proc/{self.virtual.pid()}/cmdline").read_bytes():
                os.kill(self.virtual.pid(), signal.SIGTERM)


def points_in(output):
    return [json.loads(line) for line in output.splitlines()]


def values_of(points, name):
    return [point["values"].get(name) for point in points]
