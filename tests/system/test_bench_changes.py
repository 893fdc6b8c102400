"""Edits of the bench's files, while its daemon runs and between two daemons."""

import contextlib
import copy
import json
import shutil
import sqlite3

import pytest
from benches import LIT, emulated_laser, ideal, line
from imager import LIGHT, Imager
from lab import Lab, values_of
from virtual_bench import wait_until


def test_a_daemon_refuses_to_go_on_with_an_old_ceiling(lab):
    lab.start_daemon(ideal(lab, meter={"exposure": "5 ms"}))
    plan = lab.write("plan.yaml", line(2, set=LIT))
    bench = lab.folder / "bench.yaml"
    bench.write_text("# Only a comment.\n" + bench.read_text())
    lab.cli("run", lab.write("long.yaml", line(100_000)), "--detach")
    lab.cli("run", plan, "--detach")
    ideal(lab, meter={"exposure": "5 ms"}, laser={"limits": {"power": {"max": "10 %"}}})
    lab.cli("abort", 1)
    lab.wait_for(2, "failed")
    assert lab.record(2, "points") == 0
    for command in (["run", plan, "--bench", bench], ["check", plan], ["resume", 2], ["set", "laser.power=30%"]):
        assert "bench.yaml has changed since the daemon loaded it" in lab.refusal(*command)
    lab.cli("set", "laser.emission", "off")
    lab.cli("stop")
    ideal(lab, meter={"exposure": "5 ms"})
    lab.cli("resume", 2)


def test_an_edit_of_the_virtual_bench_is_noticed_too(lab):
    bench = emulated_laser(lab)
    lab.start_daemon(bench)
    virtual = lab.folder / "virtual.yaml"
    virtual.write_text("# Only a comment.\n" + virtual.read_text())
    lab.run(line(2))
    emulated_laser(lab, polarizer={"homed": False})
    for command in (["run", lab.folder / "plan.yaml"], ["set", "polarizer.angle=3deg"]):
        assert "virtual.yaml has changed since the daemon loaded it" in lab.refusal(*command)
    lab.daemon.terminate()
    lab.daemon.wait()
    assert "not homed" in lab.refusal("set", "polarizer.angle=3deg", "--bench", bench)


@pytest.mark.parametrize("name", ["time", "point", "kind", "fault", "step", "camera", "repeat"])
def test_a_selector_cannot_hide_another_value(lab, name):
    selectors = {name: {"near": {"set": {"x.position": "1 um"}}}}
    assert f"'{name}'" in lab.refusal("devices", "--bench", ideal(lab, selectors=selectors))


def test_a_selector_may_have_the_name_of_a_stage(lab):
    bench = ideal(lab, selectors={"x": {"near": {"set": {"x.position": "1 um"}}}})
    assert values_of(lab.run({"set": {"x": "near"}}, "--bench", bench), "x") == ["near"]


def test_a_meter_is_measured_though_a_selector_has_its_name(lab):
    bench = ideal(lab, selectors={"meter": {"near": {"set": {"x.position": "1 um"}}}})
    points = lab.run({"set": {"meter": "near"}, "measure": ["meter"]}, "--bench", bench)
    assert values_of(points, "meter.power") == [1e-3]


def test_only_the_whole_name_of_a_score_is_kept_from_selectors(lab):
    imager = Imager(lab, {})
    choices = {"low": {"set": {"laser.power": "10 %"}}}
    imager.bench["selectors"] |= {"energy": choices, "transmission": choices}
    assert "transmission" in lab.cli("devices", *attached(imager))
    imager.bench["selectors"]["loss"] = choices
    assert "'loss'" in lab.refusal("devices", *attached(imager))


def test_a_resume_is_stopped_by_any_key_that_is_not_harmless(lab):
    def bench(meter=(), choices=("a1", "a2"), **more):
        selectors = {"place": {name: {"set": {"y.position": f"{name[1]} um"}} for name in choices}}
        return "--bench", ideal(lab, meter={"exposure": "1 ms", **dict(meter)}, selectors=selectors, **more)

    daemon = lab.start_daemon(bench()[1])
    plan = line(100_000)
    plan["sweep"].append({"place": "a*"})
    lab.cli("run", lab.write("plan.yaml", plan), "--detach")
    wait_until(lambda: lab.record(1, "points"))
    daemon.terminate()
    daemon.wait()
    assert "devices.meter.reading was left out and is '2 mW'" in lab.refusal("resume", 1, *bench({"reading": "2 mW"}))
    assert "has other choices" in lab.refusal("resume", 1, *bench(choices=("a1", "a2", "a3")))
    assert "has other choices" in lab.refusal("resume", 1, *bench(choices=("a2", "a1")))
    limits = {"limits": {"power": {"max": "10 %"}}, "settle": "1 ms"}
    lab.start_daemon(bench({"exposure": "1000us"}, ("a1", "a2", "b3"), laser=limits)[1])
    had = lab.record(1, "points")
    lab.cli("resume", 1, "--detach")
    wait_until(lambda: lab.record(1, "points") > had)


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    """An imager whose focus stage no selector sets."""
    lab = Lab(tmp_path_factory.mktemp("calibrated"))
    imager = Imager(lab, {})
    del imager.bench["optics"]["stages"]["sensor"]
    for choice in imager.bench["selectors"]["direction"].values():
        del choice["set"]["focus.position"]
    imager.start()
    lab.cli("set", "focus.position", "12 mm")
    imager.calibrate("dark", "colour", "registration")
    lab.daemon.terminate()
    lab.daemon.wait()
    yield imager
    lab.close()


@pytest.fixture
def imager(calibrated):
    """That one, whose changes to `bench` are undone."""
    bench = copy.deepcopy(calibrated.bench)
    yield calibrated
    calibrated.bench = bench
    calibrated.write()


def attached(imager):
    imager.write()
    return "--bench", imager.folder / "bench.yaml"


def stale(imager, lab=None):
    listing = (lab or imager.lab).cli("calibrations", *attached(imager))
    return {row.split()[3] for row in listing.splitlines() if "stale:" in row}


EDITS = [
    ("devices carriage count", "29.15 nm", {"registration"}),
    ("devices slide backlash", "5 um", {"registration"}),
    ("devices aotf crystal", 1, {"colour", "registration"}),
    ("optics bandwidth", "20 nm", {"registration"}),
    ("optics sampling", "1 um", {"registration"}),
    ("selectors object target image", "objects/one.png", {"registration"}),
    ("optics bandwidth", "0.005um", set()),
    ("devices carriage speed", "1 mm/s", set()),
    ("devices laser limits", {"power": {"max": "50 %"}}, set()),
    ("devices thermometer", {"driver": "ideal-meter"}, set()),
    ("selectors object two image", "objects/one.png", set()),
]


def edit(imager, path, value):
    *parents, key = path.split()
    node = imager.bench
    for parent in parents:
        node = node[parent]
    node[key] = value


@pytest.mark.parametrize(("path", "value", "kinds"), EDITS)
def test_a_key_makes_the_records_stale_that_it_can_change(imager, path, value, kinds):
    edit(imager, path, value)
    assert stale(imager) == kinds


def test_a_record_that_lists_no_keys_is_judged_by_its_runs_bench_file(imager, lab):
    shutil.copytree(imager.lab.data, lab.data, ignore=shutil.ignore_patterns("virtual", "frames", "*.sock"))
    with contextlib.closing(sqlite3.connect(lab.data / "lightbench.sqlite")) as database, database:
        for number, text in database.execute("SELECT calibration, depends_on FROM calibrations").fetchall():
            named = {name: value for name, value in json.loads(text).items() if not name.startswith("/")}
            database.execute(
                "UPDATE calibrations SET depends_on = ?, row_checksum = NULL WHERE calibration = ?",
                (json.dumps(named), number),
            )
    assert stale(imager, lab) == set()
    edit(imager, "optics bandwidth", "20 nm")
    assert stale(imager, lab) == {"registration"}


@pytest.mark.parametrize("name", ["imager/objects/two.png", "designs/imager/imager.yaml"])
def test_an_edited_object_or_design_is_noticed(imager, name):
    lab, file = imager.lab, imager.folder.parent / name
    daemon = lab.start_daemon(attached(imager)[1])
    original = file.read_bytes()
    file.write_bytes(original + b"\nname: other\n")
    refusal = lab.refusal("run", lab.write("plan.yaml", {"set": {**LIGHT, "object": "two"}, "compare": True}))
    file.write_bytes(original)
    daemon.terminate()
    daemon.wait()
    assert f"{file.name} has changed" in refusal


def test_a_comparison_is_refused_where_the_twin_would_not_follow_a_stage(imager):
    def check(fixed=(), **plan):
        text = {"set": {**LIGHT, "object": "two", **dict(fixed)}, "compare": True, **plan}
        return imager.lab.attempt("check", imager.lab.write("plan.yaml", text), *attached(imager))

    sweep = [{"focus.position": ["12 mm", "12.1 mm"]}]
    assert "would not follow focus.position to 12.1 mm: it was calibrated at 12" in check(sweep=sweep).stderr
    assert "would not follow" in check({"focus.position": "13 mm"}).stderr
    assert check({"focus.position": "12 mm"}).returncode == 0
    edit(imager, "optics ignore", ["focus.position"])
    assert check(sweep=sweep).returncode == 0


def test_a_missing_efficiency_has_its_cause(imager):
    fixed = {**LIGHT, "object": "two", "focus.position": "12 mm"}
    plan = {"set": fixed, "sweep": [{"device": ["in", "out", "in"]}], "compare": True}
    early, _, late = imager.lab.run(plan, *attached(imager))
    assert "efficiency_capture" not in early["values"]
    assert "no efficiency: no reference" in early["fault"]
    assert early["values"]["pcc_capture_twin"] > 0.9
    assert "efficiency_capture" in late["values"]
    assert "fault" not in late
    imager.lab.cli("reprocess", early["run"])
    assert "no efficiency" in imager.lab.column(early["run"] + 1, "fault", "about")[0]
    imager.lab.cli("report", early["run"], "--out", imager.lab.folder / "report.html")
    assert "1 of 2 points lack a value" in (imager.lab.folder / "report.html").read_text()


def test_reprocessing_takes_a_newer_record_only_from_the_same_bench(imager):
    lab = imager.lab
    plan = {"set": {**LIGHT, "object": "two", "device": "in", "focus.position": "12 mm"}, "compare": True}
    run = lab.run(plan, *attached(imager))[0]["run"]
    lab.cli("calibrate", "tuning", *attached(imager))
    edit(imager, "devices aotf crystal", 1)
    lab.cli("calibrate", "tuning", *attached(imager))
    lab.cli("reprocess", run)
    query = "SELECT c.run FROM run_calibrations r JOIN calibrations c USING (calibration) WHERE r.run = ? AND kind = ?"
    assert lab.sql(query, run + 3, "tuning") == [(run + 1,)]
