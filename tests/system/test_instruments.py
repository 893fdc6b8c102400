"""The daemon on emulated instruments: finding them, checking them, and running through their faults."""

import json
import math
import subprocess
import time

import pytest
import yaml
from benches import thin_imager
from lab import IMAGER, values_of
from virtual_bench import PROGRAM, emulated, wait_until

VIRTUAL = """
time_factor: 0.001
instruments:
  superk: {emulate: nkt-superk}
  whitelase: {emulate: fianium-whitelase}
  shutter: {emulate: thorlabs-sc10}
  aotf: {emulate: crystal-technology-aotf}
  bus: {emulate: prologix}
  ando: {emulate: ando-aq4321, behind: bus, gpib: 24}
  mount: {emulate: thorlabs-k10cr1, homed: true}
  ell: {emulate: thorlabs-ell14}
  piezo: {emulate: thorlabs-mdt693b}
  meter: {emulate: newport-1830c}
"""
DEVICES = {
    "superk": {"driver": "nkt-superk"},
    "select": {"driver": "nkt-select", "port": "virtual:superk"},
    "whitelase": {"driver": "fianium-whitelase", "most_dac": 2000},
    "shutter": {"driver": "thorlabs-sc10", "follows": "whitelase"},
    "aotf": {"driver": "crystal-technology-aotf", "band": ["400 nm", "700 nm"]},
    "ando": {"driver": "ando-aq4321", "port": "virtual:bus", "gpib": 24},
    "mount": {"driver": "thorlabs-k10cr1"},
    "ell": {"driver": "thorlabs-ell14", "pause": "1 ms"},
    "piezo": {"driver": "thorlabs-mdt693b"},
    "meter": {"driver": "newport-1830c"},
}
LIGHT = {
    "superk": {"superk.power": "30 %", "superk.emission": "on"},
    "whitelase": {"whitelase.power": "30 %", "whitelase.emission": "on"},
    "ando": {"ando.power": "1 mW", "ando.emission": "on"},
}


def equip(lab, *names, timeout="500 ms"):
    """The bench file. Its virtual bench is started, so that faults can come first."""
    subprocess.run(
        [PROGRAM, lab.write("virtual.yaml", VIRTUAL), "--folder", lab.virtual.folder, "--detach"], check=True
    )
    devices = {name: {"port": f"virtual:{name}", "timeout": timeout} | DEVICES[name] for name in names}
    return lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices})


def faults(lab, *arguments):
    outcome = lab.attempt("doctor", *arguments)
    assert outcome.returncode == 1
    return outcome.stdout + outcome.stderr


def test_what_discover_prints_passes_the_doctor_and_its_log_decodes(lab):
    log = lab.folder / "doctor.log"
    with emulated("nkt-superk", lab.folder, "--tcp") as laser:
        bench = lab.write("bench.yaml", lab.cli("discover", laser.port))
        devices = yaml.safe_load(bench.read_text())["devices"]
        assert [entry["driver"] for entry in devices.values()] == ["nkt-superk", "nkt-select"]
        assert "SuperK EXTREME, serial number K0012345" in lab.cli("doctor", bench, "--exercise", "--out", log)
        assert laser.state()["lit"] == 0
    assert "to 0F: write, register 30 = 0" in lab.cli("wire", log)
    assert not lab.data.exists()


def test_the_doctor_gives_each_fault_its_remedy(lab):
    bench = equip(lab, "superk", "mount", "meter", timeout="50 ms")
    lab.virtual.command("set superk interlock open")
    lab.virtual.command("unplug mount")
    lab.virtual.command("mute meter")
    report = faults(lab, bench)
    for words in ("the door loop is open", "reset-interlock superk", "cannot open", "no sound answer", "3 faults"):
        assert words in report


def test_the_doctor_checks_the_rest_of_the_file(lab):
    bench = equip(lab, "superk", "shutter")
    assert "whitelase.emission" in faults(lab, bench)


def test_the_doctor_examines_a_running_daemons_bench(lab):
    bench = equip(lab, "superk", "mount")
    lab.start_daemon(bench)
    log = lab.folder / "doctor.log"
    assert "homed, at 0 deg" in lab.cli("doctor", "--exercise", "--out", log)
    assert "mount > 01 to 50: position?" in lab.cli("wire", log)
    assert "has the instruments of" in faults(lab, IMAGER / "bench.yaml")
    assert lab.cli("set", "mount.angle", "30 deg") == "mount.angle = 30 deg\n"


def test_a_thousand_points_over_bad_links_have_no_wrong_value(lab):
    bench = equip(lab, "superk", "select", "ell", timeout="30 ms")
    for port in ("superk", "ell"):
        lab.virtual.command(f"drop {port} chance=1%")
        lab.virtual.command(f"delay {port} chance=1% time=40ms")
    lab.virtual.command("corrupt superk chance=1%")
    levels = [(7 * index % 1000) / 10 for index in range(1000)]
    angles = [9 * (17 * index % 40) for index in range(1000)]
    sweep = {"superk.power": [f"{level} %" for level in levels], "ell.angle": [f"{angle} deg" for angle in angles]}
    lab.run({"set": {"select.wavelength": "525 nm", "superk.emission": "on"}, "sweep": [sweep]}, "--bench", bench)
    assert [100 * level for level in lab.column(1, "superk.power")] == pytest.approx(levels)
    assert [math.degrees(angle) for angle in lab.column(1, "ell.angle")] == pytest.approx(angles)
    assert min(lab.virtual.state(port)["faults"] for port in ("superk", "ell")) > 20


@pytest.mark.parametrize(
    ("source", "pulled"),
    [
        ("superk", "superk"),
        ("superk", "mount"),
        ("superk", "meter"),
        ("whitelase", "whitelase"),
        ("whitelase", "shutter"),
        ("whitelase", "aotf"),
        ("whitelase", "ell"),
        ("ando", "piezo"),
    ],
)
def test_unplugging_mid_run_ends_dark_and_the_run_resumes(lab, source, pulled):
    bench = equip(
        lab, source, *(["shutter"] if source == "whitelase" else []), "aotf", "mount", "ell", "piezo", "meter"
    )
    units = {"mount.angle": (0, "deg"), "ell.angle": (0, "deg"), "piezo.x": (0, "V"), "aotf.wavelength": (500, "nm")}
    sweep = {name: [f"{start + step} {unit}" for step in range(30)] for name, (start, unit) in units.items()}
    # The emulated head starts at 800 nm, so it cannot follow these lines.
    fixed = {**LIGHT[source], "meter.wavelength": "800 nm"}
    plan = {"set": fixed, "sweep": [sweep], "measure": ["meter"], "settle": "20 ms", "retries": 0}
    # Not a pipe, which the guardian would hold open for as long as it cannot reach a source.
    with (lab.folder / "errors").open("w") as errors:
        run = lab.start("run", lab.write("plan.yaml", plan), "--bench", bench, "--json", stderr=errors)
    assert json.loads(run.stdout.readline())["point"] == 0
    lab.virtual.command(f"unplug {pulled}")
    assert run.wait(timeout=60) != 0
    assert pulled in (lab.folder / "errors").read_text()
    # Whichever of a WhiteLase and its shutter can be reached goes dark. An unplugged SuperK has its watchdog.
    gates = {"whitelase", "shutter"} - {pulled} if source == "whitelase" else {source}
    assert [lab.virtual.state(gate)["lit"] for gate in gates] == [0] * len(gates)

    lab.virtual.command(f"replug {pulled}")
    lab.cli("resume", "1", "--bench", bench)
    assert [math.degrees(angle) for angle in lab.column(1, "mount.angle")] == pytest.approx(range(30), abs=1e-4)
    assert lab.virtual.state(source)["lit"] == 0
    assert lab.virtual.events("breach") == []


@pytest.mark.parametrize(("source", "gates"), [("whitelase", ["whitelase", "shutter"]), ("ando", ["ando"])])
def test_a_source_with_no_watchdog_goes_dark_when_the_daemon_is_killed(lab, source, gates):
    bench = equip(lab, *gates, "mount")
    lab.start_daemon(bench)
    plan = {"set": LIGHT[source], "sweep": [{"mount.angle": ["1 deg", "2 deg"]}], "settle": "60 s"}
    lab.start("run", lab.write("plan.yaml", plan))
    wait_until(lambda: all(lab.virtual.state(gate)["lit"] for gate in gates))
    killed = time.monotonic()
    lab.daemon.kill()
    wait_until(lambda: len(lab.virtual.events("light_off")) == len(gates))
    assert lab.virtual.events("light_off")[-1]["time"] - killed < 3


def test_the_demo_passes_on_the_second_bench(lab):
    lab.cli("demo", "--bench", thin_imager(lab) / "bench-whitelase.yaml")

    def mean(score, direction):
        ((value,),) = lab.sql(
            "SELECT avg(a.value) FROM results a JOIN results b USING (run, point)"
            " WHERE (a.name = ?1 OR a.name LIKE ?1 || '@%') AND b.name = 'direction' AND b.value = ?2",
            score,
            direction,
        )
        return value

    for direction in ("forward", "backward"):
        assert mean("pcc_capture_twin", direction) >= 0.95
        assert mean("efficiency_capture", direction) == pytest.approx(mean("efficiency_twin", direction), rel=0.05)
    assert mean("pcc_capture_object", "forward") > 0.8
    assert abs(mean("pcc_capture_object", "backward")) < 0.3
    assert mean("efficiency_capture", "forward") > 3 * mean("efficiency_capture", "backward")
    assert lab.virtual.state("shutter")["lit"] == lab.virtual.state("laser")["lit"] == 0


def test_a_meter_is_told_the_lit_wavelength_unless_the_plan_sets_it(lab):
    lab.start_daemon(equip(lab, "superk", "select", "meter"))
    plan = {"set": LIGHT["superk"], "sweep": [{"select.wavelength": ["900 nm", "1064 nm"]}], "measure": ["meter"]}
    assert values_of(lab.run(plan), "meter.wavelength") == pytest.approx([900e-9, 1064e-9])
    assert lab.virtual.state("meter")["wavelength"] == pytest.approx(1064e-9)
    plan["set"] = {**plan["set"], "meter.wavelength": "1300 nm"}
    assert values_of(lab.run(plan), "meter.wavelength") == pytest.approx([1300e-9, 1300e-9])


def test_a_meter_follows_the_line_of_a_reference_point(lab):
    lab.start_daemon(equip(lab, "superk", "select", "meter"))
    reference = {"every": 1, "set": {"select.wavelength": "1064 nm"}}
    plan = {"set": {**LIGHT["superk"], "select.wavelength": "900 nm"}, "reference": reference, "measure": ["meter"]}
    assert values_of(lab.run(plan), "meter.wavelength") == pytest.approx([1064e-9, 900e-9])
