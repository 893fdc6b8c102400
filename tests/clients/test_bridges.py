"""Micro-Manager's own demo adapters, and PyMeasure's and pylablib's drivers on our emulators."""

import math
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightbench
import mm_test_adapters
import numpy as np
import pytest
import yaml
from lightbench import drivers, wire
from lightbench.bridges import pymeasure
from lightbench.bridges.micromanager.configuration import Choices, devices_of, loaded
from lightbench.drivers.service import Service
from pymeasure.adapters import SerialAdapter
from pymeasure.instruments.thorlabs import ThorlabsPM100USB
from virtual_bench import emulated, wait_until

HERE = Path(__file__).parent
DEMO = Path(mm_test_adapters.__file__).with_name("libs") / "MMConfig_demo.cfg"
BRIDGE = "lightbench.bridges.micromanager"
PITCH = {"": "6.5 um"}
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture
def core():
    with loaded(DEMO) as made:
        yield made


def test_micro_managers_demo_runs_a_sweep_with_frames(lab):
    more = ["--pitch", "6.5um", "--preset", "Camera=MedRes", "--allow", "Camera.Mode", "--allow", "XY.Velocity=mm/s"]
    entries, errors = lab.spawn([sys.executable, "-m", BRIDGE, DEMO, *more, "--entries"]).communicate()
    assert entries, errors
    bench_file = yaml.safe_load(entries)
    bench_file["devices"]["xy"]["limits"] = {"x": ["-1 mm", "5 mm"]}
    lab.start_daemon(lab.write("bench.yaml", bench_file))
    with lightbench.connect(lab.data) as bench:
        sweep = [
            {"xy.x": ["0 um", "30 um"], "xy.y": ["60 um", "-15 um"], "dichroic_state": ["Q585LP", "Q505LP"]},
            {"z.position": ["0 um", "20 um"]},
        ]
        fixed = {"white_light_shutter.open": "on", "camera.exposure": "20 ms", "camera_mode": "Artificial Waves"}
        data = bench.run({"set": fixed, "sweep": sweep, "measure": ["camera"]}).to_xarray()
        frames = data["camera"].values
        assert frames.shape == (2, 2, 256, 256)
        assert frames.max() < 2**10
        np.testing.assert_allclose(data["xy.y_readback"][:, 0], [60e-6, -15e-6], atol=0.02e-6)
        # DemoStages.cpp dims the waves by 1 - 0.2 ln(z), with z in um, and by nothing up to 1 um.
        swing = np.ptp(frames, axis=(2, 3))
        np.testing.assert_allclose(swing[:, 1] / swing[:, 0], 1 - 0.2 * math.log(20), rtol=0.02)
        assert bench.get("dichroic.state") == 1
        assert bench.get("white_light_shutter.open") == "off"

        with pytest.raises(lightbench.OutOfRange, match="5 mm"):
            bench.set("xy.x", "6 mm")
        with pytest.raises(lightbench.BadInput):
            bench.set("camera.ccd_temperature", -20)
        # The demo's shutter is in its camera's adapter, and this is longer than the watchdog waits.
        bench.set({"white_light_shutter.open": "on", "camera.exposure": "3 s"})
        assert bench.snap().shape == (256, 256)
        assert bench.get("white_light_shutter.open") == "on"

        bench.set("xy.velocity", "0.1 mm/s")
        with ThreadPoolExecutor() as pool, lightbench.connect(lab.data) as watcher:
            move = pool.submit(bench.set, "xy.x", "5 mm")
            wait_until(lambda: watcher.get("xy.x").m_as("um") > 40)
            watcher.stop()
            with pytest.raises(lightbench.Cancelled):
                move.result()
        halted_at = bench.get("xy.x")
        time.sleep(0.1)
        assert bench.get("xy.x") == halted_at < lightbench.Quantity("4 mm")


def test_the_bridge_serves_over_tls_with_no_call_that_only_unix_has(lab):
    lab.cli("access")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    options = ["--pitch", "6.5um", "--address", address, "--access", lab.data / "access"]
    server = lab.spawn([sys.executable, HERE / "as_on_windows.py", BRIDGE, DEMO, *options])
    entries = ""
    while (row := server.stdout.readline()) != "ready\n":
        assert row, server.stderr.read()
        entries += row
    lab.start_daemon(lab.write("data/bench.yaml", entries))
    plan = {"set": {"led_shutter.open": "on"}, "sweep": [{"z.position": ["0 um", "5 um"]}], "measure": ["camera"]}
    with lightbench.connect(lab.data) as bench:
        assert bench.run(plan).frame(1).shape == (512, 512)
    lab.daemon.terminate()
    lab.daemon.wait()
    server.send_signal(signal.SIGINT)
    assert server.wait(20) == 0


def test_no_frame_and_no_property_goes_round_the_daemon(core):
    # The demo's configuration opens this shutter, and asks for it to be opened for each frame.
    assert not core.getShutterOpen("White Light Shutter")
    assert not core.getAutoShutter()
    devices = devices_of(core, Choices(PITCH))
    settable = {f"{name}.{each.name}" for name, device in devices.items() for each in device.settings if each.writable}
    wheels = ("dichroic", "emission", "excitation", "led", "objective", "path")
    assert settable == {"camera.gain", *(f"{wheel}.state" for wheel in wheels)}
    core.setProperty("Camera", "BitDepth", "12")
    with pytest.raises(ValueError, match="depth"):
        devices["camera"].capture(0.01)


def test_properties_are_numbers_switches_or_choices(core):
    core.setProperty("Camera", "Binning", "4")
    allowed = {"Camera.UseExposureSequences": "", "Camera.ScanMode": "", "Camera.CCDTemperature": "°C"}
    camera = devices_of(core, Choices(PITCH, allowed=allowed))["camera"]
    service = Service(camera)
    assert service.Describe(None).camera.pitch == pytest.approx(26e-6)
    for name, value, own, text in [
        ("use_exposure_sequences", 1, "UseExposureSequences", "Yes"),
        ("ccd_temperature", 253.15, "CCDTemperature", "-20.0000"),
        ("gain", 3, "Gain", "3"),
    ]:
        service.Write(wire.device.NamedNumber(name=name, value=value))
        assert core.getProperty("Camera", own) == text
        assert service.Read(wire.device.Name(name=name)).value == pytest.approx(value)
    for name, value in ("gain", 2.5), ("scan_mode", 7):
        with pytest.raises(lightbench.OutOfRange):
            camera.write_setting(name, value)


def test_an_axis_of_an_xy_stage_neither_creeps_nor_undoes_a_move_by_hand(core):
    service = Service(devices_of(core, Choices(PITCH))["xy"])

    def move(axis, micrometres):
        service.Move(wire.device.NamedNumber(name=axis, value=micrometres * 1e-6))

    move("y", 7.77)
    first = core.getYPosition("XY")
    for step in range(20):
        move("x", step)
    assert core.getYPosition("XY") == first
    core.setXYPosition("XY", 0, 90)
    core.waitForDevice("XY")
    move("x", 3)
    assert core.getXYPosition("XY") == pytest.approx([3, 90], abs=0.02)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        (Choices(), "--pitch"),
        (Choices({"Z": "5 um"}), "no camera 'Z'"),
        (Choices(PITCH, skipped=["Kamera"]), "no device 'Kamera'"),
        (Choices(PITCH, allowed={"XY.Speed": ""}), "XY.Velocity"),
        (Choices(PITCH, allowed={"Z.Position": ""}), "cannot be set as a property"),
        (Choices(PITCH, allowed={"White Light Shutter.State": ""}), "cannot be set as a property"),
        (Choices(PITCH, allowed={"Camera.CameraName": ""}), "cannot change"),
        (Choices(PITCH, allowed={"Camera.TriggerDevice": ""}), "free text"),
    ],
)
def test_a_mistaken_choice_is_refused(core, choices, cause):
    with pytest.raises(lightbench.BadInput, match=cause):
        devices_of(core, choices)


@pytest.mark.parametrize("pixels", ["32bitRGB", "32bit"])
def test_a_camera_whose_frames_are_not_raw_is_refused(core, pixels):
    core.setProperty("Camera", "PixelType", pixels)
    with pytest.raises(lightbench.BadInput, match="raw frames"):
        devices_of(core, Choices(PITCH))
    assert "camera" not in devices_of(core, Choices(skipped=["Camera"]))


def test_a_configuration_without_its_adapters_is_explained(tmp_path):
    with pytest.raises(lightbench.InstrumentError, match=r"DemoCamera.*--adapters"), loaded(DEMO, [tmp_path]):
        pass


def test_pymeasure_and_pylablib_run_a_sweep_on_our_emulators(lab):
    instruments = {
        "polarizer": {"emulate": "thorlabs-k10cr1"},
        "meter": {"emulate": "thorlabs-pm100", "incident": "100 uW", "polarizer": "polarizer"},
        "laser": {"emulate": "scpi-source"},
    }
    lab.write("virtual.yaml", {"time_factor": 0.05, "instruments": instruments})
    kinds = {"polarizer": "axis", "meter": "meter", "laser": "source", "camera": "camera"}
    devices = {
        name: {"driver": f"remote-{kind}", "address": "unix:rig.sock", "device": name} for name, kind in kinds.items()
    }
    devices["laser"]["command"] = [sys.executable, str(HERE / "bridged_rig.py"), str(lab.virtual.folder)]
    lab.start_daemon(lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices}))
    with lightbench.connect(lab.data) as bench:
        with pytest.raises(lightbench.InstrumentError, match="not homed"):
            bench.set("polarizer.angle", "10 deg")
        bench.home("polarizer")
        lab.virtual.command("set polarizer slow_start on")
        fixed = {
            "laser.power": "5 mW",
            "laser.emission": "on",
            "meter.wavelength": "633 nm",
            "camera.exposure": "7.2 ms",
        }
        sweep = [{"polarizer.angle": ["0 deg", "30 deg", "60 deg", "45 deg"]}]
        data = bench.run({"set": fixed, "sweep": sweep, "measure": ["meter", "camera"]}).to_xarray()
        np.testing.assert_allclose(data["meter.power"], np.array([1, 0.75, 0.25, 0.5]) * 100e-6, rtol=1e-3)
        np.testing.assert_array_equal(data["camera"][3], np.tile(np.arange(7, 13), (4, 1)))
        assert lab.virtual.state("laser")["lit"] == 0
        with pytest.raises(lightbench.OutOfRange, match="level"):
            bench.set("laser.power", "9 mW")

        bench.set("laser.emission", "on")
        assert {key: lab.virtual.state("laser")[key] for key in ("lit", "power")} == {"lit": 1, "power": 0.005}
        with ThreadPoolExecutor() as pool:
            pool.submit(bench.set, "polarizer.angle", "359 deg")
            wait_until(lambda: lab.virtual.state("polarizer")["angle"] > math.radians(50))
            lab.daemon.kill()
        wait_until(lambda: not lab.virtual.state("laser")["lit"] and not lab.virtual.state("polarizer")["moving"])
        assert lab.virtual.state("polarizer")["angle"] < math.radians(350)
    assert lab.virtual.events("breach") == []


def test_pymeasure_takes_neither_a_misspelt_name_nor_a_late_reply(tmp_path):
    with emulated("thorlabs-pm100", tmp_path) as it:
        link = SerialAdapter(it.port, timeout=10, write_termination="\n", read_termination="\n")
        instrument = ThorlabsPM100USB(link)
        with pytest.raises(lightbench.BadInput, match="wavelenght"):
            pymeasure.Meter(instrument, {"power": "W"}, settings={"wavelenght": "nm"})
        meter = pymeasure.Meter(instrument, {"power": "W"}, settings={"wavelength": drivers.Setting("line", "nm")})
        meter.write_setting("line", 1064)
        with pytest.MonkeyPatch.context() as patch, pytest.raises(ConnectionError):
            patch.setattr(link, "_read", lambda **_: "")
            meter.measure()
        wait_until(lambda: link.connection.in_waiting and not time.sleep(0.05))
        assert meter.read_setting("line") == 1064
