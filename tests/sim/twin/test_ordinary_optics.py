"""Beams, apertures, lenses, masks and objectives, against formulas and the oracle. Lengths are in micrometres."""

import importlib.util
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from lab import PROGRAMS
from PIL import Image
from scipy import integrate, special

_spec = importlib.util.spec_from_file_location("oracle", Path(__file__).with_name("oracle.py"))
oracle = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(oracle)

LINE = 0.55
K = 2 * np.pi / LINE


def um(length):
    return f"{length} um"


def plane(pixels, pitch, **more):
    return {"pixels": [pixels, pixels], "pitch": um(pitch), **more}


def source(pixels, pitch):
    return plane(pixels, pitch, encodes="amplitude")


def gap(length):
    return {"gap": um(length)}


def iris(diameter, **more):
    return {"aperture": {"diameter": um(diameter), **more}}


def lens(focal_length, **more):
    return {"lens": {"focal_length": um(focal_length), **more}}


def centres(pixels, pitch):
    return (np.arange(pixels) - (pixels - 1) / 2) * pitch


def pixel_means(intensity, pixels, pitch):
    x = centres(5 * pixels, pitch / 5)
    return intensity(x, x[:, None]).reshape(pixels, 5, pixels, 5).mean(axis=(1, 3))


def error(image, expected):
    return np.linalg.norm(image - expected) / np.linalg.norm(expected)


def jinc(v):
    return 2 * special.j1(v + 1e-12) / (v + 1e-12)


@pytest.fixture
def simulate(tmp_path):
    def run(input, stack, output, *options, image=None, fails=False, **more):
        design = {**more, "input": input, "stack": stack, "output": output}
        (tmp_path / "design.yaml").write_text(yaml.safe_dump(design))
        if image is not None:
            np.save(tmp_path / "in.npy", image)
            options += ("--input", "in.npy")
        command = [PROGRAMS / "lightbench-twin", "simulate", "design.yaml", "--wavelength", "550nm", "--out", "out.npy"]
        done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode != 0) == fails, done.stderr
        return done.stderr if fails else np.load(tmp_path / "out.npy")

    return run


def within(limit, image, expected):
    print(f"off by {100 * error(image, expected):.3f} %")
    return error(image, expected) < limit


@pytest.mark.parametrize(
    ("diameter", "focal_length", "pitch", "magnification"),
    [(200, 5000, 3.45, 1), (200, 5000, 3.45, 50), (5000, 100000, 1.5, 1), (40, 10000, 20, 1)],
)
def test_a_lens_gives_the_airy_spot(simulate, diameter, focal_length, pitch, magnification):
    output = plane(64, pitch)
    if magnification > 1:
        output = plane(256, pitch, objective={"na": 0.55, "magnification": magnification})
    image = simulate(source(1, 1.5 * diameter), [iris(diameter), lens(focal_length), gap(focal_length)], output)
    peak = (np.pi * diameter**2 / 4 / (LINE * focal_length) / magnification) ** 2
    airy = lambda x, y: peak * jinc(K * diameter / 2 * np.hypot(x, y) / focal_length) ** 2  # noqa: E731
    assert within(0.005, image, pixel_means(airy, len(image), pitch / magnification))


def test_a_fast_lens_is_free_of_aberration(simulate):
    radius, focus = 50, 60
    field = simulate(source(1, 100), [lens(focus, diameter="100 um"), gap(focus)], plane(9, 0.1), "--field")
    # The Rayleigh-Sommerfeld integral on the axis, where every path has the same phase.
    ring = lambda r: focus / (r**2 + focus**2) * (1 / np.hypot(r, focus) - 1j * K) * r  # noqa: E731
    expected = integrate.quad(ring, 0, radius, complex_func=True)[0] * np.exp(1j * K * focus)
    assert within(0.005, field[4, 4], expected)


def gaussian(waist, steps):
    """The field after gaps and lenses, by the complex beam parameter."""
    q, amplitude = -1j * np.pi * waist**2 / LINE, 1
    for step in steps:
        if "gap" in step:
            z = oracle.length(step["gap"])
            amplitude, q = amplitude * q / (q + z) * np.exp(1j * K * z), q + z
        else:
            q = 1 / (1 / q - 1 / oracle.length(step["lens"]["focal_length"]))
    return lambda x, y: amplitude * np.exp(1j * K * (x**2 + y**2) / (2 * q))


@pytest.mark.parametrize(
    ("waist", "stack", "pitch"),
    [
        (30, [gap(8000)], 4),
        (400, [lens(20000), gap(20000)], 0.7),
        (100, [gap(5000), lens(10000), gap(9000)], 2),
        (100, [gap(3000), lens(-20000, diameter="25 mm"), gap(10000)], 10),
        (60, [gap(10000), lens(10000), gap(30000), lens(20000), gap(20000)], 8),
    ],
)
def test_a_gaussian_beam_follows_its_formula(simulate, waist, stack, pitch):
    parts = source(1, 7 * waist), stack, plane(64, pitch)
    expected, x = gaussian(waist, stack), centres(64, pitch)
    image = simulate(*parts, illumination={"waist": um(waist)})
    assert within(0.005, image, pixel_means(lambda x, y: abs(expected(x, y)) ** 2, 64, pitch))
    assert within(0.005, simulate(*parts, "--field", illumination={"waist": um(waist)}), expected(x, x[:, None]))


def test_a_field_is_given_on_the_axes_of_a_sensor_that_is_turned_and_moved(simulate):
    output = plane(32, 4, rotation="30 deg", offset=["20 um", "-10 um"])
    field = simulate(source(1, 210), [gap(8000)], output, "--field", illumination={"waist": "30 um"})
    place = (centres(32, 4) + 1j * centres(32, 4)[:, None]) * np.exp(1j * np.pi / 6) + 20 - 10j
    assert within(0.005, field, gaussian(30, [gap(8000)])(place.real, place.imag))


def test_a_slit_gives_its_sinc(simulate):
    stack = [{"aperture": {"size": ["50 um", "120 um"]}}, lens(4000), gap(4000)]
    pattern = lambda x, y: (6000 / 2200 * np.sinc(50 * x / 2200) * np.sinc(120 * y / 2200)) ** 2  # noqa: E731
    assert within(0.005, simulate(source(1, 200), stack, plane(48, 4)), pixel_means(pattern, 48, 4))


def test_an_iris_darkens_the_axis_at_an_even_number_of_zones(simulate):
    for zones, expected in ((10, 0), (11, 4)):
        distance = (100**2 - (zones * LINE / 2) ** 2) / (zones * LINE)
        assert simulate(source(1, 300), [iris(200), gap(distance)], plane(1, 0.05))[0, 0] == pytest.approx(
            expected, abs=0.04
        )


@pytest.mark.parametrize("defocus", [0, 6, -6])
def test_an_objective_images_a_point_as_its_pupil_does(simulate, defocus):
    na, size = 0.3, 0.02
    output = plane(48, 3, objective={"na": na, "magnification": 20})
    image = simulate(source(1, size), [gap(defocus)], output)
    f = (np.arange(400) + 0.5) / 400 * na / LINE
    radii = np.linspace(0, 6, 600)
    waves = np.exp(2j * np.pi * defocus * np.sqrt(LINE**-2 - f**2)) * 2 * np.pi * f * (f[1] - f[0])
    profile = abs(special.j0(2 * np.pi * radii[:, None] * f) @ waves * size**2 / 20) ** 2
    assert within(0.005, image, pixel_means(lambda x, y: np.interp(np.hypot(x, y), radii, profile), 48, 0.15))


@pytest.fixture
def scene(tmp_path):
    random = np.random.default_rng(1)
    np.save(tmp_path / "phase.npy", random.uniform(0, 2, (12, 12)))
    np.save(tmp_path / "mask.npy", random.uniform(0.3, 1, (8, 10)) * np.exp(1j * random.uniform(0, 2, (8, 10))))
    return np.tri(10) * random.uniform(0.5, 1, (10, 10))


MASK = {"mask": {"field": "mask.npy", "pitch": "9 um", "offset": ["2 um", "-3 um"]}}
LAYER = {"layer": {"phase": "phase.npy", "pitch": "6 um"}}
ASIDE = {"offset": ["6 um", "-4 um"]}
RIM = {"diameter": "150 um"}
AGAINST_THE_ORACLE = {
    "4f with an iris": [gap(600), lens(600), gap(600), iris(80, **ASIDE), gap(600), lens(600), gap(600)],
    "4f with a mask and rims": [gap(600), lens(600, **RIM), gap(600), MASK, gap(600), lens(600, **RIM), gap(600)],
    "all touching": [gap(500), iris(60, **ASIDE), LAYER, MASK, lens(-900, **ASIDE), gap(500)],
}


@pytest.mark.parametrize("name", AGAINST_THE_ORACLE)
def test_against_the_oracle(simulate, scene, tmp_path, name):
    image = simulate(source(10, 6), AGAINST_THE_ORACLE[name], plane(40, 2), image=scene)
    reach = 200 if "iris" in name else 80
    expected = oracle.simulate(tmp_path / "design.yaml", scene, LINE, sampling=0.45, least_reach=reach)
    assert within(0.01, image, expected)


def test_an_objective_against_the_oracle(simulate, scene, tmp_path):
    output = plane(40, 10, offset=["30 um", "0 um"], objective={"na": 0.1, "magnification": 10})
    image = simulate(source(10, 6), [iris(50), lens(150), gap(140)], output, image=scene)
    assert within(0.01, image, oracle.simulate(tmp_path / "design.yaml", scene, LINE, sampling=0.3, least_reach=60))


def test_backward_the_light_meets_the_elements_in_the_other_order(simulate, scene):
    stack = [gap(300), iris(50, **ASIDE), gap(200), MASK, lens(700), gap(400)]
    backward = simulate(source(10, 6), stack, plane(20, 4), "--backward", image=scene)
    assert error(backward, simulate(source(10, 6), stack[::-1], plane(20, 4), image=scene)) < 1e-5


def test_an_iris_stays_put_when_the_layer_that_it_touches_turns(simulate, tmp_path):
    np.save(tmp_path / "flat.npy", np.zeros((4, 4)))
    turned = {"layer": {"phase": "flat.npy", "pitch": "30 um", "rotation": "20 deg", "offset": ["-5 um", "3 um"]}}
    parts = [iris(50, offset=["15 um", "-8 um"]), lens(900, **ASIDE), gap(700)]
    image = simulate(source(1, 90), [gap(900), turned, *parts], plane(24, 4))
    assert within(0.005, image, simulate(source(1, 90), [gap(900), *parts], plane(24, 4)))


def test_a_mask_is_a_picture_of_amplitudes_or_of_intensities(simulate, tmp_path):
    grey = np.array([[0, 51], [102, 255]], np.uint8)
    Image.fromarray(grey).save(tmp_path / "grey.png")
    for key, power in (("amplitude", 2), ("intensity", 1)):
        image = simulate(source(1, 20), [{"mask": {key: "grey.png", "pitch": "10 um"}}], plane(2, 10))
        assert image == pytest.approx((grey / 255) ** power, abs=1e-6)


@pytest.mark.parametrize(
    ("stack", "options", "words"),
    [
        ([lens(0), gap(10)], [], "focal length is zero"),
        ([{"aperture": {}}, gap(10)], [], "either a diameter or a size"),
        ([iris(-1), gap(10)], [], "not above zero"),
        ([{**iris(5), **gap(10)}], [], "shares its entry"),
        ([gap(100), iris(5)], [], "touches the sensor"),
        ([{"mask": {"field": "phase.npy", "pitch": "1 um"}}, gap(10)], [], "more light than it gets"),
        ([{"mask": {"amplitude": "mask.npy", "pitch": "1 um"}}, gap(10)], [], "complex"),
        ([gap(100)], ["--field", "--bandwidth", "5nm"], "no one field"),
        ([], ["--field"], "needs a gap"),
    ],
)
def test_refusals_name_their_cause(simulate, scene, stack, options, words):
    assert words in simulate(source(1, 20), stack, plane(4, 2), *options, fails=True)
