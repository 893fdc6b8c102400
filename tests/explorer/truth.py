"""What the instruments really did: a virtual bench of the explorer's own, and its trace."""

import bisect
import contextlib
import itertools
import json
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass

import lab_files
from virtual_bench import VirtualBench


@dataclass(frozen=True)
class Sample:
    time: float
    state: dict


def is_moving(state):
    return any(value for key, value in state.items() if key.endswith("moving"))


class Truth:
    """It lies outside every data folder, and the bench file names its ports as it would real ones."""

    def __init__(self, program, folder, kind):
        folder.mkdir()
        description = lab_files.virtual_bench(kind)
        (folder / "virtual.yaml").write_text(lab_files.as_text(description))
        (folder / "design.yaml").write_text(lab_files.as_text(lab_files.design("as-it-was")))
        lab_files.write_objects(folder)
        # Linux shares the processors among sessions, and instruments that wait for one look like dead ones.
        command = [program, folder / "virtual.yaml", "--folder", folder]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        with self.process.stdout as output:
            assert output.readline() == b"ready\n", "the virtual bench did not start"
        self.command = VirtualBench(folder).command
        self.ports = {name: self.command(f"port {name}")["port"] for name in description["instruments"]}
        self.ports["camera"] = f"unix:{folder / 'camera'}"
        self.history = defaultdict(list)
        self._unjudged = []
        self._events = (folder / "events.jsonl").open()
        self._partial = ""

    def read(self):
        *lines, self._partial = (self._partial + self._events.read()).split("\n")
        for event in map(json.loads, lines):
            if event["event"] != "state":
                continue
            samples = self.history[event["instrument"]]
            samples.append(Sample(event["time"], event["detail"]))
            if len(samples) > 1:
                self._unjudged.append((event["instrument"], *samples[-2:]))

    def catch_up(self):
        """Returns once the emulators have acted on all that was sent to them, however busy the machine is."""
        for _ in range(2):
            self.command("hidden")
        self.read()
        return time.monotonic()

    def time_starved(self):
        """The seconds for which the emulators have had work and no processor. Real instruments never do that."""
        with contextlib.suppress(FileNotFoundError), open(f"/proc/{self.process.pid}/schedstat") as figures:
            return int(figures.read().split()[1]) / 1e9
        return 0.0

    def take_changes(self):
        """Each is an instrument's name, and its samples before and after."""
        changes, self._unjudged = self._unjudged, []
        return changes

    def now(self, instrument):
        return self.history[instrument][-1].state

    def between(self, instrument, start, end):
        """Its states, from the one that held at `start`. A move that is under way at `end` is followed to its end."""
        samples = self.history[instrument]
        first = max(bisect.bisect(samples, start, key=lambda sample: sample.time) - 1, 0)
        last = max(bisect.bisect(samples, end, key=lambda sample: sample.time), 1)
        return [sample.state for sample in samples[first : last + is_moving(samples[last - 1].state)]]

    def left_by_hand(self, instrument, start, end):
        """The states in which a hand left it between two moments."""
        pairs = itertools.pairwise(self.between(instrument, start, end))
        return [after for before, after in pairs if before.get("touches") != after.get("touches")]

    def changed(self, instrument, counter, start, end):
        """Whether a hand ("touches") or a fault of its link ("faults") struck it between two moments."""
        states = self.between(instrument, start, end)
        return states[0].get(counter) != states[-1].get(counter)

    def close(self):
        self._events.close()
        self.process.kill()
        self.process.wait()
