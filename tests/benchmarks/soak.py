"""Runs the virtual imager bench under injected faults, several clients and a live view. Usage: soak.py [MINUTES [SEED]]

It fails on a lost point, light left on, a dead daemon, or memory or file handles that keep growing.
"""

import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from subprocess import TimeoutExpired

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from console import Refused, Tab, open_console
from imager import LIGHT, Imager
from lab import Lab, points_in
from virtual_bench import wait_until

minutes, seed = float((sys.argv[1:] or [30])[0]), int((sys.argv[2:] or [1])[0])
over = threading.Event()
counts = Counter()
reported = {}
samples = []
dark_after = []

SETTINGS = {name: value for name, value in LIGHT.items() if name != "polarizer.angle"} | {"object": "two"}
ANGLES = {"polarizer.angle": {"from": "10 deg", "to": "80 deg", "points": 15}}
PLANS = [
    {"set": {**SETTINGS, "camera.exposure": "2 ms"}, "sweep": [{"repeat": 4}, ANGLES], "measure": ["camera"]},
    {"set": SETTINGS, "sweep": [{"repeat": 6}, ANGLES], "measure": ["camera.monitor_power"]},
    {
        "set": {**SETTINGS, "device": "in"},
        "sweep": [{"direction": ["forward", "backward"]}, ANGLES],
        "compare": True,
        "dark": {"every": 7},
        "drift": {"every": 10},
    },
]


def run_plans(lab, chance):
    """Resumes each run until it is complete. Whenever one stops, the emulator must be dark."""
    while not over.is_set():
        submitted = lab.attempt("run", lab.write("plan.yaml", chance.choice(PLANS)), "--detach")
        if submitted.returncode != 0:
            counts["refused submissions"] += 1
            time.sleep(0.3)
            continue
        run, verb = int(submitted.stdout), "watch"
        while True:
            outcome = lab.attempt(verb, run, "--json")
            for point in points_in(outcome.stdout):
                assert reported.setdefault((run, point["point"]), point) is point, "a point was reported twice"
            stopped = time.monotonic()
            wait_until(lambda: not lab.virtual.state("laser")["lit"], patience=3)
            dark_after.append(time.monotonic() - stopped)
            assert lab.daemon.poll() is None, lab.log()
            counts[f"runs {lab.record(run, 'status')}"] += 1
            if outcome.returncode == 0:
                break
            verb = "resume"
            time.sleep(0.3)


def inject_faults(lab, chance):
    while not over.wait(chance.uniform(0.3, 3)):
        name = chance.choice(["laser", "laser", "polarizer", "slide", "turntable"])
        fault = chance.choice(["drop", "delay", "split", "nul", "deaf", "corrupt"] * 2 + ["unplug", "mute", "door"])
        counts[f"fault: {fault}"] += 1
        if fault in ("unplug", "mute"):
            lab.virtual.command(f"{fault} {name}")
            time.sleep(chance.uniform(0.1, 3))
            lab.virtual.command(f"{'replug' if fault == 'unplug' else 'heal'} {name}")
        elif fault == "door":
            lab.virtual.command("set laser interlock open")
            time.sleep(0.3)
            lab.virtual.command("set laser interlock closed")
            wait_until(lambda: lab.attempt("reset-interlock", "laser").returncode == 0, patience=60)
        else:
            # Only Interbus has a checksum, so only there can a flipped bit be noticed.
            lab.virtual.command(f"{fault} {'laser' if fault == 'corrupt' else name}")


def steer(lab, chance):
    while not over.wait(chance.uniform(5, 25)):
        action = chance.choice(["pause", "abort", "stop"])
        counts[action] += 1
        if lab.attempt(action).returncode != 0 or action != "pause":
            continue
        wait_until(lambda: not lab.virtual.state("laser")["lit"], patience=3)
        for (run,) in lab.sql("SELECT run FROM runs WHERE status = 'paused'"):
            lab.attempt("abort", run)


def look_on(lab, chance):
    """A client that reads, and is often killed in the middle of a call."""
    commands = [["status"], ["runs"], ["get", "polarizer.angle"], ["watch", "--json"], ["show", "4"], ["calibrations"]]
    while not over.wait(chance.uniform(0.2, 2)):
        report = ["report", "--out", lab.folder / f"report-{threading.get_ident()}.html"]
        client = lab.start(*chance.choice([*commands, report]))
        with suppress(TimeoutExpired):
            client.communicate(timeout=chance.uniform(0.03, 2))
        client.kill()
        client.communicate()
        counts["onlookers"] += 1


def view_live(lab, chance):
    """A console tab, which is replaced now and then without a goodbye."""
    link = open_console(lab)
    while not over.is_set():
        tab, frame = Tab(link), 0
        for _ in range(chance.randrange(5, 100)):
            if over.wait(0.2):
                break
            with suppress(Refused):
                picture = tab.call("Live/View", after=frame, side=400)
                frame = picture.get("frame", frame)
                counts["live frames"] += bool(picture.get("levels"))
        tab.send("Live/View")
        tab.socket.shutdown()


def sample(lab, _):
    process = Path(f"/proc/{lab.daemon.pid}")
    while not over.wait(2):
        status = dict(line.split(":") for line in (process / "status").read_text().splitlines() if line.count(":") == 1)
        handles = len(list((process / "fd").iterdir()))
        samples.append((int(status["VmRSS"].split()[0]) / 1000, handles, int(status["Threads"])))


def guarded(job, lab, chance):
    try:
        job(lab, chance)
    finally:
        over.set()


with tempfile.TemporaryDirectory() as folder, closing(Lab(folder)) as lab:
    Imager(lab, {}).start().calibrate("dark", "colour", "registration")
    jobs = [run_plans, inject_faults, steer, look_on, look_on, view_live, sample]
    with ThreadPoolExecutor(len(jobs)) as pool:
        started = [pool.submit(guarded, job, lab, random.Random(seed * 100 + n)) for n, job in enumerate(jobs)]
        over.wait(60 * minutes)
        over.set()
    print(*(f"{name}: {count}" for name, count in sorted(counts.items())), sep="\n")
    for job in started:
        if job.exception():
            print(lab.log()[-6000:])
        job.result()

    lab.cli("verify")
    stored = set(lab.sql("SELECT * FROM results"))
    assert all((*key, *value) in stored for key, point in reported.items() for value in point["values"].items())
    assert lab.sql("SELECT sum(points) FROM run_records WHERE run > 3") == [(len(reported),)]
    angles = "SELECT value FROM point_values WHERE name = 'polarizer.angle' AND role = ? ORDER BY run, point"
    pairs = zip(lab.sql(angles, "asked"), lab.sql(angles, "result"), strict=True)
    assert all(abs(asked - found) < 1e-3 for (asked,), (found,) in pairs), "a point has the wrong label"
    assert not lab.virtual.events("breach")
    print(f"{len(reported)} points, each stored once; dark at most {max(dark_after):.2f} s after a run had stopped")
    for column, (name, slack) in enumerate([("MB", 20), ("file handles", 5), ("threads", 3)]):
        size = len(samples) // 4
        quarters = [statistics.median(row[column] for row in samples[n * size : (n + 1) * size]) for n in range(4)]
        print(f"{name}, the median of each quarter:", *(round(value) for value in quarters))
        assert quarters[3] <= quarters[1] * 1.1 + slack
    lab.daemon.terminate()
    assert lab.daemon.wait() == 0, lab.log()[-6000:]
