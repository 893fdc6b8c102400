"""The twin's C library from Python, and the PyTorch module on it. The module's tests are skipped without PyTorch."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import yaml
from lab import ROOT
from lightbench import BadInput, NotFound, OutOfRange
from lightbench.twin_library import Model
from PIL import Image

RANDOM = np.random.default_rng(1)
PHASES, LEVELS = RANDOM.uniform(0, 2, (14, 12)), RANDOM.integers(0, 6, (16, 16), np.uint8)
IMAGES, WEIGHTS = RANDOM.uniform(0.2, 1, (2, 6, 8)), RANDOM.uniform(-1, 1, (2, 16, 14))
ETCHED = {"levels": "levels.png", "pitch": "2.5 um", "step": "110 nm", "material": "fused-silica"}
STACK = [
    {"gap": "600 um"},
    {"aperture": {"diameter": "34 um", "offset": ["2 um", "1 um"]}},
    {"layer": {"phase": "phases.npy", "pitch": "3 um", "geometric": {"conversion": "80 %"}}},
    {"lens": {"focal_length": "2 mm"}},
    {"gap": "700 um"},
    {"lens": {"focal_length": "-5 mm", "diameter": "60 um"}},
    {"gap": "900 um"},
    {"layer": ETCHED},
    {"polarizer": {"angle": "20 deg"}},
    {"gap": "800 um"},
]
DEEP = [{"gap": "300 um"}, {"layer": {**ETCHED, "pitch": "1.5 um", "step": "220 nm"}}, {"gap": "300 um"}]
# For differences of the whole simulation, in metres and radians.
STEPS = {"gap": 1e-5, "focal_length": 5e-5, "rotation": 1e-2, "angle": 2e-2, "tilt": 3e-4, "": 2e-7}


@pytest.fixture
def design(tmp_path):
    def write(encodes="intensity", stack=STACK, relief="thin"):
        np.save(tmp_path / "phases.npy", PHASES)
        Image.fromarray(LEVELS).save(tmp_path / "levels.png")
        source = {"pixels": [6, 8], "pitch": "5 um", "encodes": encodes, "polarization": "left"}
        output = {"pixels": [16, 14], "pitch": "50 um", "objective": {"na": 0.8, "magnification": 10}}
        text = {"relief": relief, "input": source, "stack": stack, "output": output}
        (tmp_path / "design.yaml").write_text(yaml.safe_dump(text))
        return tmp_path / "design.yaml"

    return write


def by_the_program(design, images, *options, wavelength="550nm"):
    np.save("in.npy", images)
    words = ["--input", "in.npy", "--wavelength", wavelength, "--out", "out.npy", *options]
    subprocess.run(["lightbench-twin", "simulate", design, *words], check=True)
    return np.load("out.npy")


def addresses(arrays):
    return [array.ctypes.data for array in arrays]


class Loss:
    """The weighted sum of a batch's images."""

    def __init__(self, design, images=IMAGES, weights=WEIGHTS, wavelength="550 nm"):
        self.model, self.images, self.weights, self.wavelength = Model(design), images, weights, wavelength
        self.layers = [np.empty(shape, np.float32) for shape in self.model.layer_shapes]
        for index, address in enumerate(addresses(self.layers)):
            self.model.read_layer(index, address)

    def __call__(self, layers=None, images=None, geometry=None):
        layers = [np.float32(layer) for layer in layers or self.layers]
        inputs = np.complex64(self.images if images is None else images)
        self.output = np.empty(self.weights.shape, np.float32)
        arrays = addresses([inputs, self.output])
        self.traced = self.model.forward(
            addresses(layers), geometry or {}, self.wavelength, False, len(inputs), *arrays
        )
        return np.sum(self.output * self.weights)

    def gradients(self, names=()):
        self()
        weights, by_input = np.float32(self.weights), np.empty(self.images.shape, np.complex64)
        by_layer = [np.empty_like(layer) for layer in self.layers]
        slopes = self.traced.backward(weights.ctypes.data, addresses(by_layer), by_input.ctypes.data, names)
        return by_layer, by_input, dict(zip(names, slopes, strict=True))


def slope(loss_at, step):
    return (8 * (loss_at(step) - loss_at(-step)) - (loss_at(2 * step) - loss_at(-2 * step))) / (12 * step)


def check_layers_and_input(loss):
    by_layer, by_input, _ = loss.gradients()
    for index, gradient in enumerate(by_layer):
        way = [np.sign(each) * (each is gradient) for each in by_layer]

        def loss_at(step, way=way):
            return loss(layers=[layer + step * change for layer, change in zip(loss.layers, way, strict=True)])

        assert abs(gradient).sum() == pytest.approx(slope(loss_at, 0.02), rel=2e-3), index
    way = np.exp(1j * np.angle(by_input)) if np.iscomplexobj(loss.images) else np.sign(by_input.real)
    assert abs(by_input).sum() == pytest.approx(
        slope(lambda step: loss(images=loss.images + step * way), 0.02), rel=2e-3
    )


def check_geometry(loss, names, steps=STEPS):
    def image_at(name, change):
        loss(geometry={name: loss.model.geometry[name] + change})
        return np.float64(loss.output)

    for name in names:
        step = next(size for word, size in steps.items() if word in name) * (10 if name[:-1] == "sensor." else 1)
        # With the image's own change as the weights, no gradient is near zero by chance.
        loss.weights = (image_at(name, step) - image_at(name, -step)) / 2
        found, wanted = loss.gradients([name])[2][name], np.sum(loss.weights**2) / step
        print(f"{name}: {found / wanted - 1:.4f}")
        assert found == pytest.approx(wanted, rel=0.01), name


@pytest.mark.parametrize("encodes", ["intensity", "amplitude", "field"])
def test_gradients_of_layers_and_inputs_agree_with_differences(design, encodes):
    loss = Loss(design(encodes), IMAGES * np.exp(3j * IMAGES) if encodes == "field" else IMAGES)
    check_layers_and_input(loss)
    loss()
    assert np.array_equal(loss.output, by_the_program("design.yaml", loss.images))


def test_gradients_pass_elements_that_touch_the_input(design):
    check_layers_and_input(Loss(design(stack=[STACK[1], STACK[3], {"layer": ETCHED}, {"gap": "900 um"}])))


def test_gradients_pass_a_thick_relief(design):
    thin = Loss(design(stack=DEEP))
    thick = Loss(design(stack=DEEP, relief="thick"))
    check_layers_and_input(thick)
    assert abs(thick() / thin() - 1) > 0.02
    assert np.array_equal(thick.output, by_the_program("design.yaml", IMAGES))
    check_geometry(thick, ["gap1", "gap2", "layer1.x"], {**STEPS, "gap": 2e-6})


def test_gradients_of_a_slab():
    path = ROOT / "examples/designs/slab-letters/design.yaml"
    check_layers_and_input(Loss(path, IMAGES[:, :5, :3], WEIGHTS[:, :1, :3], "1550 nm"))


def test_gradients_of_the_geometry_agree_with_differences(design):
    loss = Loss(design(stack=[*STACK[:2], {"gap": "500 um"}, *STACK[2:]]), IMAGES[:1], WEIGHTS[:1])
    geometry = loss.model.geometry
    assert {"gap4", "layer2.rotation", "aperture1.y", "lens2.focal_length", "plate1.angle", "sensor.x"} < {*geometry}
    check_geometry(loss, geometry)


@pytest.mark.parametrize("length", ["0 um", "1 nm"])
def test_the_gap_before_an_objective_has_a_gradient_where_it_vanishes(design, length):
    loss = Loss(design(stack=[{"gap": "300 um"}, {"layer": ETCHED}, {"gap": length}]), IMAGES[:1], WEIGHTS[:1])
    check_geometry(loss, ["gap2"], {"gap": 1e-7})


def test_a_gap_of_zero_between_two_parts_has_no_gradient(design):
    loss = Loss(design(stack=[{"gap": "0 um"}, {"layer": ETCHED}, {"gap": "300 um"}]))
    with pytest.raises(OutOfRange, match="gap1 is zero"):
        loss.gradients(["gap1"])


def test_a_saved_design_keeps_its_ordinary_optics(design, tmp_path):
    np.save("mask.npy", IMAGES[0] * np.exp(3j * IMAGES[1]))
    more = [{"mask": {"field": "mask.npy", "pitch": "4 um"}}, {"aperture": {"size": ["20 um", "25 um"]}}]
    loss = Loss(design(stack=more + STACK))
    loss.model.save(addresses(loss.layers), {"gap2": 730e-6}, tmp_path / "saved.yaml")
    loss(geometry={"gap2": 730e-6})
    assert by_the_program("saved.yaml", IMAGES) == pytest.approx(loss.output, rel=1e-3)


def test_refusals_become_exceptions(design):
    loss = Loss(design())
    with pytest.raises(BadInput, match="negative intensity"):
        loss(images=-IMAGES)
    with pytest.raises(BadInput, match="layer 1 has a value that is not finite"):
        loss(layers=[layer * np.nan for layer in loss.layers])
    with pytest.raises(NotFound, match="no 'gap9'"):
        loss(geometry={"gap9": 1})
    with pytest.raises(NotFound, match=r"absent\.yaml"):
        Model("absent.yaml")
    with pytest.raises(BadInput, match="thin"):
        Model(design(), relief="thinn")


@pytest.fixture
def torch(monkeypatch):
    """From the tests' environment, or else Debian's python3-torch."""
    monkeypatch.setattr(sys, "path", [*sys.path, "/usr/lib/python3/dist-packages"])
    return pytest.importorskip("torch")


@pytest.fixture
def twin(torch, design):
    from lightbench.torch import Twin

    return Twin(design())


@pytest.mark.parametrize("parts", [{}, {"stack": DEEP, "relief": "thick"}], ids=["thin", "thick"])
def test_the_module_gives_the_librarys_images_and_gradients(torch, design, parts):
    from lightbench.torch import Twin

    twin, loss = Twin(design(**parts)), Loss("design.yaml")
    by_layer, by_input, by_name = loss.gradients(["gap2"])
    images = torch.tensor(IMAGES.tolist(), dtype=torch.float64, requires_grad=True)
    gap = torch.tensor(twin.geometry["gap2"], dtype=torch.float64, requires_grad=True)
    output = twin(images, "550 nm", geometry={"layer1.x": 0, "gap2": gap})
    (output * torch.tensor(WEIGHTS.tolist())).sum().backward()
    assert np.array_equal(output.tolist(), loss.output)
    for parameter, gradient in zip(twin.parameters(), by_layer, strict=True):
        assert np.allclose(parameter.grad.tolist(), gradient, atol=1e-9)
    assert np.allclose(images.grad.tolist(), by_input.real, atol=1e-9)
    assert gap.grad.item() == pytest.approx(by_name["gap2"])
    backward = twin(images[0].T.contiguous().T, "550 nm", backward=True)
    assert np.array_equal(backward.tolist(), by_the_program("design.yaml", IMAGES[0], "--backward"))


def test_a_complex_inputs_gradient_is_pytorchs(torch, design):
    from lightbench.torch import Twin

    twin, weights = Twin(design("field")), torch.tensor(WEIGHTS.tolist())
    phases = torch.tensor((3 * IMAGES).tolist(), requires_grad=True)
    loss_of = lambda phases: (twin(torch.exp(1j * phases).conj(), "550 nm") * weights).sum()  # noqa: E731
    loss_of(phases).backward()
    wanted = slope(lambda step: loss_of(phases + step * phases.grad.sign()).item(), 0.02)
    assert phases.grad.abs().sum().item() == pytest.approx(wanted, rel=2e-3)


def test_the_module_trains_is_copied_and_saves(torch, twin):
    images = torch.ones(6, 8)
    untrained, optimizer = copy.deepcopy(twin), torch.optim.Adam(twin.parameters(), 0.2)
    for _ in range(15):
        optimizer.zero_grad()
        (-twin(images, "550 nm")[8, 7].log()).backward()
        optimizer.step()
    assert twin(images, "550 nm")[8, 7] > 2 * untrained(images, "550 nm")[8, 7]
    assert torch.equal(pickle.loads(pickle.dumps(twin))(images, "550 nm"), twin(images, "550 nm"))
    twin.save("trained.yaml")
    assert np.allclose(by_the_program("trained.yaml", np.ones((6, 8))), twin(images, "550 nm").tolist(), atol=1e-6)
    with pytest.raises(BadInput, match=r"must end in \(6, 8\)"):
        twin(images.T, "550 nm")
