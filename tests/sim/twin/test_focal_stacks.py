"""lightbench-twin fit on focal stacks: from a few lines of NumPy that share nothing with the twin, and measured."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image, ImageSequence
from scipy import ndimage

PROGRAM = Path(__file__).resolve().parents[3] / "build/bin/lightbench-twin"
DATA = Path(os.environ.get("LIGHTBENCH_TEST_DATA", "/nonexistent"))
measured = pytest.mark.skipif(not (DATA / "beads").exists(), reason="LIGHTBENCH_TEST_DATA has no measured stacks")

# Lengths are in micrometres.
WAVELENGTH = 0.532
PITCH = 4
SIZE = 64
DISTANCES = np.array([900.0, 1300, 1700, 2100, 2500, 2900, 3300])
SIGNS = np.array([1, -1, -1, 1, -1, 1, 1])


def propagated(field, distance, pitch, shift=(0, 0), wavelength=WAVELENGTH):
    """The angular spectrum on a periodic grid, as a sensor that is moved by `shift` sees it."""
    fx = np.fft.fftfreq(len(field), pitch)
    fy = fx[:, None]
    fz = np.sqrt(np.maximum(wavelength**-2 - fx**2 - fy**2, 0))
    return np.fft.ifft2(np.fft.fft2(field) * np.exp(2j * np.pi * (distance * fz + shift[0] * fx + shift[1] * fy)))


def middle(array, size):
    first = (len(array) - size) // 2
    return array[first : first + size, first : first + size]


def binned(array):
    """From the model's samples to pixels twice as large."""
    return array.reshape(len(array) // 2, 2, -1, 2).mean(axis=(1, 3))


def sensed(light, size, random, counts=3000):
    """With a brightness and a background of its own, and noise."""
    light = binned(middle(light, 2 * size))
    light *= counts * random.uniform(0.6, 1.4) / np.percentile(light, 99)
    return random.poisson(light + random.uniform(20, 100)) + random.normal(0, 3, light.shape)


def specimen(seed):
    """Beads in an even beam that is four times as wide as the frame, at two samples a pixel."""
    random = np.random.default_rng(seed)
    beads = ndimage.gaussian_filter(1.0 * (random.random((8 * SIZE, 8 * SIZE)) < 0.0012), 3, mode="wrap")
    return np.exp((70j - 15) * beads)


def stack_of(field, distances=DISTANCES, pitch=PITCH, size=SIZE, shifts=None, lines=(WAVELENGTH,)):
    random = np.random.default_rng(0)
    shifts = random.uniform(-pitch, pitch, (len(distances), 2)) if shifts is None else shifts
    return [
        sensed(sum(abs(propagated(field, distance, pitch / 2, shift, line)) ** 2 for line in lines), size, random)
        for distance, shift in zip(distances, shifts, strict=True)
    ]


def framed(field, size=SIZE):
    return binned(middle(field, 2 * size))


class Stack:
    """The files of a stack, and the fit of them."""

    def __init__(self, folder, field, captures, distances, held_out=None, pitch=PITCH, nm=532, band=0, before=()):
        self.folder = folder
        design = {
            "input": {"pixels": list(field.shape), "pitch": f"{pitch} um", "encodes": "field"},
            "stack": [*before, {"gap": f"{np.median(distances)} um"}],
            "output": {"pixels": list(captures[0].shape), "pitch": f"{pitch} um"},
        }
        (folder / "design.yaml").write_text(yaml.safe_dump(design))
        np.save(folder / "field.npy", field.astype(np.complex64))
        lines = ["input,capture,wavelength,bandwidth,direction,distance,held_out"]
        for index, (capture, distance) in enumerate(zip(captures, distances, strict=True)):
            np.save(folder / f"z{index}.npy", capture.astype(np.float32))
            held = "" if held_out is None else "yes" if index in held_out else "no"
            lines.append(f"field.npy,z{index}.npy,{nm} nm,{f'{band} nm' if band else 0.0},forward,{distance} um,{held}")
        (folder / "stack.csv").write_text("\n".join(lines))

    def run(self, *options):
        command = [PROGRAM, "fit", "design.yaml", "stack.csv", "--out", "fitted.yaml", *options]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def fit(self, *options):
        done = self.run("--json", *options)
        assert done.returncode == 0, done.stderr
        self.result = json.loads(done.stdout)
        self.distances, self.margins = (1e6 * self.column(name) for name in ("distance", "distance_margin"))
        self.pcc = self.column("pcc")
        self.held_out = self.column("held_out") == 1
        return self

    def column(self, name):
        return np.array([capture.get(name, np.nan) for capture in self.result["captures"]], float)

    def refusal(self, *options):
        done = self.run(*options)
        assert done.returncode != 0
        assert not list(self.folder.glob("fitted*"))
        return done.stderr


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_finds_each_distance_in_a_crop_of_a_wider_beam(tmp_path):
    field = specimen(1)
    stack = Stack(tmp_path, framed(field), stack_of(field), DISTANCES + 100 * SIGNS).fit()
    assert not stack.held_out.any()
    assert (abs(stack.distances - DISTANCES) < stack.margins).all()
    assert stack.margins.max() < 50
    assert stack.pcc.min() > 0.85
    assert any("beyond the input's frame" in note for note in stack.result["ambiguities"])
    assert Image.open(tmp_path / "fitted-residual7.png").size == (SIZE, SIZE)


def test_finds_planes_that_are_far_from_where_they_were_said_to_be(tmp_path):
    field = specimen(2)
    shifts = [(30, -22), (-25, 10), (3, 35)]
    true = np.array([2000.0, 2600, 3200])
    stack = Stack(tmp_path, framed(field), stack_of(field, true, size=40, shifts=shifts), true * [1.3, 0.8, 1.2]).fit()
    assert stack.distances == pytest.approx(true, abs=25)


def test_takes_a_frame_that_is_an_aperture_as_one(tmp_path):
    field = np.pad(middle(specimen(3), 2 * SIZE), 3 * SIZE)
    stack = Stack(tmp_path, framed(field), stack_of(field), DISTANCES + 100 * SIGNS).fit()
    assert stack.distances == pytest.approx(DISTANCES, abs=5)
    assert stack.pcc.min() > 0.98
    assert not any("beyond" in note for note in stack.result["ambiguities"])


def test_continues_a_tilted_beam(tmp_path):
    field = specimen(4) * np.exp(2j * np.pi * 10 / (8 * SIZE) * np.arange(8 * SIZE))
    stack = Stack(tmp_path, framed(field), stack_of(field, DISTANCES[:3]), DISTANCES[:3] + 100).fit()
    assert stack.distances == pytest.approx(DISTANCES[:3], abs=15)


def test_finds_a_turned_sensor(tmp_path):
    field = np.pad(middle(specimen(3), 2 * SIZE), 3 * SIZE)
    random = np.random.default_rng(0)
    lights = (middle(abs(propagated(field, distance, PITCH / 2)) ** 2, 3 * SIZE) for distance in DISTANCES[:3])
    # A sensor whose x axis is turned towards +y sees the light turned the other way: anticlockwise, with y down.
    captures = [sensed(ndimage.rotate(light, 1.5, reshape=False), SIZE, random) for light in lights]
    stack = Stack(tmp_path, framed(field), captures, DISTANCES[:3] + 100).fit()
    turn = stack.result["errors"]["forward.sensor.rotation"]
    assert abs(turn["value"] - np.radians(1.5)) < turn["margin"] < np.radians(0.1)
    assert stack.distances == pytest.approx(DISTANCES[:3], abs=5)


def test_averages_over_the_band(tmp_path):
    field = np.pad(middle(specimen(3), 2 * SIZE), 3 * SIZE)
    captures = stack_of(field, DISTANCES[4:], lines=np.linspace(0.442, 0.622, 10))
    as_a_line = Stack(tmp_path, framed(field), captures, DISTANCES[4:] + 50).fit()
    as_a_band = Stack(tmp_path, framed(field), captures, DISTANCES[4:] + 50, band=200).fit()
    assert as_a_band.distances == pytest.approx(DISTANCES[4:], abs=10)
    assert (1 - as_a_band.pcc < (1 - as_a_line.pcc) / 2).all()


def test_gives_a_held_out_plane_the_common_offset_and_its_own_shift(tmp_path):
    field = np.pad(middle(specimen(3), 2 * SIZE), 3 * SIZE)
    given = DISTANCES + 150 + 70 * (np.arange(7) == 5)
    stack = Stack(tmp_path, framed(field), stack_of(field), given, held_out=[1, 5]).fit()
    assert list(np.flatnonzero(stack.held_out)) == [1, 5]
    assert stack.distances == pytest.approx(given - 150, abs=5)
    assert stack.pcc[1] > 0.98
    gap = stack.result["errors"]["forward.sensor.gap"]
    assert abs(gap["value"] + 150e-6) < gap["margin"] < 20e-6
    assert np.isnan(stack.margins[[1, 5]]).all()


def test_retrieves_a_field_from_a_flat_start(tmp_path):
    field = specimen(5)
    given = DISTANCES + np.array([40, 0, -40, 0, -40, 40, 0])
    stack = Stack(tmp_path, np.ones((SIZE, SIZE)), stack_of(field), given, held_out=[3]).fit("--free", "input")
    assert stack.pcc[3] > 0.96
    errors = (stack.distances - DISTANCES)[~stack.held_out]
    assert (abs(errors - errors.mean()) < stack.margins[~stack.held_out]).all()
    assert rms(errors - errors.mean()) < 15
    assert "free field" in stack.result["withheld"]["forward.sensor.gap"]
    assert any("common to all the distances" in note for note in stack.result["ambiguities"])

    # Broad swells of phase hardly show in a short stack, so the beads are compared without them.
    def detail(phase):
        return middle(phase - ndimage.gaussian_filter(phase, 4), 48).ravel()

    found = np.load(tmp_path / "fitted-input.npy")
    assert np.corrcoef(detail(np.angle(found / found.mean())), detail(np.angle(framed(field))))[0, 1] > 0.9


def test_a_held_out_plane_takes_no_part_in_the_field(tmp_path):
    field = specimen(6)
    captures = stack_of(field, DISTANCES[:5], size=40)
    fields = []
    for held in captures[3], 2 * np.roll(captures[3], 2, axis=0):
        stack = Stack(tmp_path, framed(field, 40), [*captures[:3], held, captures[4]], DISTANCES[:5])
        assert list(stack.fit("--free", "input").held_out) == [False, False, False, True, False]
        fields.append(np.load(tmp_path / "fitted-input.npy"))
    assert (fields[0] == fields[1]).all()


def focus(size, pitch, aperture, aberration=0.0, wavelength=WAVELENGTH):
    """The field of a pupil with so many radians of astigmatism and coma."""
    x = np.fft.fftfreq(size, pitch) * wavelength / aperture
    y = x[:, None]
    pupil = (np.hypot(x, y) < 1) * np.exp(1j * aberration * (x**2 - y**2 + (3 * (x**2 + y**2) - 2) * x))
    return np.fft.fftshift(np.fft.ifft2(pupil))


def test_retrieves_an_aberrated_focus_from_both_sides_of_it(tmp_path):
    distances = np.arange(-4, 5) * 1.0
    captures = stack_of(focus(256, 0.1, 0.5, 0.8), distances, pitch=0.2, size=48)
    ideal = framed(focus(256, 0.1, 0.5), 48)
    stack = Stack(tmp_path, ideal, captures, distances, held_out=[1, 3, 5, 7], pitch=0.2).fit("--free", "input")
    assert stack.pcc.min() > 0.99 > 0.9 > stack.column("pcc_before").mean()
    assert stack.distances - stack.distances.mean() == pytest.approx(distances, abs=0.1)


def test_does_not_claim_to_know_the_side_of_a_perfect_focus(tmp_path):
    field = focus(256, 0.1, 0.5)
    true = np.array([-3, -0.4, 0, 2])
    stack = Stack(tmp_path, framed(field, 48), stack_of(field, true, 0.2, 48), [-2.7, 0.1, 0, 2.3], pitch=0.2).fit()
    assert stack.distances[[0, 3]] == pytest.approx([-3, 2], abs=0.05)
    for index in range(4):
        withheld = f"capture{index + 1}.distance" in stack.result["withheld"]
        assert withheld or abs(stack.distances[index] - true[index]) < stack.margins[index]


@pytest.mark.parametrize("options", [[], ["--free", "input"]])
def test_finds_the_distances_behind_a_layer(tmp_path, options):
    random = np.random.default_rng(7)
    phase = 12 * ndimage.gaussian_filter(random.normal(size=(40, 40)), 2.5)
    np.save(tmp_path / "plate.npy", phase)
    pixels = ndimage.gaussian_filter(1.0 * np.kron(random.random((8, 8)) > 0.4, np.ones((4, 4))), 1)

    def sampled(array):
        return np.pad(np.kron(array, np.ones((2, 2))), 256 - len(array))

    leaving = propagated(sampled(pixels), 630, PITCH / 2) * sampled(np.exp(1j * phase))
    true = DISTANCES[:5] / 2
    before = [{"gap": "600 um"}, {"layer": {"phase": "plate.npy", "pitch": f"{PITCH} um"}}]
    given = true + 20 + np.array([30, -30, 0, -30, 30])
    stack = Stack(tmp_path, pixels, stack_of(leaving, true, size=48), given, held_out=[2], before=before).fit(*options)
    assert stack.distances == pytest.approx(true, abs=5)
    assert stack.pcc.min() > 0.98
    if options:
        assert "forward.object.gap" in stack.result["withheld"]
    else:
        assert stack.result["errors"]["forward.object.gap"]["value"] == pytest.approx(30e-6, abs=10e-6)
        assert (abs(stack.distances - true) < stack.margins)[~stack.held_out].all()


def test_withholds_the_distance_of_a_stray_capture_and_gives_the_rest(tmp_path):
    field = specimen(1)
    captures = stack_of(field)
    captures[2] = stack_of(specimen(9))[2]
    stack = Stack(tmp_path, framed(field), captures, DISTANCES + 100).fit()
    assert "PCC with the twin" in stack.result["withheld"]["capture3.distance"]
    assert stack.distances == pytest.approx(DISTANCES, abs=30)
    assert stack.result["errors"]["forward.sensor.gap"]["value"] == pytest.approx(-100e-6, abs=15e-6)


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (np.fliplr, "mirrored in x"),
        (np.flipud, "mirrored in y"),
        (np.conj, "the field's conjugate"),
        (np.ones_like, "--free input retrieves it"),
    ],
)
def test_refuses_a_field_that_does_not_explain_the_stack(tmp_path, slip, cause):
    field = specimen(1)
    refusal = Stack(tmp_path, slip(framed(field)), stack_of(field, DISTANCES[:3]), DISTANCES[:3]).refusal()
    assert "does not explain the captures" in refusal
    assert cause in refusal


def test_gives_no_wrong_distance_for_a_beam_that_shares_only_its_outline(tmp_path):
    radius = np.hypot(*(np.indices((8 * SIZE, 8 * SIZE)) - 4 * SIZE))
    first, second = (np.exp(-((radius / 35) ** 2)) * specimen(seed) ** 0.5 for seed in (1, 2))
    stack = Stack(tmp_path, framed(first), stack_of(second, DISTANCES[:3]), DISTANCES[:3])
    errors = abs(stack.fit().distances - DISTANCES[:3])
    assert stack.result["withheld"].keys() >= {"capture1.distance", "capture2.distance"}
    assert not (errors > stack.margins).any()
    assert errors.max() < 100


def test_refuses_planes_that_no_one_field_makes(tmp_path):
    captures = [stack_of(specimen(seed), [distance], size=40)[0] for seed, distance in enumerate(DISTANCES[:5])]
    stack = Stack(tmp_path, np.ones((40, 40)), captures, DISTANCES[:5])
    assert "does not explain the captures" in stack.refusal("--free", "input")


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        (",no\n", ",maybe\n", [], "stack.csv:2: held_out is 'maybe'"),
        ("900.0 um", "900", [], "stack.csv:2: distance: '900' has no unit"),
        (",no", ",yes", [], "there is no capture to fit"),
        ("1300.0 um", "900 um", ["--free", "input"], "one plane says nothing"),
        ("field.npy,z1", "z0.npy,z1", ["--free", "input"], "different inputs"),
        (",distance,", ",distances,", [], "'distances'"),
    ],
)
def test_refuses_a_bad_table(tmp_path, old, new, options, message):
    field = specimen(1)
    stack = Stack(tmp_path, framed(field), stack_of(field, DISTANCES[:2]), DISTANCES[:2], held_out=[])
    table = tmp_path / "stack.csv"
    table.write_text(table.read_text().replace(old, new))
    assert message in stack.refusal(*options)


def beads(folder, size, errors, flat=False, held_out=None):
    true = 1000.0 * np.arange(7, 18)
    captures = [middle(np.array(Image.open(DATA / f"beads/z{mm:02}mm.png")), size) for mm in range(7, 18)]
    field = np.load(DATA / "beads/field.npy")
    return Stack(folder, np.ones_like(field) if flat else field, captures, true + errors, held_out, 6.5), true


@measured
@pytest.mark.parametrize("size", [160, 256])
def test_finds_the_distances_of_measured_holograms(tmp_path, size):
    stack, true = beads(tmp_path, size, np.random.default_rng(size).choice([-200, 200], 11))
    assert rms(stack.fit().distances - true) < 30
    assert (abs(stack.distances - true) < stack.margins).sum() >= 10
    assert stack.margins.max() < 80


@measured
@pytest.mark.parametrize("flat", [False, True])
def test_predicts_measured_holograms_from_the_others(tmp_path, flat):
    stack, _ = beads(tmp_path, 160, 200, flat, held_out=[1, 3, 5, 7, 9])
    assert stack.fit("--free", "input").pcc[stack.held_out].min() >= 0.96


@measured
def test_predicts_a_measured_focus_from_five_planes(tmp_path):
    with Image.open(DATA / "psf/stack.tif") as pages:
        captures = [np.array(page)[80:176, 83:179] for page in ImageSequence.Iterator(pages)]
    held_out = [plane for plane in range(25) if plane % 5 != 2]
    ideal = focus(96, 0.13, 0.85, wavelength=0.52)
    stack = Stack(tmp_path, ideal, captures, 0.3 * np.arange(-12, 13), held_out, pitch=0.13, nm=520)
    assert stack.fit("--free", "input").pcc[stack.held_out].mean() >= 0.96
