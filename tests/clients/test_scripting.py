"""The Python package's commands, on a real daemon."""

import signal
import subprocess
import sys
import textwrap
import time

import lightbench
import numpy as np
import pint
import pytest
import yaml
from benches import LIT, emulated_laser, ideal, line
from imager import LIGHT, Imager
from lab import PROGRAMS, ROOT
from lightbench import Quantity
from virtual_bench import wait_until


def lit(lab):
    return lab.virtual.state("laser")["lit"]


def script(lab, body):
    text = f"import time, lightbench\nbench = lightbench.connect({str(lab.data)!r})\n{textwrap.dedent(body)}"
    return lab.spawn([sys.executable, "-u", "-c", text])


def test_values_carry_their_units(bench):
    for value in ("5 um", Quantity(0.005, "mm"), pint.UnitRegistry().Quantity(5000, "nm")):
        bench.set("x.position", "0 um")
        assert bench.set("x.position", value).m_as("um") == pytest.approx(5)
        assert bench.get("x.position").m_as("um") == pytest.approx(5)
    found = bench.set({"laser.power": Quantity(30, "percent"), "laser.emission": True})
    assert found == {"laser.power": Quantity(0.3), "laser.emission": "on"}
    assert bench.status().light_may_be_on
    assert bench.devices["camera"].kinds == ["camera"]


@pytest.mark.parametrize(
    ("name", "value", "error", "words"),
    [
        ("x.position", 5, lightbench.BadInput, "has no unit"),
        ("x.position", np.float32(5), lightbench.BadInput, "has no unit"),
        ("x.position", Quantity(5, "s"), lightbench.BadInput, "is a time"),
        ("laser.power", Quantity(5, "deg"), lightbench.BadInput, "is an angle"),
        ("laser.power", "150 %", lightbench.OutOfRange, "past its limits"),
        ("x.positon", "5 um", lightbench.NotFound, "x.position"),
    ],
)
def test_a_refusal_has_its_cause(bench, name, value, error, words):
    with pytest.raises(error, match=words):
        bench.set(name, value)
    assert bench.get("x.position").magnitude == 0


def test_it_starts_a_daemon_only_when_asked_and_reaches_a_deep_folder(lab):
    data = lab.folder / ("deep" * 40) / "data"
    with pytest.raises(lightbench.LinkLost, match="no daemon serves"):
        lightbench.connect(data)
    with pytest.raises(lightbench.InstrumentError, match="ideal-axis"):
        lightbench.connect(data, bench=lab.write("bad.yaml", {"devices": {"x": {"driver": "ideal-axes"}}}))
    with lightbench.connect(data, bench=ideal(lab)) as bench:
        assert bench.run(lab.write("plan.yaml", line(3)), progress=False).info.points == 3
    assert not (data / "lightbench.sock").exists()
    assert lightbench.open(data).run(1).status == "completed"


def test_live_points_pause_and_resume(lab):
    lab.start_daemon(ideal(lab, meter={"exposure": "10 ms"}))
    with lightbench.connect(lab.data) as bench:
        assert bench.check(line(60)).points == 60
        run = bench.submit(line(60))
        seen = []
        for point in run:
            seen.append(point["x.position"].m_as("um"))
            if point.number == 2:
                run.pause()
                assert run.status == "paused"
                with pytest.raises(lightbench.Timeout):
                    run.wait(timeout=0.05)
                run.resume()
        assert seen == pytest.approx(range(60))
        aborted = bench.submit(line(10_000))
        aborted.abort()
        with pytest.raises(lightbench.Cancelled, match="aborted") as failure:
            aborted.wait()
        assert failure.value.run == 2


def test_a_run_can_be_followed_after_its_connection_is_dropped_or_closed(lab):
    run = lightbench.connect(lab.data, bench=ideal(lab)).submit(line(3))
    with lightbench.connect(lab.data) as bench:
        other = bench.submit(line(2))
    assert (len(list(run)), len(list(other))) == (3, 2)
    with pytest.raises(lightbench.LinkLost, match="closed"):
        bench.set("laser.emission", "on")


def test_the_operator_is_asked(lab):
    choices = {"a": {"operator": "Mount a"}, "b": {"operator": "Mount b"}}
    lab.start_daemon(ideal(lab, selectors={"sample": choices}))
    asked = []
    with lightbench.connect(lab.data) as bench:
        run = bench.submit({"sweep": [{"sample": ["a", "b"]}], "measure": ["meter"]})
        run.wait(operator=lambda text: asked.append(text) is None)
        assert asked == ["Mount a", "Mount b"]
        run = bench.submit({"sweep": [{"sample": ["a", "b"]}], "measure": ["meter"]})
        assert len(list(run.points(operator=lambda text: asked.append(text) is None))) == 2
        assert asked[2:] == ["Mount a", "Mount b"]


def test_a_late_answer_does_not_confirm_the_next_step(lab, bench):
    run = bench.submit({"sweep": [{"operator": ["Mount a", "Mount b"]}], "measure": ["meter"]})
    asked = []

    def slow_operator(text):
        asked.append((text, run.info.points))
        if text == "Mount a":
            lab.cli("confirm")
            wait_until(lambda: "Mount b" in run.info.message)
        return True

    run.wait(operator=slow_operator)
    assert asked == [("Mount a", 0), ("Mount b", 1)]


def test_a_run_that_drift_pauses_raises_its_cause(lab):
    imager = Imager(lab, {})
    imager.start().calibrate("dark", "colour", "registration")
    imager.virtual["hidden"]["sensor_offset"] = ["4 um", "-3 um"]
    imager.start()
    plan = {"set": {**LIGHT, "object": "two", "device": "in"}, "compare": True, "drift": {"every": 2, "limit": "2 um"}}
    with lightbench.connect(lab.data) as bench, pytest.raises(lightbench.CalibrationError, match="has drifted"):
        bench.submit(plan).wait(timeout=100)


def test_a_path_may_begin_with_a_tilde(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder))
    ideal(lab)
    with lightbench.connect("~/data", bench="~/bench.yaml") as bench:
        run = bench.run(line(2), progress=False)
        run.export("~/run.csv")
        run.report("~/run.html")
    assert (lab.folder / "run.csv").exists() and (lab.folder / "run.html").exists()


@pytest.mark.parametrize(
    "body",
    [
        f"bench.run({line(100_000, set=LIT)})",
        f"with bench:\n  for point in bench.submit({line(100_000, set=LIT)}): time.sleep(100)",
        f"with bench.adaptive({ {'set': LIT, 'measure': ['meter']} }) as run:\n  while True: run.measure()",
    ],
    ids=["waiting", "iterating", "adaptive"],
)
def test_ctrl_c_pauses_with_the_light_off(lab, body):
    lab.start_daemon(emulated_laser(lab))
    process = script(lab, body)
    wait_until(lambda: (lab.record(1, "points") or 0) > 5 and lit(lab))
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
    assert lab.record(1, "status") == "paused"
    assert not lit(lab)


@pytest.mark.parametrize(
    "body", [f"bench.set({LIT})", f"bench.adaptive({ {'set': LIT} }).measure()"], ids=["set", "adaptive"]
)
def test_a_killed_script_leaves_the_light_off_when_its_lease_ends(lab, body):
    lab.start_daemon(emulated_laser(lab))
    process = script(lab, f"{body}\nprint('lit')\ntime.sleep(100)")
    assert process.stdout.readline() == "lit\n"
    if "adaptive" not in body:
        time.sleep(5.5)  # Longer than a lease, which the living script renews.
    assert lit(lab)
    process.kill()
    killed = time.monotonic()
    wait_until(lambda: not lit(lab))
    assert time.monotonic() - killed < 5 + 1
    if "adaptive" in body:
        lab.wait_for(1, "interrupted")


def test_a_script_that_ends_turns_its_light_off_at_once(lab):
    lab.start_daemon(emulated_laser(lab))
    settings = {**LIT, "aotf.wavelength": ["500 nm", "600 nm"]}
    process = script(lab, f"bench.set({settings})\nprint(bench.get('aotf.wavelength').m_as('nm').round())")
    assert process.communicate(timeout=30) == ("[500. 600.]\n", "")
    assert lab.virtual.events("light_on")
    assert not lit(lab)


def test_an_adaptive_run_is_checked_stored_and_resumed(lab, bench):
    with bench.adaptive({"set": LIT, "measure": ["meter"], "dark": {"every": 2}}) as run:
        assert run.measure({"x.position": "1 um"})["meter.power"].check("W")
        with pytest.raises(lightbench.OutOfRange):
            run.measure_batch([{"x.position": "9 um"}, {"laser.power": "200 %"}])
        with lightbench.connect(lab.data) as other, pytest.raises(lightbench.Busy):
            other.attach(1).measure()
        batch = run.measure_batch([{"y.position": f"{y} um"} for y in (2, 3, 4)])
        assert [(point.kind, point["x.position"].m_as("um")) for point in batch] == [("measure", pytest.approx(1))] * 3
        run.pause()
        with pytest.raises(lightbench.LightbenchError, match="paused"):
            run.measure()
        assert run.resume().measure({"x.position": "7 um"})["y.position"].m_as("um") == pytest.approx(4)
    assert run.status == "completed"
    assert not bench.status().light_may_be_on
    np.testing.assert_allclose(run.to_xarray()["x.position"] * 1e6, [1, 1, 1, 1, 7])
    assert list(run.to_pandas()["kind"]).count("dark") == 3

    with pytest.raises(ZeroDivisionError), bench.adaptive({"set": LIT}) as failing:
        failing.measure()
        raise ZeroDivisionError
    assert failing.status == "aborted"
    assert not bench.status().light_may_be_on


def test_the_twin_gives_what_its_program_gives(bench):
    design = ROOT / "tests/sim/twin/cases/geometries/three-layers.yaml"
    image = np.load(design.with_name("three-layers-input.npy"))
    np.save("in.npy", image)
    command = [PROGRAMS / "lightbench-twin", "simulate", design, "--input", "in.npy", "--out", "out.npy"]
    subprocess.run([*command, "--wavelength", "525nm"], check=True)
    stack = bench.simulate([image, image], Quantity(525, "nm"), design=design)
    np.testing.assert_allclose(stack, [np.load("out.npy")] * 2, rtol=1e-5)
    with pytest.raises(lightbench.BadInput, match="has no unit"):
        bench.simulate(image, 525, design=design)


def test_a_snap_discards_a_lagging_sensors_stale_frames(lab):
    Imager(lab, {"frame_lag": 3}).start().calibrate("lag")
    with lightbench.connect(lab.data) as bench:
        bench.set({**LIGHT, "object": "two", "device": "out", "camera.exposure": "1 ms"})
        for angle, is_bright in (("45 deg", True), ("135 deg", False), ("45 deg", True)):
            bench.set("polarizer.angle", angle)
            assert (bench.snap().mean() > 70) == is_bright


def test_what_a_script_left_to_follow_goes_on_following_after_a_resume(lab):
    bench = yaml.safe_load(emulated_laser(lab).read_text())
    virtual = yaml.safe_load((lab.folder / "virtual.yaml").read_text())
    virtual["instruments"]["meter"] = {"emulate": "newport-1830c"}
    bench["devices"]["meter"] = {"driver": "newport-1830c", "port": "virtual:meter"}
    lab.write("virtual.yaml", virtual)
    lab.start_daemon(lab.write("bench.yaml", bench))
    with lightbench.connect(lab.data) as client:
        client.set("aotf.wavelength", "900 nm")
        client.set("aotf.amplitude", "10 %")
        with client.adaptive({"set": LIT, "measure": ["meter"], "dark": {"every": 1}}) as run:
            run.measure({"aotf.wavelength": "900 nm"})
            run.pause()
            point = run.resume().measure({"aotf.wavelength": "1064 nm"})
    assert point["meter.wavelength"].m_as("nm") == pytest.approx(1064)
    assert lab.column(1, "aotf.amplitude") == [1] * 4
