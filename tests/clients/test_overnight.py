"""Waiting for a stable reading, logging slow ones, and steering an adaptive run."""

import csv
import sys
from pathlib import Path

import h5py
import lightbench
import numpy as np
import pytest
from benches import LIT, line
from virtual_bench import wait_until

STEADY = {"within": "0.1 K", "for": "0.15 s", "deadline": "60 s", "near": "oven.setpoint"}


@pytest.fixture
def slow(lab):
    lab.write("room", "294")
    driver = lab.spawn([sys.executable, Path(__file__).with_name("slow_rig.py")])
    assert driver.stdout.readline() == "ready\n", driver.stderr.read()
    devices = {
        name: {"driver": "remote-meter", "address": "unix:slow.sock", "device": name} for name in ("oven", "room")
    }
    devices |= {"x": {"driver": "ideal-axis"}, "meter": {"driver": "ideal-meter"}}
    log = {"room.temperature": "50 ms", "oven.temperature": "50 ms"}
    with lightbench.connect(lab.data, bench=lab.write("bench.yaml", {"devices": devices, "log": log})) as bench:
        yield bench, driver


def test_points_wait_until_a_reading_is_stable_but_not_past_the_deadline(slow):
    bench, _ = slow
    plan = {"sweep": [{"oven.setpoint": ["310 K", "320 K"]}, *line(3)["sweep"]], "measure": ["oven"]}
    waiting = {**plan, "stable": {"oven.temperature": {**STEADY, "after": "oven.setpoint"}}}
    assert bench.check(waiting).seconds - bench.check(plan).seconds == pytest.approx(2 * 0.15)
    every_point = {**plan, "stable": {"oven.temperature": STEADY}}
    assert bench.check(every_point).seconds - bench.check(plan).seconds == pytest.approx(6 * 0.15)
    data = bench.run(waiting).to_xarray()
    assert abs(data["oven.temperature"] - data["oven.setpoint"]).max() < 0.1

    # The oven cannot pass 350 K.
    hot = {"set": {"oven.setpoint": "360 K"}, "measure": ["oven"]}
    with pytest.raises(lightbench.InstrumentError, match=r"not stable after 1.5 s: .* should be near 360 K") as failure:
        bench.run({**hot, "stable": {"oven.temperature": {**STEADY, "deadline": "1.5 s"}}})
    assert bench.attach(failure.value.run).info.points == 0

    for wrong, cause in [({"deadline": "0.1 s"}, "longer than 'for'"), ({"near": "x.position"}, "not a temperature")]:
        with pytest.raises(lightbench.BadInput, match=cause):
            bench.check({**hot, "stable": {"oven.temperature": {**STEADY, **wrong}}})


def test_a_logged_reading_cannot_fail_a_run(slow, lab):
    bench, driver = slow
    with bench.adaptive({"measure": ["meter"]}) as run:
        for text, value in [("294", 294), ("nan", None), ("295", 295), ("broken", None), ("296", 296), ("hang", None)]:
            lab.write("room", text)

            def is_logged(value=value):
                point = run.measure()
                assert point.fault is None
                return point.get("room.temperature") == (value and lightbench.Quantity(value, "K"))

            wait_until(is_logged)
        driver.kill()
        run.measure_batch([{}] * 20)
    assert run.status == "completed"
    assert "room.temperature is absent" in lab.cli("log", "1")
    assert "room.temperature is back" in lab.cli("log", "1")

    assert bench.run(line(3)).info.points == 3
    with pytest.raises(lightbench.LinkLost, match="room"):
        bench.run(line(3, measure="room"))


def test_a_script_sets_without_taking_a_point(bench, lab):
    with bench.adaptive({"set": LIT, "measure": ["meter"]}) as run:
        assert run.set("x.position", "5 um").m_as("um") == pytest.approx(5)
        assert (bench.get("x.position").m_as("um"), bench.get("laser.emission")) == (pytest.approx(5), "on")
        assert run.measure()["x.position"].m_as("um") == pytest.approx(5)
        with pytest.raises(lightbench.OutOfRange):
            run.set("laser.power", "200 %")
        with lightbench.connect(lab.data) as other, pytest.raises(lightbench.Busy):
            other.attach(run.number).set("x.position", "9 um")

        bench.set({"x.position": "7 um", "laser.power": "10 %"})
        run.pause()
        point = run.resume().measure()
        assert (point["x.position"].m_as("um"), point["laser.power"].m_as("percent")) == pytest.approx((7, 10))
    assert run.info.points == 2
    assert bench.get("laser.emission") == "off"


def test_a_rejected_point_is_kept_and_left_out(bench, lab):
    with bench.adaptive({"measure": ["meter"]}) as run:
        points = run.measure_batch({"x.position": f"{place} um"} for place in (1, 900, 3))
        for point in points[:2]:
            run.reject(point, "=the door: open")
        run.restore(0)
        with pytest.raises(lightbench.NotFound, match="no point 3"):
            run.reject(3)
    assert run.to_xarray()["point"].values.tolist() == [0, 2]
    assert run.to_pandas()["rejected"].tolist() == ["", "=the door: open", ""]
    assert lab.sql("SELECT * FROM rejections") == [(1, 1, "=the door: open")]
    assert "1 um to 3 um" in lab.cli("show", "1")

    run.report("report.html")
    page = Path("report.html").read_text()
    assert "Point 1: =the door: open" in page
    assert "900 um" not in page
    run.export("run.csv")
    with open("run.csv") as table:
        assert [row["rejected"] for row in csv.DictReader(table)] == ["", "'=the door: open", ""]
    run.export("run.h5")
    with h5py.File("run.h5") as file:
        assert file["entry/data/rejected"].asstr()[1] == "=the door: open"

    grid = bench.run(line(3))
    lab.cli("reject", grid.number, "1")
    again = bench.reprocess(grid.number, results={"twice": "2 * meter.power"})
    for data in (grid.to_xarray(), again.to_xarray()):
        assert data["x.position"].values == pytest.approx([0, 1e-6, 2e-6])
        assert np.isnan(data["meter.power"].values).tolist() == [False, True, False]


def test_a_fit_is_made_again_without_rejected_points(bench):
    """A peak at 10 um, with a spike at 12 um that pulls its fit aside."""
    shape = "exp(-((x.position - 10 um) / 3 um)^2) + 0.3 * exp(-((x.position - 12 um) / 0.1 um)^2)"
    sweep = [{"y.position": ["0 um", "1 um"]}, *line(21)["sweep"]]
    run = bench.run({"sweep": sweep, "results": {"shape": shape, "top": {"peak": "shape", "against": "x.position"}}})
    for point in (12, 20):
        run.reject(point)
    again = bench.reprocess(run.number)
    before, after = (each.to_xarray()["top.position"].values * 1e6 for each in (run, again))
    assert (before > 10.1).all()
    assert after == pytest.approx([10, before[1]], abs=1e-4)
    assert "left_out" not in again.to_pandas()

    # The first fit is stored with point 20.
    again.report("report.html")
    page = Path("report.html").read_text()
    assert "10.000" in page.partition("Fit: top")[2].partition("</table>")[0]
