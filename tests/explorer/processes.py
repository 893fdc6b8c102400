"""The programs that a walk has started, and those that they have started. No other process is ever signalled."""

import contextlib
import math
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from lab import children_of


@dataclass
class Process:
    pid: int
    parent: int
    words: list
    born_after: float
    frozen: bool = False
    asked_to_end: bool = False

    @property
    def role(self):
        if "--guard" in self.words or "--lights-off" in self.words:
            return "guardian"
        return {"lightbenchd": "daemon", "lightbench": "client"}.get(os.path.basename(self.words[0]))


class Command:
    """One command line that a person typed. Times are those of CLOCK_MONOTONIC, as in the trace."""

    def __init__(self, name, words, programs, folder, environment, logs):
        self.name, self.words, self.folder = name, words, folder
        self.verb = words[1] if words[0] == "lightbench" else words[0]
        self.began = time.monotonic()
        self.accepted = math.inf  # By when a daemon is known to have had it.
        self.ended = math.inf
        self.status = None
        self._output, self._errors = logs / f"{name}.out", logs / f"{name}.err"
        with self._output.open("a") as output, self._errors.open("a") as errors:
            self.process = subprocess.Popen(
                [programs / words[0], *words[1:]],
                cwd=folder,
                env={**environment, "LIGHTBENCH_CLIENT": name},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )

    def __str__(self):
        return "'" + " ".join(self.words) + "'"

    def option(self, name):
        return self.words[self.words.index(name) + 1] if name in self.words else None

    def output(self):
        return self._output.read_text()

    def errors(self):
        return self._errors.read_text()

    def accept(self):
        self.accepted = min(self.accepted, time.monotonic())


def await_end(pid, patience):
    with contextlib.suppress(ProcessLookupError):
        handle = os.pidfd_open(pid)
        select.select([handle], [], [], patience)
        os.close(handle)


class Processes:
    def __init__(self, spared):
        self.commands = []
        self._spared = spared
        self._known = {}
        self._looked = time.monotonic()

    def look(self):
        """Finds this process's descendants, and buries the orphans that have ended."""
        own = {command.process.pid for command in self.commands if command.status is None}
        before, self._looked = self._looked, time.monotonic()
        found, parents = {}, [os.getpid()]
        for parent in parents:
            for pid in set(children_of(parent)) - {self._spared}:
                with contextlib.suppress(OSError):
                    words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1]
                    if not words:
                        if parent == os.getpid() and pid not in own:
                            os.waitpid(pid, os.WNOHANG)
                        continue
                    found[pid] = self._known.get(pid) or Process(pid, parent, words, before)
                    found[pid].parent, found[pid].words = parent, words
                    parents.append(pid)
        # One that changed its parent during the search was missed by it.
        missed = {pid: process for pid, process in self._known.items() if pid not in found and self._lives(pid)}
        self._known = {**found, **missed}

    @staticmethod
    def _lives(pid):
        try:
            return Path(f"/proc/{pid}/cmdline").read_bytes() != b""
        except OSError:
            return False

    def having(self, role=None, frozen=None):
        """Oldest first."""
        chosen = (each for each in self._known.values() if role in (None, each.role) and frozen in (None, each.frozen))
        return sorted(chosen, key=lambda each: each.pid)

    def is_awake(self, pid):
        return pid in self._known and not self._known[pid].frozen

    def signal(self, process, how):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, how)
        if how in (signal.SIGSTOP, signal.SIGCONT):
            process.frozen = how == signal.SIGSTOP
        process.asked_to_end |= how == signal.SIGTERM
        if how == signal.SIGKILL:
            await_end(process.pid, 60)

    def kill_all(self):
        while set(children_of(os.getpid())) - {self._spared}:
            self.look()
            for process in self.having():
                self.signal(process, signal.SIGKILL)
            for command in self.commands:
                command.process.poll()
