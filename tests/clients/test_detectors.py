"""Meters in any unit, spectra, traces, frames of floats and filters, from one Python process."""

import contextlib
import io
import sys
from pathlib import Path

import grpc
import lightbench
import numpy as np
import pytest
from lab import IMAGER
from lightbench import wire
from lightbench.link import Link
from virtual_bench import wait_until

DRIVERS = {
    **dict.fromkeys(("diode", "fibre", "room", "counter", "lockin"), "meter"),
    **dict.fromkeys(("mono", "aotf"), "filter"),
    **{"oven": "device", "spec": "spectrometer", "scope": "trace", "thermal": "camera"},
    **{"amplified": "camera", "left": "shutter"},
}


def serve(lab, *more):
    process = lab.spawn([sys.executable, Path(__file__).with_name("detectors_in_python.py"), *more])
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def bench_file(lab, *names, **more):
    devices = {
        name: {"driver": f"remote-{DRIVERS[name]}", "address": "unix:lab.sock", "device": name} for name in names
    }
    return lab.write("bench.yaml", {"devices": {**devices, "x": {"driver": "ideal-axis"}}, **more})


@contextlib.contextmanager
def connected(lab, *names):
    serve(lab)
    with lightbench.connect(lab.data, bench=bench_file(lab, *names)) as bench:
        yield bench


def steps(count):
    return [{"x.position": {"from": "0 um", "to": "1 um", "points": count}}]


def test_meters_and_settings_in_any_unit(lab):
    meters = ["diode", "fibre", "room", "counter"]
    with connected(lab, *meters, "oven", "mono") as bench:
        data = bench.run({"set": {"mono.wavelength": "633 nm"}, "sweep": steps(2), "measure": meters}).to_xarray()
        for name, value, unit in [
            ("diode.voltage", 0.25, "V"),
            ("fibre.power", 1e-6, "W"),
            ("room.temperature", 294.65, "K"),
            ("counter.rate", 1200, "counts/s"),
        ]:
            assert (data[name].values, data[name].units) == (pytest.approx([value] * 2), unit)
        # Only the meter of watts follows the filter.
        assert bench.get("fibre.wavelength").m_as("nm") == pytest.approx(633)
        assert bench.get("diode.wavelength").m_as("nm") == pytest.approx(1000)

        assert bench.set("oven.setpoint", "25.1 °C").m_as("K") == pytest.approx(298.25)
        assert Path("setpoint").read_text() == "25.1"
        assert bench.set("oven.drive", "-20 dBm").m_as("uW") == pytest.approx(10)
        with pytest.raises(lightbench.OutOfRange):
            bench.set("oven.setpoint", "81 °C")
        with pytest.raises(lightbench.LightbenchError, match="but was set to"):
            bench.set("oven.setpoint", "41 °C")


def test_a_meters_readings_come_from_one_measurement(lab):
    with connected(lab, "lockin") as bench:
        data = bench.run({"sweep": steps(3), "measure": ["lockin"], "average": 2}).to_xarray()
        np.testing.assert_allclose(data["lockin.x"], [1.5e-3, 3.5e-3, 5.5e-3])
        np.testing.assert_allclose(data["lockin.y"], [-1.5e-6, -3.5e-6, -5.5e-6])
        np.testing.assert_allclose(data["lockin.x_error"], 0.5e-3)
        np.testing.assert_allclose(data["lockin.phase"], [np.pi / 2, np.nan, np.nan])
        assert "no lockin.phase" in lab.column(1, "fault", "about")[0]
        assert "lockin.x" not in bench.run({"measure": ["lockin.y"]}).to_xarray()


def test_spectra_are_averaged_and_their_flaws_marked(lab):
    with connected(lab, "spec") as bench:
        sweep = [{"spec.exposure": ["1 ms", "1 ms", "100 ms"], "spec.flaw": [0, 1, 0]}]
        run = bench.run({"sweep": sweep, "measure": ["spec"], "average": 2})
        counts, error = (run.to_xarray()[name] for name in ("spec.counts", "spec.counts_error"))
        assert (counts.dims[-1], counts.units) == ("spec.wavelength", "counts")
        np.testing.assert_allclose(counts["spec.wavelength"], np.linspace(400e-9, 900e-9, 101))
        expected = np.outer([1, 1, 100], np.linspace(0, 1000, 101)) + 100
        expected[1, 7] = expected[2, 66:] = np.nan
        np.testing.assert_allclose(counts, expected)
        np.testing.assert_allclose(error, expected * 0 + 10)
        absent, saturated = lab.column(1, "fault", "about")[-2:]
        assert "1 of 101 values is absent" in absent
        assert "35 of 101 values are saturated" in saturated

        # A line that always saturates does not end a run, as a meter with no value would.
        data = bench.run({"sweep": steps(12), "measure": ["spec"]}).to_xarray()
        np.testing.assert_allclose(data["spec.exposure"], 0.1)

        with pytest.raises(lightbench.BadInput, match="auto"):
            bench.set("spec.exposure", "auto")
        for flaw, cause in [(2, r"shape \(100,\), and the axis has 101"), (3, "axis has changed")]:
            with pytest.raises(lightbench.InstrumentError, match=cause):
                bench.run({"set": {"spec.flaw": flaw}, "measure": ["spec"]})


def test_a_cameras_dark_follows_its_settings(lab):
    plan = {
        "set": {"left.open": "on", "amplified.exposure": "10 ms"},
        "sweep": [{"amplified.gain": [1, 2, 2, 1, 3]}],
        "measure": ["amplified"],
        "dark": {"every": 100},
        "results": {"all": {"sum": "amplified"}},
    }
    with connected(lab, "amplified", "left") as bench:
        for run in (bench.run(plan), bench.reprocess(1)):
            data = run.to_xarray()
            np.testing.assert_allclose(data["all"], [640] * 5)
            np.testing.assert_allclose(data["amplified.rate"], [1000] * 5)


def test_another_axis_refuses_a_resume(lab):
    server = serve(lab)
    file = bench_file(lab, "spec")
    plan = lab.write("plan.yaml", {"sweep": [{"spec.flaw": [0, 2]}], "measure": ["spec"]})
    assert "axis has 101" in lab.refusal("--bench", file, "run", plan)
    server.terminate()
    server.wait()
    serve(lab, "400.01")
    assert "spec.axis was" in lab.refusal("--bench", file, "resume", "1")


def test_traces_by_hand_and_in_a_run(lab):
    with connected(lab, "scope", "spec") as bench:
        shot = bench.acquire("scope")
        assert (shot["scope.time"][-1], shot["scope.time"].units) == (pytest.approx(299_999e-9), "s")
        assert shot["scope.second"][:2].values.tolist() == [-np.inf, -1e-3]
        data = bench.run({"sweep": steps(2), "measure": ["scope"]}).to_xarray()
        np.testing.assert_allclose(data["scope.first"][:, -1], [2e-3, 3e-3])
        np.testing.assert_allclose(data["scope.second"][:, :2], [[np.nan, -2e-3], [np.nan, -3e-3]])
    file = lab.folder / "bench.yaml"
    printed = lab.cli("--bench", file, "acquire", "spec")
    assert printed.startswith("spec.wavelength (m),spec.counts (counts)\n")
    assert np.loadtxt(io.StringIO(printed), delimiter=",", skiprows=1)[-1] == pytest.approx([900e-9, 10_110])
    assert "x is not a spectrometer" in lab.refusal("--bench", file, "acquire", "x")
    assert "spec.counts" in lab.cli("--bench", file, "devices")
    assert "101 values of wavelength" in lab.cli("--bench", file, "doctor", "--exercise")


def test_frames_of_floats(lab):
    kelvin = np.r_[np.arange(23) + 271.65, np.nan].reshape(4, 6).astype(np.float32)
    with connected(lab, "thermal") as bench:
        np.testing.assert_array_equal(bench.snap(), kelvin, strict=True)
        data = bench.run({"sweep": steps(2), "measure": ["thermal"]}).to_xarray()
        np.testing.assert_array_equal(data["thermal"][1].squeeze(), kelvin)
        assert data["thermal.mean"].units == "K"
        for name, value in [("mean", 282.65), ("peak", 293.65), ("clipped", 1 / 24)]:
            np.testing.assert_allclose(data[f"thermal.{name}"], value, rtol=1e-6)
        with pytest.raises(lightbench.BadInput, match="auto"):
            bench.set("thermal.exposure", "auto")

        picture = Link(lab.data).call("Live.View")
        shown = picture.floats.zero + picture.floats.step * np.frombuffer(picture.levels, np.uint16)
        np.testing.assert_allclose(shown[:-1], kelvin.flat[:-1], atol=1e-3)
        assert picture.clipped == bytes(23) + b"\1"
    optics = {"design": str(IMAGER / "../designs/imager/imager.yaml"), "camera": "thermal", "wavelength": "525 nm"}
    optics["calibration"] = {"object": "one"}
    selectors = {"object": {"one": {"set": {"x.position": "0 mm"}, "image": str(IMAGER / "objects/one.png")}}}
    bench = bench_file(lab, "thermal", optics=optics, selectors=selectors)
    assert "thermal gives floats" in lab.refusal("--bench", bench, "devices")


def test_filters(lab):
    with connected(lab, "mono", "aotf") as bench:
        assert [name for name in bench.parameters if name.startswith("mono.")] == ["mono.wavelength"]
        assert bench.set("mono.wavelength", "0.6 um").m_as("nm") == pytest.approx(600)
        with pytest.raises(lightbench.OutOfRange):
            bench.set("mono.wavelength", "801 nm")
        found = bench.set({"aotf.wavelength": ["450 nm", "650 nm"], "aotf.amplitude": "40 %"})
        assert found["aotf.wavelength"].m_as("nm") == pytest.approx([450, 650])
        assert found["aotf.amplitude"].m_as("") == pytest.approx(0.4)
        assert Path("passing").exists()
    assert not Path("passing").exists()


def test_a_filter_blocks_while_its_tuning_hangs(lab):
    with connected(lab, "aotf") as bench:
        bench.set("aotf.wavelength", "500 nm")
        assert Path("passing").exists()
        Path("aotf.jammed").touch()
        try:
            bench.submit({"set": {"aotf.wavelength": "600 nm"}})
            wait_until(Path("aotf.waiting").exists)
            Path("passing").touch()
            lab.cli("stop")
            assert not Path("passing").exists()
        finally:
            Path("aotf.jammed").unlink()


def test_an_entry_must_name_one_of_the_servers_devices(lab):
    serve(lab)
    for keys, cause in [({}, "one of left, right"), ({"device": "spec"}, "serves no meter")]:
        file = lab.write(
            "bench.yaml", {"devices": {"it": {"driver": "remote-meter", "address": "unix:lab.sock", **keys}}}
        )
        assert cause in lab.refusal("--bench", file, "devices")


@pytest.mark.parametrize("fault", ["silence", "the end"])
def test_a_shutter_that_hangs_keeps_no_other_light_on(lab, fault):
    server = serve(lab)
    with grpc.insecure_channel("unix:lab.sock") as channel:

        def call(device, method, request):
            stub = channel.unary_unary(f"/lightbench.v1.device.RemoteDevice/{method}")
            stub(request.SerializeToString(), metadata=[("lightbench-device", device)])

        Path("left.jammed").touch()
        call("aotf", "SetPassing", wire.device.Switch(on=True))
        for name in ("left", "right"):
            call(name, "SetLit", wire.device.Switch(on=True))
            assert Path(name).exists()
            call(name, "ArmWatchdog", wire.device.Number(value=0.05 if fault == "silence" else 0))
    try:
        if fault == "the end":
            server.terminate()
            wait_until(lambda: not Path("passing").exists())
        wait_until(lambda: not Path("right").exists())
        assert Path("left").exists()
    finally:
        Path("left.jammed").unlink()
    wait_until(lambda: not Path("left").exists())
