"""A plan's own results, through a real daemon."""

import sys

import lightbench
import numpy as np
import polarizer_rig
import pytest
from benches import ideal
from polarizer_rig import WAVELENGTHS, transmission
from scipy.optimize import curve_fit

ANGLES = np.linspace(0, 345, 24)
PLAN = {
    "set": {"lamp.open": "on", "sample.position": "0 mm"},
    "sweep": [{"repeat": 2}, {"turn.angle": [f"{angle} deg" for angle in ANGLES]}],
    "snake": True,
    "measure": ["diode", "spec"],
    "dark": {"every": 1000},
    "reference": {"every": 1000, "set": {"sample.position": "5 mm", "turn.angle": "0 deg"}},
    "results": {
        "current": "diode.voltage / 50 ohm",
        "T": {"normalize": "spec.counts"},
        "net": {"less_dark": "diode.voltage"},
        "band": {"sum": "spec.counts"},
        "law": {"malus": "diode.voltage"},
        "dip": {"peak": "T", "shape": "lorentzian"},
    },
}


@pytest.fixture
def rig(lab):
    assert lab.spawn([sys.executable, polarizer_rig.__file__]).stdout.readline() == "ready\n"
    kinds = {"lamp": "shutter", "turn": "axis", "sample": "axis", "diode": "meter", "spec": "spectrometer"}
    devices = {
        name: {"driver": f"remote-{kind}", "address": "unix:rig", "device": name} for name, kind in kinds.items()
    }
    return lab.write("bench.yaml", {"devices": devices})


def test_results_are_right_across_a_kill_and_the_same_when_reprocessed(lab, rig):
    daemon = lab.start_daemon(rig)
    command = lab.start("run", lab.write("plan.yaml", PLAN), "--json")
    for _ in range(8):
        assert command.stdout.readline(), command.stderr.read()
    daemon.kill()
    command.communicate()
    assert lab.record(1, "points") < 26, "the kill has to fall within the first pass"
    lab.start_daemon(rig)
    lab.cli("resume", 1)
    assert lab.column(1, "fault", "about") == []
    with lightbench.connect(lab.data) as bench:
        data = bench.attach(1).to_xarray()
        again = bench.reprocess(1).to_xarray()
    assert data["current"].attrs["units"] == "A"
    np.testing.assert_allclose(data["current"], data["diode.voltage"] / 50)
    np.testing.assert_allclose(data["T"][1], transmission(ANGLES[:, None], WAVELENGTHS), atol=1e-3)
    np.testing.assert_allclose(data["dip.fwhm"], 12e-9, rtol=0.02)

    def malus(angle, zero, highest, lowest):
        return lowest + (highest - lowest) * np.cos(angle - zero) ** 2

    dark = lab.column(1, "diode.voltage")[0]
    np.testing.assert_allclose(data["net"], data["diode.voltage"] - dark)
    for repeat in range(2):
        values, covariance = curve_fit(malus, np.radians(ANGLES), data["diode.voltage"][repeat] - dark, (0.6, 1, 0))
        for name, value, error in zip(("angle", "max", "min"), values, np.sqrt(np.diag(covariance)), strict=True):
            assert data[f"law.{name}"][repeat] == pytest.approx(value, abs=error)
            assert data[f"law.{name}_error"][repeat] == pytest.approx(error, rel=0.5)
    assert data["law.angle"].shape == (2,)
    for name in ("current", "T", "band", "law.extinction", "dip.position_error"):
        np.testing.assert_array_equal(again[name], data[name])

    lab.cli("report", 1, "--out", "report.html")
    report = (lab.folder / "report.html").read_text()
    assert "Fit: law" in report
    assert f"<td>{np.degrees(float(data['law.angle'][0])):.3f} ± " in report


def test_a_script_gets_no_value_over_a_reference_at_another_setting(lab, rig):
    plan = {key: PLAN[key] for key in ("set", "measure")}
    plan["reference"] = {"every": 1000, "set": {"sample.position": "5 mm"}}
    plan["results"] = {"T": {"normalize": "diode.voltage"}}
    with lightbench.connect(lab.data, bench=rig) as bench, bench.adaptive(plan) as run:
        first, turned, back = (run.measure({"turn.angle": f"{angle} deg"}) for angle in (35, 80, 35))
    assert [first["T"], back["T"]] == pytest.approx([0.8, 0.8], abs=0.01)
    assert "T" not in turned
    assert "its reference was taken at another turn.angle" in turned.fault


def test_only_a_fit_and_what_comes_of_it_lose_a_dimension(lab):
    xs = {"x.position": {"from": "0 um", "to": "20 um", "points": 11}}
    results = {
        "bell": "exp(-((x.position - 8 um - y.position) / 5 um)^2)",
        "focus": {"peak": "bell", "against": "x.position"},
        "shift": "focus.position - 8 um",
    }
    ys = {"y.position": ["0 um", "2 um"]}
    with lightbench.connect(lab.data, bench=ideal(lab)) as bench:
        for seed in range(4):
            data = bench.run({"sweep": [xs, ys], "shuffle": seed, "measure": ["meter"], "results": results}).to_xarray()
            assert data["focus.position"].dims == data["shift"].dims == ("y.position",)
            np.testing.assert_allclose(data["shift"], [0, 2e-6], atol=1e-9)
        results = {"rare": "sqrt(x.position - 19 um)"}
        data = bench.run({"sweep": [ys, xs], "measure": ["meter"], "results": results}).to_xarray()
    assert data["rare"].dims == ("y.position", "x.position")


def test_results_are_added_to_a_run_without_frames_and_kept(lab):
    sweep = [{"x.position": {"from": "0 um", "to": "20 um", "points": 21}}]
    lab.run({"sweep": sweep, "measure": ["meter"]}, "--bench", ideal(lab))
    assert "nothing to compute again" in lab.refusal("reprocess", 1)
    more = "results:\n  bell: meter.power * exp(-((x.position - {}) / 3 um)^2)\n"
    assert "more.yaml:2: bell: '-' cannot take a length with a time" in lab.refusal(
        "reprocess", 1, "--results", lab.write("more.yaml", more.format("8 s"))
    )
    lab.cli("reprocess", 1, "--results", lab.write("more.yaml", more.format("8 um") + "  focus: {peak: bell}"))
    assert lab.column(2, "focus.fwhm") == [pytest.approx(6e-6 * np.sqrt(np.log(2)))]
    lab.cli("reprocess", 2, "--results", lab.write("more.yaml", more.format("11 um")))
    assert lab.column(3, "focus.position") == [pytest.approx(11e-6)]
    with lightbench.connect(lab.data, bench=ideal(lab)) as bench:
        data = bench.reprocess(3, results={"focus": None, "share": "bell / meter.power"}).to_xarray()
    assert data["share"][11] == 1
    assert "focus.position" not in data


def test_a_mistake_is_refused_before_anything_moves(lab):
    plan = "set: {x.position: 5 um, laser.emission: on}\nmeasure: [meter]\nresults:\n  r: {}\n"
    for result, cause in [
        ("meter.power + x.position", "a power with a length"),
        ("2 * laser.emission", "laser.emission is text"),
        ("meter.power \u2212 1 mW", "Use the plain signs"),
        ("{normalize: meter.power}", "needs reference points"),
    ]:
        message = lab.refusal("run", lab.write("plan.yaml", plan.replace("{}", result)), "--bench", ideal(lab))
        assert "plan.yaml:4: " in message
        assert cause in message
    assert lab.record(1, "status") is None
