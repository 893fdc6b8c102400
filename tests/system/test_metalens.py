"""A metalens scanned through its focus on the virtual bench, against formulas. Lengths are in micrometres."""

import contextlib
import shutil

import numpy as np
import pytest
import yaml
from lab import ROOT, Lab
from scipy import special

LIT = {"laser.power": "30 %", "laser.emission": "on"}
FIGURES = ("focal_length", "fwhm", "strehl", "focusing_efficiency")
RADIUS, PITCH = 30, 0.6
R = (np.arange(600) + 0.5) / 600 * RADIUS
# What the lens was made with, and the twin is not told: a longer focus, and spherical aberration.
MADE = {"focus": 156, "aberration": 0.1}


def phases(r, focus=150, aberration=0):
    share = (r / RADIUS) ** 2
    return 2 * np.pi * ((focus - np.hypot(r, focus)) / 0.55 + aberration * np.sqrt(5) * (6 * share**2 - 6 * share))


def expected(wavelength, **lens):
    """The four figures, by the Fresnel integral of a round lens. Flat cells pass sinc of the local frequency."""
    k = 2 * np.pi / wavelength
    frequency = np.gradient(phases(R, **lens), R) / (2 * np.pi)
    made = np.exp(1j * phases(R, **lens)) * np.sinc(PITCH * frequency)

    def intensity(z, radii, pupil=made):
        path = np.hypot(R, z)
        waves = pupil * np.exp(1j * k * path) * k * z / path**2 * R * (R[1] - R[0])
        return abs(special.j0(k * np.outer(radii, R / path)) @ waves) ** 2

    def within(radius, *arguments):
        radii = (np.arange(300) + 0.5) / 300 * radius
        return intensity(z, radii, *arguments) @ radii * 2 * np.pi * radius / 300

    z = max(np.arange(110, 190, 0.1), key=lambda z: intensity(z, [0])[0])
    radii = np.linspace(0, 1.2, 200)
    profile = intensity(z, radii)
    fwhm = 2 * np.interp(-profile[0] / 2, -profile, radii)
    perfect, near = np.exp(-1j * k * np.hypot(R, z)), 8 * 0.5145 * wavelength * np.hypot(RADIUS, z) / RADIUS
    strehl = profile[0] / within(near) / (intensity(z, [0], perfect)[0] / within(near, perfect))
    return z * 1e-6, fwhm * 1e-6, strehl, within(3 * fwhm) / (np.pi * RADIUS**2)


def scan(first, last, step=4):
    return {"focus.position": {"from": f"{12000 + first} um", "to": f"{12000 + last} um", "step": f"{step} um"}}


def plan(*sweep, **more):
    return {"set": {**LIT, "aotf.wavelength": "550 nm", **more}, "sweep": list(sweep), "metalens": True}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with contextlib.closing(Lab(tmp_path_factory.mktemp("metalens"))) as lab:
        for name in ("metalens", "designs/metalens"):
            shutil.copytree(ROOT / "examples" / name, lab.folder / name)
        made = shutil.copytree(lab.folder / "designs/metalens", lab.folder / "made")
        x = (np.arange(100) - 49.5) * PITCH
        np.save(made / "lens.npy", phases(np.hypot(x, x[:, None]), **MADE))
        virtual = yaml.safe_load((lab.folder / "metalens/virtual.yaml").read_text())
        virtual["light_path"]["design"] = "../made/design.yaml"
        del virtual["hidden"]["beam.curvature"], virtual["hidden"]["sensor.blur"]
        lab.write("metalens/virtual.yaml", virtual)
        lab.start_daemon(lab.folder / "metalens/bench.yaml")
        lines = {"aotf.wavelength": ["550 nm", "600 nm"]}
        lab.points = lab.run({"set": LIT, "sweep": [lines, scan(128, 168)], "snake": True, "metalens": True})
        yield lab


def figures_in(points, prefix=""):
    ends = [point["values"] for point in points if prefix + "focal_length" in point["values"]]
    return [[values.get(prefix + name) for name in FIGURES] for values in ends]


@pytest.mark.parametrize(("prefix", "lens"), [("", MADE), ("twin_", {})])
def test_each_scan_ends_with_the_figures_of_its_lens(bench, prefix, lens):
    assert [point["fault"] for point in bench.points if "fault" in point] == []
    for found, wavelength in zip(figures_in(bench.points, prefix), (0.55, 0.6), strict=True):
        wanted = expected(wavelength, **lens)
        print(prefix, wavelength, found, wanted)
        assert found[0] == pytest.approx(wanted[0], rel=0.003)
        assert found[1:] == pytest.approx(wanted[1:], rel=0.03)


def test_the_report_has_the_figures_beside_the_twins(bench):
    bench.cli("report", 1, "--out", bench.folder / "report.html")
    page = (bench.folder / "report.html").read_text()
    for prefix in ("", "twin_"):
        assert all(f">{1e6 * figures[0]:.1f}<" in page for figures in figures_in(bench.points, prefix))
    assert "Through the focus" in page


def test_reprocessing_with_the_lens_as_made_brings_the_twin_to_the_camera(bench):
    bench.cli("reprocess", 1, "--design", bench.folder / "made/design.yaml")
    run = bench.sql("SELECT max(run) FROM run_records")[0][0]
    for name in FIGURES:
        assert bench.column(run, name) == pytest.approx(bench.column(1, name))
        assert bench.column(run, "twin_" + name) == pytest.approx(bench.column(1, name), rel=0.02)


def test_a_resumed_scan_keeps_its_planes_and_its_reference(bench):
    text = bench.write("slow.yaml", {**plan(scan(140, 172)), "settle": {"focus.position": "0.3 s"}})
    command = bench.start("run", text, "--json")
    for _ in range(4):
        command.stdout.readline()
    run = bench.sql("SELECT max(run) FROM run_records")[0][0]
    bench.cli("abort", run)
    command.communicate(timeout=100)
    assert bench.column(run, "focal_length") == []
    bench.cli("resume", run)
    found = [bench.column(run, name)[0] for name in FIGURES]
    assert found == pytest.approx(figures_in(bench.points)[0], rel=0.03)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (plan(scan(146, 154, 2)), "does not pass through the focus"),
        (plan(scan(116, 196, 20)), "steps are too long"),
        (plan(scan(148, 164), **{"camera.exposure": "5 s"}), "clips"),
    ],
)
def test_a_scan_that_cannot_tell_gives_the_cause_and_no_figure(bench, text, cause):
    points = bench.run(text)
    assert figures_in(points) == []
    assert cause in points[-1]["fault"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (plan(scan(148, 156)), "over 5 planes or more"),
        (plan(scan(-20, 160, 20)), "does not look behind the lens"),
        (plan(scan(140, 160), device="out"), "takes the lens out by itself"),
        ({**plan(scan(140, 160)), "set": LIT}, "needs one aotf.wavelength"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_before_anything_moves(bench, text, cause):
    assert cause in bench.refusal("check", bench.write("bad.yaml", text))
