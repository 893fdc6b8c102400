"""The user's own functions, served to a real daemon."""

import signal
import subprocess
import sys
import threading
import time

import lightbench
import numpy as np
import pytest
from benches import LIT, ideal, line
from lightbench import Quantity
from virtual_bench import wait_until

FILE = """
import os

def microns(point):
    return point["x.position"]

def dies(point):
    return os._exit(1) if point.number == 2 else 1

def brightest(point, frames):
    return frames["camera"].max()

def helper(a, b, c): ...
"""


def faults(run):
    return [point.fault for point in run]


def serve_file(lab, *more):
    command = [sys.executable, "-m", "lightbench.functions", lab.write("mine.py", FILE), "--data", lab.data, *more]
    server = lab.spawn(command, stdout=subprocess.PIPE)
    assert server.stdout.readline().startswith("Serving microns, dies, brightest.")
    return server


@pytest.fixture
def never():
    """What a function that hangs waits for."""
    event = threading.Event()
    yield event
    event.set()


def test_functions_get_the_point_and_its_frames_and_give_results_with_units(bench):
    def light(point, frames):
        assert frames.raw("camera").shape == (2, 64, 48)
        return {"sum": (frames["camera"] - frames.dark("camera")).sum(), "place": point["x.position"] * 2}

    results = {
        "twice": "2 * meter.power",
        "number": lambda point, scale=10: scale * point.number,
        "level": {"python": lambda point: 10 * np.log10(point["twice"].m_as("mW")), "unit": "dBm"},
        "light": {"python": light, "units": {"sum": "counts", "place": "um"}},
        "after": "light.place / 2",
        "all": {"sum": "camera"},
    }
    plan = line(3, measure="camera", set=LIT, dark={"every": 10}, results=results)
    dark, *points = run = bench.run(plan | {"measure": ["camera", "meter"], "average": 2}, progress=False)
    assert "number" not in dark and faults(run) == [None] * 4
    assert [point["number"] for point in points] == [10, 20, 30]
    assert points[2]["after"].m_as("um") == pytest.approx(2)
    assert points[1]["level"].m_as("W") == pytest.approx(points[1]["twice"].m_as("W"))
    assert points[1]["light.sum"].m == pytest.approx(points[1]["all"].m, abs=0.1)
    assert run.to_xarray()["light.place"].attrs["units"] == "m"


def test_what_a_function_does_wrong_is_a_fault_of_that_point_alone(bench):
    cases = [
        (lambda: 1 / 0, "raised ZeroDivisionError: division by zero"),
        (sys.exit, "raised SystemExit"),
        (lambda: None, "returned None"),
        (lambda: "3 \udc80", "not a real number"),
        (lambda: 1j, "not a real number"),
        (lambda: float("nan"), "no finite number"),
        (lambda: np.zeros((2000, 2000)), "shape (2000, 2000)"),
        (lambda: [1, 2], "2 numbers in place of 1"),
        (lambda: {"a": 1}, "'a', which is not among its 'units'"),
        (lambda: Quantity(1, "W"), "a power, and the plan declares a length"),
    ]
    mine = {"python": lambda point: cases[point.number][0]() if point.number < len(cases) else 3, "unit": "mm"}
    run = bench.run(line(len(cases) + 1, "camera", results={"mine": mine}), progress=False)
    *failed, last = run
    for point, (_, words) in zip(failed, cases, strict=True):
        assert words in point.fault and "mine" not in point and run.frame(point.number).any()
    assert (last.fault, last["mine"].m_as("m")) == (None, 0.003)


def test_a_function_that_hangs_is_not_waited_for_at_every_point(bench, never):
    once = {"python": lambda point: never.wait() if point.number == 1 else 1, "timeout": "1 s"}
    assert faults(bench.run(line(4, results={"once": once}), progress=False)) == [
        None,
        "no once: its function did not answer within 1 s",
        None,
        None,
    ]
    always = {"python": lambda point: never.wait(), "timeout": "0.5 s"}
    points = list(bench.run(line(100, results={"always": always, "other": lambda point: 2}), progress=False))
    assert all(point.fault and point["other"] == 2 and "meter.power" in point for point in points)
    assert 2 <= sum("did not answer" in point.fault for point in points) <= 4


def test_the_bench_goes_on_as_each_slow_answer_comes(bench, never):
    def slow(point):
        time.sleep(0.15)
        return never.wait() if point.number == 5 else 1

    run = bench.submit(line(100, results={"slow": {"python": slow, "timeout": "50 s"}}))
    wait_until(lambda: run.info.points == 5)
    time.sleep(0.5)
    run.abort()
    # Sixteen points may wait for their function.
    assert len(run.to_pandas()) == 5 + 16


@pytest.mark.parametrize("ending, points", [("stop", 1000), ("abort", 1000), ("stop", 2)])
def test_a_function_that_hangs_delays_no_stop(bench, never, ending, points):
    called = threading.Event()
    hangs = {"python": lambda point: called.set() or never.wait(), "timeout": "50 s"}
    run = bench.submit(line(points, set=LIT, results={"hangs": hangs}))
    assert called.wait(20)
    start = time.monotonic()
    bench.stop() if ending == "stop" else run.abort()
    assert time.monotonic() - start < 3
    assert not bench.status().light_may_be_on
    table = run.to_pandas()
    assert len(table) > 0 and table["meter.power"].notna().all() and table["fault"].str.contains("was stopped").all()


def test_adaptive_resumed_and_reprocessed_runs_call_their_own_function(lab):
    lab.start_daemon(ideal(lab))
    with lightbench.connect(lab.data) as first, lightbench.connect(lab.data) as second:
        second.serve(mine=lambda point: 2)
        with pytest.raises(lightbench.Busy, match="already serves a function 'mine'"):
            first.serve(mine=lambda point: 3)
        run = first.adaptive({"measure": ["camera"], "results": {"mine": lambda point: 1}})
        assert run.measure({"x.position": "1 um"})["mine"] == 1
        run.pause()
        assert run.resume().measure()["mine"] == 1
        run.pause()
    with lightbench.connect(lab.data) as later:
        with pytest.raises(lightbench.NotFound, match=r"bench.serve\(mine=...\)"):
            later.attach(1).resume()
        later.serve(mine=lambda point: 10 + point.number)
        with later.attach(1).resume() as run:
            assert run.measure()["mine"] == 12
        again = later.reprocess(1, results={"peak": lambda point, frames: frames["camera"].max()})
        assert [point["peak"] for point in again] == [run.frame(index).max() for index in range(3)]
        with pytest.raises(lightbench.BadInput, match=r"\(point\) or \(point, frames\)"):
            later.check(line(2, results={"mine": lambda: 1}))


def test_a_file_serves_the_command_line_and_may_die(lab):
    bench = ideal(lab)
    plan = lab.write("plan.yaml", line(4, results={"x": {"python": "microns", "unit": "um"}}))
    daemon = lab.start_daemon(bench)
    assert "no client serves the function 'microns'" in lab.refusal("run", plan)
    server = serve_file(lab)
    daemon.terminate()
    daemon.wait()
    lab.start_daemon(bench)
    wait_until(lambda: lab.attempt("check", plan).returncode == 0)
    lab.cli("run", plan)
    assert lab.column(1, "x") == pytest.approx([0, 1e-6, 2e-6, 3e-6])
    lab.cli("run", lab.write("dies.yaml", line(5, results={"alive": {"python": "dies"}})))
    assert server.wait() == 1
    stored = lightbench.open(lab.data).run(2).to_pandas()
    assert stored["alive"].notna().tolist() == [True, True, False, False, False]
    assert "has gone" in stored["fault"][2] and stored["meter.power"].notna().all()


def test_large_frames_fit_default_limits_and_a_frozen_server_holds_nothing_up(lab, monkeypatch):
    lab.start_daemon(ideal(lab, camera={"pixels": [2048, 2448]}))
    plan = line(3, "camera", results={"peak": {"python": "brightest", "timeout": "0.5 s"}})
    server = serve_file(lab)
    server.send_signal(signal.SIGSTOP)
    with lightbench.connect(lab.data) as bench:
        assert all("answer" in fault for fault in faults(bench.run(plan, progress=False)))
    monkeypatch.setattr(lightbench.link, "_OPTIONS", [("grpc.enable_http_proxy", 0)])
    with lightbench.connect(lab.data) as bench:
        bench.serve(brightest=lambda point, frames: frames["camera"][-1].sum())
        run = bench.run(line(1, "camera", results={"row": {"python": "brightest"}}), progress=False)
        assert next(iter(run))["row"] == run.frame(0)[-1].sum()
    server.kill()
