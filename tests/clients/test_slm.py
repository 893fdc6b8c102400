"""Grey patterns, and a phase modulator's calibration: on optics that NumPy renders, and on the virtual bench."""

import contextlib
import re
import shutil

import lightbench
import numpy as np
import pytest
import yaml
from lab import ROOT, Lab, points_in, values_of
from PIL import Image
from slm_bench import PITCH, Optics, findings, served

SHAPE, SENSOR = (160, 256), (200, 200)
LIT = {"shutter.open": "on", "camera.exposure": "auto"}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """Calibrated. Its delay falls as the level rises. Its camera is turned and mirrored, and sees far to one side."""
    lab = Lab(tmp_path_factory.mktemp("slm"))
    lab.optics = Optics(SHAPE, (200, 400), seed=3, turn=95, mirrored=True, aside=(100, 0))
    lab.optics.response *= -1
    # A ripple of 16 cycles, which is too fine for the fit's first splines.
    lab.optics.wavefront += 0.15 * np.sin(16 * np.pi * lab.optics.x)
    with served(lab, lab.optics, two_pi=-256) as lab.devices:
        lab.too_early = lab.refusal("run", lab.write("plan.yaml", {"set": LIT, "slm": True}))
        lab.cli("calibrate", "slm")
        lab.probes = list(lab.devices["slm"].patterns)
        lab.light = lab.devices["shutter"].openings, lab.devices["camera"].saw_light
        yield lab


def newest_run(lab):
    return lightbench.open(lab.data).run(lab.sql("SELECT max(run) FROM run_records")[0][0])


def test_ten_patterns_give_every_flaw(rig):
    optics, found = rig.optics, findings(rig, SHAPE)
    assert len(rig.probes) == 10
    assert optics.error_of(found["wavefront"]) < 1 / 200
    true_rms = optics.without_plane(optics.wavefront).std() / (2 * np.pi) * 633e-9
    assert found["wavefront.rms"] == pytest.approx(true_rms, rel=0.02)
    assert np.std((found["amplitude"] * optics.amplitude.max() / optics.amplitude)[optics.lit]) < 0.02
    assert np.std(found["response"][0] - optics.response) < 2 * np.pi / 200
    assert np.array([found["crosstalk.x"], found["crosstalk.y"]]) / PITCH == pytest.approx(optics.crosstalk, abs=0.03)
    assert found["unmodulated"] == pytest.approx(optics.unmodulated, rel=0.1)
    matrix = np.array([[found[f"camera.{row}{column}"] for column in "xy"] for row in "xy"])
    assert matrix / optics.per_pixel == pytest.approx(optics.axes, abs=0.002)


def test_the_light_is_off_before_the_fit_begins_and_stays_off(rig):
    openings, last_frame_was_lit = rig.light
    assert (openings, last_frame_was_lit) == (1, False)


def test_the_calibration_keeps_its_patterns(rig):
    run = lightbench.open(rig.data).run(1)
    kept = {run.frame(point, "slm").astype(np.uint8).tobytes() for point in range(run.info.points)}
    assert kept == {probe.tobytes() for probe in rig.probes}


def delivered(rig, wanted):
    """The rms error, in waves, of the phase that the light gets from the levels that were last shown."""
    optics = rig.optics
    error = np.exp(1j * (optics.response[rig.devices["slm"].patterns[-1]] + optics.wavefront - wanted))
    # The correction leaves the wavefront's tilt alone.
    tilt = np.zeros(SHAPE)
    tilt[optics.lit] = optics.wavefront[optics.lit] - optics.without_plane(optics.wavefront)
    error *= np.exp(-1j * tilt)
    return optics.without_plane(np.angle(error / error[optics.lit].mean())).std() / (2 * np.pi)


def test_a_corrected_pattern_gives_the_light_its_phase_and_the_twin_follows(rig):
    y, x = np.indices(SHAPE)
    wanted = (7 * x + (y - 80) ** 2 // 20) % 256
    Image.fromarray(wanted.astype(np.uint8)).save(rig.folder / "wanted.png")
    for correct in (False, True):
        plan = {"set": {**LIT, "slm.pattern": "wanted.png"}, "slm": {"correct": correct, "compare": True}}
        point = rig.run(plan)[-1]
        assert point["values"]["twin_pcc"] > 0.99
        error = delivered(rig, 2 * np.pi * wanted / 256)
        assert error < 1 / 100 if correct else error > 0.1
        assert np.array_equal(newest_run(rig).frame(point["point"], "slm"), rig.devices["slm"].patterns[-1])


def test_a_layer_of_a_design_is_shown_at_its_own_pitch(rig):
    phases = np.random.default_rng(1).uniform(-9, 9, (20, 30))
    np.save(rig.folder / "layer.npy", phases)

    def plan(**layer):
        plane = {"pixels": [8, 8], "pitch": "80 um"}
        stack = [{"layer": {"phase": "layer.npy", "pitch": "32 um", **layer}}, {"gap": "10 mm"}]
        rig.write("design.yaml", {"input": {**plane, "encodes": "intensity"}, "stack": stack, "output": plane})
        return rig.write("plan.yaml", {"set": LIT, "slm": {"design": "design.yaml"}})

    rig.cli("run", plan(offset=["80 um", "-16 um"]))
    wanted = np.zeros(SHAPE)
    wanted[38:118, 78:198] = np.kron(phases, np.ones((4, 4)))
    assert delivered(rig, wanted) < 1 / 100
    assert "1.5 of the modulator's pixels" in rig.refusal("run", plan(pitch="12 um"))
    assert "reaches past" in rig.refusal("run", plan(pitch="80 um"))


def test_a_correction_needs_the_calibration(rig):
    assert "Run 'lightbench calibrate slm'" in rig.too_early


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"focal_length": "10 mm"}, "Use a lens with a longer focus"),
        ({"focal_length": "100 mm"}, "Use a lens with a shorter focus"),
        ({"set": {}}, "turns on no light"),
    ],
)
def test_a_bench_that_cannot_be_calibrated_is_refused_before_any_pattern(lab, stated, message):
    with served(lab, Optics(SHAPE, SENSOR), **stated) as devices:
        assert message in lab.refusal("calibrate", "slm")
        assert devices["slm"].patterns == []


@pytest.mark.parametrize(
    ("flaw", "message"),
    [("dead", "Check the polarization|Check the beam"), ("blurred", "only to a PCC")],
)
def test_captures_that_the_fit_cannot_explain_give_no_record(lab, flaw, message):
    optics = Optics((120, 192), (130, 130))
    show = optics.show

    def show_two_at_once(levels):
        """As when the liquid crystal has not settled."""
        before = getattr(optics, "light", 0)
        show(levels)
        optics.light = 0.6 * optics.light + 0.4 * before

    if flaw == "dead":
        optics.response *= 0
    else:
        optics.show = show_two_at_once
    with served(lab, optics):
        assert re.search(message, lab.refusal("calibrate", "slm"))
        assert lab.sql("SELECT * FROM calibrations") == []


def test_only_a_projector_with_levels_takes_grey(lab):
    projector = {"driver": "ideal-projector", "pixels": [4, 6]}
    lab.start_daemon(lab.write("bench.yaml", {"devices": {"dmd": projector, "slm": {**projector, "levels": 64}}}))
    grey = np.arange(24).reshape(4, 6)
    for name, values in {"grey": grey, "high": grey + 41, "radians": grey / 10}.items():
        np.save(lab.folder / f"{name}.npy", values)

    def plan(device, name):
        return lab.write("plan.yaml", {"set": {f"{device}.pattern": f"{name}.npy"}})

    lab.cli("run", plan("slm", "grey"))
    assert any(path.endswith("grey.npy") for (path,) in lab.sql("SELECT path FROM files WHERE run = 1"))
    lab.cli("set", "slm.pattern", lab.folder / "grey.npy")
    assert "mirrors cannot show" in lab.refusal("run", plan("dmd", "grey"))
    assert "mirrors cannot show" in lab.refusal("set", "dmd.pattern", lab.folder / "grey.npy")
    assert "from 0 to 63" in lab.refusal("run", plan("slm", "high"))
    assert "from 0 to 63" in lab.refusal("set", "slm.pattern", lab.folder / "high.npy")
    assert "value 0.1" in lab.refusal("run", plan("slm", "radians"))
    with lightbench.connect(lab.data) as bench:
        bench.show(grey, "slm")
        for values, device in ((grey, "dmd"), (grey + 41, "slm"), (grey + 256, "slm"), (grey / 10, "slm")):
            with pytest.raises(lightbench.BadInput, match="grey level"):
                bench.show(values, device)


def test_levels_that_are_set_by_hand_arrive_unchanged(rig):
    two_levels = 255 * (np.indices(SHAPE)[1] % 2)
    with lightbench.connect(rig.data) as bench:
        bench.show(two_levels)
    assert np.array_equal(rig.devices["slm"].patterns[-1], two_levels)


def test_the_example_finds_its_hidden_flaws_and_sharpens_its_focus(tmp_path):
    with contextlib.closing(Lab(tmp_path)) as lab:
        folder = shutil.copytree(ROOT / "examples/slm", tmp_path / "slm")
        lab.start_daemon(folder / "bench.yaml")
        lab.cli("calibrate", "slm")
        found = findings(lab, (240, 384))
        assert (found["crosstalk.x"], found["crosstalk.y"]) == pytest.approx((4e-6, 3e-6), abs=0.25e-6)
        assert found["unmodulated"] == pytest.approx(0.03, rel=0.1)
        assert np.degrees(found["response.span"]) == pytest.approx(390, abs=4)

        def measured(plan):
            points = points_in(lab.cli("run", folder / plan, "--json"))
            return [point for point in points if point.get("kind", "measure") == "measure"]

        def steered_peak(points):
            values = points[1]["values"]
            return (values["camera.peak"] - 64) / values["camera.exposure"]

        before, after = measured("plan.yaml"), measured("corrected.yaml")
        assert steered_peak(after) > 3 * steered_peak(before)
        assert min(values_of(after, "twin_pcc")) > 0.99
        assert "waves rms" in lab.cli("calibrations")

        plan = yaml.safe_load((folder / "corrected.yaml").read_text())
        plan["set"].update({"aotf.wavelength": "600 nm", "laser.emission": "on"})
        assert "calibrated at 633 nm" in lab.refusal("run", lab.write("slm/green.yaml", plan))


@pytest.mark.parametrize("bits", [4, 8, 10])
def test_slmsuites_slms_get_the_levels_themselves(bits):
    simulated = pytest.importorskip("slmsuite.hardware.slms.simulated")
    from lightbench.bridges import slmsuite

    slm = simulated.SimulatedSLM((256, 160), bitdepth=bits)
    slm.source["phase"] = np.ones(SHAPE)
    bridged = slmsuite.Modulator(slm)
    assert (bridged.shape, bridged.levels) == (SHAPE, min(2**bits, 256))
    levels = np.random.default_rng(1).integers(bridged.levels, size=SHAPE, dtype=np.uint8)
    bridged.show(levels)
    assert np.array_equal(slm.display, levels.astype(int) * (4 if bits == 10 else 1))
