"""Each stored value is true or marked, and nothing that was reported is lost."""

import json
import math
import time

from broken import Broken
from lab_files import FLOWN_ROW
from stores import on_monotonic_clock

CLOCKS_DIFFER_BY = 1e-3


def snaked(index):
    row, place = divmod(index, FLOWN_ROW)
    return row * FLOWN_ROW + (FLOWN_ROW - 1 - place if row % 2 else place)


class Records:
    def __init__(self, world, values):
        self.world, self.values = world, values
        self._lines_read = {}
        self._reported = []  # Not yet found in a store.
        self._points_judged = {}
        self._runs_judged = set()

    def deleted_runs(self):
        return {int(command.words[2]) for command in self.world.commands if command.verb == "delete"}

    def collect_reports(self):
        for command in self.world.commands:
            done = self._lines_read.get(command.name, 0)
            if "--json" not in command.words or done is None:
                continue
            lines = command.output().split("\n")[:-1]
            self._reported += [(command, point) for point in map(json.loads, lines[done:]) if "point" in point]
            self._lines_read[command.name] = len(lines) if command.status is None else None

    def _is_kept(self, report):
        stored = (store.ledger[report["run"]].get(report["point"]) for store in self.world.stores)
        return any(point and report["values"].items() <= point.results.items() for point in stored)

    def unsettled(self):
        """A store can be unreadable for a moment, so these are given time."""
        deleted = self.deleted_runs()
        self._reported = [
            each for each in self._reported if each[1]["run"] not in deleted and not self._is_kept(each[1])
        ]
        for command, report in self._reported:
            return Broken("a reported point is not in any store", f"{command} printed {report}")
        for store in self.world.stores:
            # After a crash, a reader needs room for the index of the log.
            if store.exists and not store.readable and any(store.ledger.values()) and not self.world.disk.full:
                return Broken("a store cannot be read", store.folder.name)
            for run, points in store.ledger.items():
                has = store.runs[run].points if run in store.runs else 0
                if store.exists and run not in deleted and has < len(points):
                    return Broken("stored points are gone", f"run {run} had {len(points)} points, and has {has}")
        return None

    def judge(self, finally_=False):
        """A run may mark its points until it stops. Finally, all that was ever stored is read once more."""
        deleted = self.deleted_runs()
        for store in filter(lambda store: store.exists, self.world.stores):
            for run in store.runs.values():
                if run.number in deleted:
                    continue
                self._judge_files(store, run)
                judged = 0 if finally_ else self._points_judged.get((store, run.number), 0)
                if run.points > judged and (points := None if run.status == "running" else store.points(run.number)):
                    self._judge_keeping(store, run.number, points)
                    self._judge_values(store, run, points, self._points_judged.get((store, run.number), 0))
                    self._points_judged[store, run.number] = len(points)

    @staticmethod
    def _judge_keeping(store, run, points):
        for number, first_seen in store.ledger[run].items():
            now = points.get(number)
            if run not in store.flipped and not (now and now.results.items() <= first_seen.results.items()):
                raise Broken(
                    "a stored point has changed", f"point {number} of run {run} was {first_seen}, and is {now}"
                )
            for frame in first_seen.frames if first_seen.time > store.frames_lost else ():
                if not (store.folder / frame).exists():
                    raise Broken("a stored point has no frame", f"{frame} of point {number} is missing")

    @staticmethod
    def _judge_order(run, points):
        steps = [point.about["step"] for _, point in sorted(points.items()) if "kind" not in point.about]
        is_flown = any("stage.x_error" in point.results for point in points.values())
        order = [snaked(index) if is_flown else index for index in range(len(steps))]
        if run.kind == "plan" and steps != order:
            raise Broken("a step is lost or repeated", f"run {run.number} has {steps}")

    def _judge_values(self, store, run, points, first):
        if run.is_derived or run.kind not in ("plan", "calibration") or run.number in store.flipped:
            return
        self._judge_order(run, points)
        self.world.truth.catch_up()
        for number, point in points.items():
            if number < first or "fault" in point.about:
                continue
            start, stored = point.time - CLOCKS_DIFFER_BY, store.ledger[run.number].get(number, point).seen
            end = (points[number + 1].time if number + 1 in points else time.monotonic()) + CLOCKS_DIFFER_BY
            results = dict(point.results)
            if "burst_start" in point.about:
                # Its frame may have been taken again, after those of later points.
                end = max(end, point.time + CLOCKS_DIFFER_BY)
                pattern, mean = results.pop("dmd.pattern"), results.pop("camera.mean")
                if problem := self.values.mispairing(pattern, mean, start, stored):
                    raise Broken("a frame shows another pattern", f"point {number} of run {run.number}: {problem}")
            for name, value in results.items():
                is_average = name == "camera.mean" and len(point.frames) > 1
                # A position in flight states its own uncertainty.
                slack = 3 * point.results.get(f"{name}_error", 0) if name.startswith("stage.") else 0
                if not is_average and (problem := self.values.contradiction(name, value, start, end, slack, stored)):
                    raise Broken(
                        f"a stored {name} is wrong and unmarked", f"point {number} of run {run.number}: {problem}"
                    )

    def _judge_files(self, store, run):
        """A run's copies of its files are those that were on disk when it was asked for."""
        if (store, run.number) in self._runs_judged or run.is_derived or run.kind != "plan":
            return
        self._runs_judged.add((store, run.number))
        submitted = on_monotonic_clock(run.submitted)
        askers = (each for each in self.world.commands if each.verb == "run" and each.began <= submitted <= each.ended)
        asked = min((command.began for command in askers), default=-math.inf)
        for name, content in store.kept_files(run.number).items():
            if name in self.world.files.originals and content.decode() not in self.world.files.texts(
                name, asked, math.inf
            ):
                raise Broken(f"a run used an outdated {name}", f"run {run.number} was asked for after an edit")
