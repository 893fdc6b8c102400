"""A driver and an emulator that share a mistake agree with each other, so public clients drive our emulators."""

import math
import sys
from unittest import mock

import pytest
from virtual_bench import emulated, wait_until

FAST = ("--time-factor", "0.001")
pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::DeprecationWarning", "ignore::PendingDeprecationWarning"
)


@pytest.fixture
def thorlabs(monkeypatch):
    # pylablib imports the large numba, for its cameras alone.
    monkeypatch.setitem(sys.modules, "numba", mock.MagicMock())
    # A pseudo-terminal has no RTS line.
    monkeypatch.setattr("serial.Serial.setRTS", lambda *_: None)
    from pylablib.devices import Thorlabs

    return Thorlabs


@pytest.fixture
def kinesis(thorlabs):
    return thorlabs.KinesisMotor


def test_pylablib_drives_the_superk_and_its_select(tmp_path):
    from pylablib.devices import NKT

    with emulated("nkt-superk", tmp_path, *FAST) as it, NKT.InterbusSystem(it.port, modules=[15, 16, 17]) as bus:
        laser, rf, select = bus[15], bus[16], bus[17]
        assert laser.get_register("interlock") == 2
        laser.set_register("power", 11.5)
        laser.set_register("emission", 3)
        rf.set_register("wavelength1", 632.8e-9)
        rf.set_register("amplitude1", 50)
        rf.set_register("power_on", 1)
        wait_until(lambda: laser.get_register("emission") == 3)
        wanted = {"lit": 1, "power": 0.115, "rf": 1, "wavelength1": 632.8e-9, "amplitude1": 0.5}
        assert {key: it.state()[key] for key in wanted} == pytest.approx(wanted, rel=1e-5, abs=0)
        assert rf.get_register("wavelength1")[0] == pytest.approx(632.8e-9, rel=1e-5, abs=0)
        assert select.get_register("min_wavelength1") == rf.get_register("min_wavelength")
        laser.set_register("emission", 0)
        assert it.state()["lit"] == 0


@pytest.mark.parametrize(
    ("driver", "scale", "key", "target", "unit", "slack"),
    [
        ("thorlabs-k10cr1", "stage", "angle", 45, math.pi / 180, 1e-6),
        # pylablib has Thorlabs' older figure for the Z825, which is 0.73 % lower.
        ("thorlabs-kdc101", "Z825", "position", 0.01, 34304 / 34554.96, 1e-5),
        ("thorlabs-kst101", "ZST225", "position", 0.01, 1, 1e-6),
    ],
)
def test_pylablib_homes_and_moves_a_single_unit(tmp_path, kinesis, driver, scale, key, target, unit, slack):
    with emulated(driver, tmp_path, *FAST) as it, kinesis(("serial", it.port), scale=scale) as motor:
        motor.setup_velocity(max_velocity=target / 5, acceleration=target / 5)
        motor.setup_homing(velocity=target / 5)
        motor.home(timeout=10)
        motor.move_to(target)
        motor.wait_move(timeout=10)
        assert motor.is_homed()
        assert motor.get_position() == pytest.approx(target, rel=1e-5)
        assert it.state()[key] == pytest.approx(target * unit, rel=slack)


def test_pylablib_moves_one_bay_of_the_rack(tmp_path, kinesis):
    with (
        emulated("thorlabs-bsc203", tmp_path, *FAST) as it,
        kinesis(("serial", it.port), is_rack_system=True, default_channel=2) as rack,
    ):
        rack.set_supported_channels(rack.get_number_of_channels())
        before = it.state()
        rack._enable_channel(True)
        rack.setup_velocity(max_velocity=43974656, acceleration=9012, scale=False)
        rack.move_by(409600, scale=False)
        rack.wait_move(timeout=10)
        assert [it.state()[axis] - before[axis] for axis in "xyz"] == pytest.approx([0, 0.5e-3, 0], abs=1e-9)


@pytest.mark.filterwarnings("ignore:can.t recognize motor model")
def test_pylablib_moves_the_lts(tmp_path, kinesis):
    with emulated("thorlabs-lts", tmp_path, *FAST) as it, kinesis(("serial", it.port)) as stage:
        before = it.state()["position"]
        stage.setup_velocity(max_velocity=20 * 21987328, acceleration=20 * 4506, scale=False)
        stage.move_by(409600, scale=False)
        stage.wait_move(timeout=10)
        assert it.state()["position"] - before == pytest.approx(1e-3)


def test_pylablib_works_the_kpz101_and_the_mff101(tmp_path, thorlabs):
    with (
        emulated("thorlabs-kpz101", tmp_path, *FAST) as it,
        thorlabs.KinesisPiezoController(("serial", it.port)) as cube,
    ):
        assert cube.get_voltage_range() == 75
        cube.set_voltage_range(150)
        assert cube.set_output_voltage(120) == pytest.approx(120, abs=0.01)
        assert it.state()["voltage"] == pytest.approx(120, abs=0.01)
    with emulated("thorlabs-mff101", tmp_path, *FAST) as it, thorlabs.MFF(("serial", it.port)) as mount:
        mount.move_to_state(1)
        wait_until(lambda: mount.get_state() == 1)
        assert it.state()["position"] == 2


def test_thorlabs_elliptec_turns_the_ell14(tmp_path):
    from thorlabs_elliptec import ELLx

    with emulated("thorlabs-ell14", tmp_path, *FAST) as it:
        mount = ELLx(serial_port=it.port)
        try:
            wait_until(lambda: mount.serial_number == "11400509")
            mount.move_absolute(45, blocking=True)
            mount.move_relative(-10, blocking=True)
            wait_until(lambda: abs(mount.get_position() - 35) < 0.01)
            assert math.degrees(it.state()["angle"]) == pytest.approx(35, abs=0.01)
        finally:
            mount.close()


def test_instrumentkit_works_the_sc10(tmp_path):
    import instruments

    with emulated("thorlabs-sc10", tmp_path, *FAST) as it:
        shutter = instruments.thorlabs.SC10.open_serial(it.port, 9600, timeout=10)
        assert "SC10" in shutter.name
        shutter.mode = shutter.Mode.manual
        for wanted in (True, False):
            shutter.enable = wanted
            wait_until(lambda wanted=wanted: shutter.closed != wanted)
            assert it.state()["lit"] == wanted


def test_pymeasure_reads_the_pm100(tmp_path):
    from pymeasure.adapters import SerialAdapter
    from pymeasure.instruments.thorlabs import ThorlabsPM100USB

    with emulated("thorlabs-pm100", tmp_path) as it:
        meter = ThorlabsPM100USB(SerialAdapter(it.port, timeout=10, write_termination="\n", read_termination="\n"))
        it.command("set instrument incident 42uW")
        meter.wavelength = 1064
        assert (meter.sensor_name, meter.wavelength, meter.power) == ("S121C", 1064, 42e-6)


def test_pyvisa_reaches_the_ando_through_the_prologix(tmp_path):
    import pyvisa

    with emulated("ando-aq4321", tmp_path, "--tcp", *FAST) as it:
        manager = pyvisa.ResourceManager("@py")
        with (
            manager.open_resource(f"PRLGX-TCPIP0::127.0.0.1::{it.port.rpartition(':')[2]}::INTFC", timeout=10000),
            manager.open_resource("GPIB0::24::INSTR") as laser,
        ):
            laser.write("DELIM1")
            laser.write("TPDB+3.0")
            assert laser.query("*IDN?").startswith("ANDO-ELECTRIC/AQ4321D")
            assert float(laser.query("TPDB?")) == 3
            assert it.state()["power"] == pytest.approx(2e-3, rel=0.01)
