"""What a command says, by its output or by its exit status, is so."""

import csv
import math
import re

from broken import Broken
from stores import Store

UNITS = {"m": 1, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "pm": 1e-12, "deg": math.pi / 180, "%": 1e-2}
UNITS |= {"W": 1, "mW": 1e-3, "uW": 1e-6, "nW": 1e-9}
READERS = ("runs", "verify", "log", "show", "report", "export", "backup")


def parse(text):
    """A value in SI units or a word, and how far rounding may have moved it."""
    match = re.fullmatch(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?) ?(\S+)", text)
    if not match or match[2] not in UNITS:
        return text, 0
    value = float(match[1]) * UNITS[match[2]]
    return value, abs(value) * 1e-3


class Claims:
    def __init__(self, world, values, safety, records):
        self.world, self.values, self.safety, self.records = world, values, safety, records
        self._stored_before = {}
        self._last_bench_had_light = False

    def before(self, name):
        """Notes what the command that is about to be typed can rely on."""
        store = self.world.store_at(self.world.data)
        counts = {run: len(points) for run, points in store.ledger.items() if points} if store else {}
        self._stored_before[name] = (store, counts, self._last_bench_had_light and not self.world.processes.having())

    def update(self):
        if any("--bench" in daemon.words for daemon in self.world.processes.having("daemon")):
            self._last_bench_had_light = self.safety.is_guarded()

    def judge(self, command):
        if command.status < 0 and -command.status not in (2, 9, 15):
            raise Broken("a program crashed", f"{command} ended with signal {-command.status}")
        if command.status < 0:
            return
        if "--lights-off" in command.words:
            self._lights_off(command)
        elif command.status == 0 and (judge := getattr(self, f"_{command.verb}", None)):
            judge(command)

    def _require_true(self, command, name, text, slack=0.0):
        value, rounding = parse(text)
        if problem := self.values.contradiction(name, value, command.began, command.ended, rounding + slack):
            raise Broken(f"{command.verb} gave a wrong {name}", f"{command}: {problem}")

    def _get(self, command):
        self._require_true(command, command.words[2], command.output().strip())

    def _set(self, command):
        for name, _, text in (line.partition(" = ") for line in command.output().splitlines()):
            self._require_true(command, name, text)
        for name, _, text in (word.partition("=") for word in command.words if "=" in word):
            self._require_true(command, name, text, slack=math.radians(0.2) if name == "rotator.angle" else 0)

    def _home(self, command):
        for name in ("stage", "rotator"):
            is_named = name in command.words
            if not is_named and {"stage", "rotator"} & set(command.words):
                continue
            states = self.world.truth.between(name, command.began, command.ended)
            for key in (key for key in states[0] if key.endswith("homed")):
                if not any(state[key] for state in states):
                    raise Broken("home left an axis unhomed", f"{command} succeeded, and {name} has {key} = 0")
            if is_named:
                self._require_true(command, "stage.x" if name == "stage" else "rotator.angle", "0 deg")

    def _require_dark(self, command, claim, gates):
        for gate in gates:
            if all(
                state[gate.lit] for state in self.world.truth.between(gate.instrument, command.began, command.ended)
            ):
                raise Broken(claim, f"{gate.instrument} was lit all through {command}")

    def _stop(self, command):
        if "The light is off" in command.output():
            self._require_dark(command, "stop said that the light was off", self.world.kind.gates)

    def _status(self, command):
        """A daemon learns of a front panel only when it next asks."""
        truth = self.world.truth
        if re.search(r"^light +off", command.output(), re.MULTILINE):
            untouched = [
                each
                for each in self.world.kind.gates
                if not truth.changed(each.instrument, "touches", 0, command.ended)
            ]
            self._require_dark(command, "status said that the light was off", untouched)

    def _lights_off(self, command):
        """With nothing else running, it must work, whatever has become of the bench file."""
        world = self.world
        store, _, was_alone = self._stored_before[command.name]
        undisturbed = world.last_upset < command.began and world.commands[-1] is command and not world.disk.read_only
        if was_alone and undisturbed and store:
            gates = [
                gate
                for gate in world.kind.gates
                if gate.instrument not in world.cut_off
                and not world.truth.changed(gate.instrument, "faults", command.began, command.ended)
            ]
            self._require_dark(command, "--lights-off left light on", gates)

    def _source_of(self, command):
        """The store that it read, and how many points each run had; unless the folder has changed meanwhile."""
        store, counts, _ = self._stored_before[command.name]
        if store is None or store is not self.world.store_at(self.world.folder_of(command)):
            return None, {}
        return store, {run: count for run, count in counts.items() if run not in self.records.deleted_runs()}

    def _backup(self, command):
        store, counts = self._source_of(command)
        copy = Store(command.folder / command.words[2])
        copy.read()
        for run, count in counts.items():
            for number in range(count):
                kept = copy.ledger[run].get(number)
                if not kept or not kept.results.items() <= store.ledger[run][number].results.items():
                    raise Broken("a backup differs from what was stored", f"point {number} of run {run} is {kept}")
                if not all((copy.folder / frame).exists() for frame in kept.frames):
                    raise Broken("a backup lacks a frame", f"of point {number} of run {run}")

    def _export(self, command):
        store, counts = self._source_of(command)
        run, path = int(command.words[2]), command.folder / command.words[3]
        if run not in counts or path.suffix != ".csv":
            return
        with path.open(encoding="utf-8-sig") as file:
            rows = [{heading.split(" (")[0]: cell for heading, cell in row.items()} for row in csv.DictReader(file)]
        if len(rows) < counts[run]:
            raise Broken("an export lacks points", f"it has {len(rows)} of {counts[run]}")
        for row, point in zip(rows, store.ledger[run].values(), strict=False):
            for name, value in point.results.items():
                if (
                    isinstance(value, float)
                    and row.get(name)
                    and not math.isclose(float(row[name]), value, rel_tol=1e-9)
                ):
                    raise Broken("an export differs from what was stored", f"{name} is {row[name]} for {value}")

    def must_succeed(self, command):
        """What is stored can be read, whatever has happened to the bench, and also from a read-only folder."""
        world = self.world
        if command.verb not in READERS or "--bench" in command.words or world.last_upset >= command.began:
            return False
        store, counts = self._source_of(command)
        runs = [int(word) for word in command.words[2:] if word.isdigit()]
        writes_to_store = any(word.startswith("disk/") for word in command.words[2:])
        has_runs = bool(counts) and set(runs) <= counts.keys()
        is_crowded = world.disk.full or world.processes.having(frozen=True)
        needs_frames = command.verb == "export" and "." not in command.words[3]
        return has_runs and store.is_sound and not (writes_to_store or is_crowded or needs_frames)
