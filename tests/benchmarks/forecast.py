"""How well `lightbench check` predicts a run's time, and how soon ten million points start.

PYTHONPATH=tests/system python tests/benchmarks/forecast.py     (with the tests' Python packages)
"""

import contextlib
import json
import tempfile
import time

from benches import LIT, emulated_laser, ideal, line
from lab import Lab


@contextlib.contextmanager
def new_lab():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Lab(folder)) as lab:
        yield lab


def compare(title, lab, plan):
    forecast = json.loads(lab.cli("check", lab.write("plan.yaml", plan), "--json"))["seconds"]
    began = time.perf_counter()
    lab.run(plan)
    taken = time.perf_counter() - began
    print(f"{title}: forecast {forecast:.2f} s, taken {taken:.2f} s, {forecast / taken - 1:+.1%}")


with new_lab() as lab:
    lab.start_daemon(ideal(lab, x={"move_time": "20 ms"}, meter={"exposure": "15 ms"}))
    compare("Ideal axis and meter", lab, line(60, average=2, settle="5 ms"))

with new_lab() as lab:
    lab.start_daemon(emulated_laser(lab, time_factor=1))
    sweep = [{"polarizer.angle": ["3 deg", "10 deg", "25 deg", "20 deg"]}, {"aotf.wavelength": ["500 nm", "550 nm"]}]
    compare("Emulated laser, AOTF and polarizer in real time", lab, {"set": LIT, "sweep": sweep, "measure": ["meter"]})

with new_lab() as lab:
    began = time.perf_counter()
    command = lab.start("run", lab.write("plan.yaml", line(10_000_000)), "--json", "--bench", ideal(lab))
    command.stdout.readline()
    print(f"Ten million points, daemon's start included: the first after {time.perf_counter() - began:.2f} s")
