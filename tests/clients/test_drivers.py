"""Drivers in Python, each in a process of its own."""

import os
import signal
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import lightbench
import numpy as np
import pytest
from lab import children_of
from lightbench import drivers, wire
from lightbench.drivers.service import Service
from virtual_bench import wait_until

RIG = Path(__file__).with_name("rig_in_python.py")
LIT = Path("lit")
SLACK = float(os.environ.get("LIGHTBENCH_DEADLINE_SLACK", "0.1"))


def serve(lab, kind, *more):
    process = lab.spawn([sys.executable, RIG, kind, *(more or [f"unix:{kind}.sock"])])
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def start(lab, **kinds):
    devices = {name: {"driver": f"remote-{name}", "address": f"unix:{kind}.sock"} for name, kind in kinds.items()}
    servers = [serve(lab, kind) for kind in kinds.values()]
    lab.start_daemon(lab.write("bench.yaml", {"devices": {**devices, "x": {"driver": "ideal-axis"}}}))
    return servers


def test_each_kind_works_in_its_own_units(lab):
    start(lab, axis="Stage", camera="Screen", source="Lamp")
    assert os.stat("Stage.sock").st_mode & 0o077 == 0
    with lightbench.connect(lab.data) as bench:
        assert bench.set("axis.position", "2500 um").m_as("mm") == pytest.approx(2.5)
        with pytest.raises(lightbench.OutOfRange, match="25 mm"):
            bench.set("axis.position", "26 mm")
        with pytest.raises(lightbench.OutOfRange, match="unlucky"):
            bench.set("axis.position", "13 mm")
        with pytest.raises(lightbench.InstrumentError, match="the motor stalled"):
            bench.set("axis.position", "14 mm")
        pattern = np.random.default_rng(1).random((700, 1600)) > 0.5
        bench.show(pattern * 255)
        assert bench.set("camera.gain", 3) == 3
        np.testing.assert_array_equal(bench.snap(), pattern * 300)
        with pytest.raises(lightbench.BadInput, match="grey levels"):
            bench.show(pattern + 0.5)
        assert bench.set({"source.power": "4 mW", "source.emission": "on"})["source.power"].m_as("mW") == 4
        assert LIT.exists()
    assert not LIT.exists()


def test_a_remote_axis_may_take_up_backlash_but_is_halted_when_it_runs_away(lab):
    start(lab, axis="Runaway")
    with lightbench.connect(lab.data) as bench:
        bench.set("axis.position", "0.5 mm")
        with pytest.raises(lightbench.InstrumentError, match="strayed"):
            bench.set("axis.position", "1 mm")
        late = (bench.get("axis.position").m_as("mm") - 1) / 5
    print(f"Halted {late:.3f} s after passing its target")
    assert late < 0.2 + SLACK


def test_the_doctor_finds_a_remote_cameras_gamma(lab):
    start(lab, camera="Curved")
    assert "within" in lab.cli("doctor", "--exercise", "--out", lab.folder / "linear.log")
    lab.cli("set", "camera.gamma", "0.45")
    outcome = lab.attempt("doctor", "--exercise", "--out", lab.folder / "curved.log")
    assert outcome.returncode == 1
    assert "depart from a straight line" in outcome.stdout


def test_a_run_whose_driver_dies_fails_dark_and_resumes(lab):
    meter, _ = start(lab, meter="Meter", source="Lamp")
    sweep = [{"x.position": {"from": "0 um", "to": "59 um", "points": 60}}]
    with lightbench.connect(lab.data) as bench:
        run = bench.submit({"set": {"source.emission": "on"}, "sweep": sweep, "measure": ["meter"], "retries": 0})
        with pytest.raises(lightbench.LinkLost, match="meter"):
            for _ in run:
                meter.kill()
        assert run.status == "failed"
        assert not LIT.exists()
        serve(lab, "Meter")
        data = run.resume().wait().to_xarray()
    np.testing.assert_allclose(data["meter.power"], [2.5e-3] * 60)


@pytest.mark.parametrize("fault", ["the driver is told to end", "the daemon and its guardian freeze"])
def test_a_source_goes_dark_by_itself(lab, fault):
    (lamp,) = start(lab, source="Lamp")
    with lightbench.connect(lab.data) as bench:
        bench.set("source.emission", "on")
        pid = lab.daemon.pid
        frozen = [*children_of(pid), pid] if "freeze" in fault else []
        try:
            for process in frozen:
                os.kill(process, signal.SIGSTOP)
            if not frozen:
                lamp.terminate()
            wait_until(lambda: not LIT.exists())
        finally:
            for process in frozen:
                os.kill(process, signal.SIGKILL)
            lab.daemon.kill()


def test_light_that_comes_on_while_an_off_returns_is_still_guarded():
    class Shutter(drivers.Shutter):
        lit = False

        def set_lit(self, on):
            self.lit = on
            while meanwhile:
                service.SetLit(meanwhile.pop())

        def is_lit(self):
            return self.lit

    meanwhile = [SimpleNamespace(on=True)]
    service = Service(shutter := Shutter())
    service.ArmWatchdog(wire.device.Number(value=1e-9))
    service.turn_off()
    assert shutter.lit
    service.watch()
    assert not shutter.lit


@pytest.mark.parametrize(
    ("host", "more"), [("127.0.0.1", {}), ("127.0.0.2", {"certificate": "data/access/certificate.pem"})]
)
def test_over_tls_with_a_token(lab, host, more):
    lab.cli("access", "--host", "127.0.0.2")
    with socket.create_server((host, 0)) as probe:
        address = f"{host}:{probe.getsockname()[1]}"
    serve(lab, "Meter", address, lab.data / "access")

    def bench_with(token):
        files = {"token_file": f"data/access/{token}", **more}
        return lab.write("bench.yaml", {"devices": {"meter": {"driver": "remote-meter", "address": address, **files}}})

    assert "refuses the token" in lab.refusal("--bench", bench_with("watch-token"), "get", "meter.power")
    assert "2.5 mW" in lab.cli("--bench", bench_with("token"), "get", "meter.power")
