"""The metasystem's bench, on chips with other hidden errors than the example's."""

import json
import re
import shutil

import numpy as np
import pytest
import yaml
from imager import record
from lab import ROOT, Lab, points_in, values_of

EXAMPLE = ROOT / "examples/metasystem"
DRAWN = {
    "chip_offset": {"within": "4 um"},
    "chip_rotation": {"within": "0.5 deg"},
    "fibre_offset": {"within": "5 um"},
    "thickness": {"within": "2 nm"},
    "coupler_peak": {"within": "10 nm"},
    "port_losses": {"letters": ["60 %", "0 %", "0 %"]},
}
LIGHT = {"laser.wavelength": "1550 nm", "laser.emission": "on"}


class Metasystem:
    """Change `bench` and `virtual`, and then `write` them."""

    def __init__(self, lab, tasks=None):
        self.lab = lab
        self.folder = shutil.copytree(EXAMPLE, lab.folder / "metasystem")
        (lab.folder / "designs").symlink_to(ROOT / "examples/designs")
        self.bench, self.virtual = (
            yaml.safe_load((EXAMPLE / f"{name}.yaml").read_text()) for name in ("bench", "virtual")
        )
        self.virtual["seed"] = 7
        self.virtual["hidden"] |= DRAWN
        for table in (self.bench["selectors"]["task"], self.bench["chip"]["ports"]):
            for name in set(table) - set(tasks or table):
                del table[name]

    def write(self):
        for name in ("bench", "virtual"):
            self.lab.write(self.folder / f"{name}.yaml", json.loads(json.dumps(getattr(self, name))))
        return self.folder / "bench.yaml"

    def run(self, plan):
        return points_in(self.lab.cli("run", self.folder / f"{plan}.yaml", "--json"))


@pytest.fixture(scope="module")
def chip(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("metasystem"))
    try:
        made = Metasystem(lab)
        lab.start_daemon(made.write())
        lab.cli("calibrate", "all")
        yield made
        assert lab.virtual.events("breach") == []
    finally:
        lab.close()


def accuracy(points):
    return np.mean(np.equal(values_of(points, "label"), values_of(points, "predicted")))


def mean(points, name):
    return np.mean(values_of(points, name))


def test_calibration_finds_the_chip_and_its_ports(chip):
    hidden = chip.lab.virtual.command("hidden")
    couplers, ports = record(chip.lab, "couplers", "letters"), record(chip.lab, "ports", "letters")
    assert couplers["x"] == pytest.approx(2e-3 - hidden["chip_offset.x"], abs=0.3e-6)
    assert couplers["y"] == pytest.approx(1.5e-3 - hidden["chip_offset.y"], abs=0.3e-6)
    assert ports["Z.x"] == pytest.approx(2.1e-3 - hidden["fibre_offset.x"], abs=0.4e-6)
    assert ports["Z.y"] - ports["X.y"] == pytest.approx(200e-6 * hidden["chip_rotation"], abs=0.2e-6)
    assert not [name for name in ports if name.endswith("_error")]
    [(summary,)] = chip.lab.sql("SELECT summary FROM calibrations WHERE kind = 'ports' AND key = 'letters'")
    assert "±" not in summary
    assert "coupling and the slab's unevenness together" in summary
    assert "No calibration is missing" in chip.lab.cli("calibrate", "all")


def test_on_a_flawless_slab_the_responses_are_the_couplings_and_the_loss_is_true(lab):
    """With phase noise in its cells, a slab's own unevenness cannot be told from that of its gratings."""
    chip = Metasystem(lab, ["letters"])
    for flaw in ("cell_phases", "thickness", "coupler_gains", "coupler_phases", "mirror_leak"):
        del chip.virtual["hidden"][flaw]
    lab.start_daemon(chip.write())
    lab.cli("calibrate", "ports")
    hidden, ports = lab.virtual.command("hidden"), record(lab, "ports", "letters")
    true = np.array([hidden[f"port_gains.letters.{port}"] for port in range(3)])
    assert [ports[f"{name}.response"] for name in "XYZ"] == pytest.approx(true / np.median(true), rel=0.03)
    points = chip.run("letters")
    unlike = 10 * np.log10(hidden["port_gains.reference.0"] / np.median(true))
    assert mean(points, "loss") == pytest.approx(mean(points, "twin_loss") + unlike, abs=0.2)


def test_no_test_image_is_used_to_calibrate(chip):
    letters = np.concatenate([np.load(path) for path in ROOT.glob("examples/designs/letters/test/*/*.npy")])
    tested = {"couplers " + "".join(map(str, image.flat)) for image in letters}
    shown = set(chip.lab.column(1, "dmd.pattern", "asked"))
    assert "couplers 000000010000000" in shown
    assert not shown & tested


def test_letters_are_classified_and_uncalibrated_ports_spoil_that(chip):
    calibrated, raw = chip.run("letters"), chip.run("plan")
    assert len(calibrated) == 45
    assert accuracy(calibrated) >= 0.99
    assert mean(calibrated, "twin_loss") < mean(calibrated, "loss") <= 11
    assert mean(calibrated, "energy_agreement") > 0.95
    assert accuracy(raw) < 0.9
    assert mean(raw, "energy_agreement") < 0.9
    assert set(values_of(raw, "loss")) == {None}


def test_wide_pulses_are_classified(chip):
    points = chip.run("pulses")
    assert accuracy(points) >= 0.99
    assert mean(points, "loss") <= 11
    assert chip.lab.virtual.state("shutter")["lit"] == 0


def test_letters_at_two_wavelengths_reach_six_ports(chip):
    points = chip.run("two-wavelengths")
    assert values_of(points, "label") == np.repeat(range(6), 15).tolist()
    assert accuracy(points) >= 0.95
    assert mean(points, "loss") <= 14


def test_the_demultiplexer_has_its_channels_and_a_report_of_spectra(chip):
    points = chip.run("demultiplexer")
    channels = [point for point in points if "label" in point["values"]]
    assert values_of(channels, "laser.wavelength") == pytest.approx([1490e-9, 1530e-9, 1570e-9])
    assert max(values_of(channels, "loss")) <= 12
    assert min(values_of(channels, "isolation")) >= 10
    chip.lab.cli("report", "--out", chip.folder / "report.html")
    report = (chip.folder / "report.html").read_text()
    assert "Transmission (dB)" in report
    assert "port middle" in report
    assert f"<td>{channels[1]['values']['loss']:.1f}</td>" in report


def test_the_loss_does_not_depend_on_the_lasers_power_and_reprocessing_gives_it_again(chip):
    picture = str(ROOT / "examples/designs/slab-demultiplexer/all-lit.npy")
    settings = {**LIGHT, "task": "demultiplexer", "laser.wavelength": "1530 nm", "dmd.pattern": picture}
    points = chip.lab.run({"set": settings, "sweep": [{"laser.power": ["5 mW", "1 mW"]}], "classify": True})
    bright, dim = values_of(points, "meter.power@middle")
    assert bright / dim == pytest.approx(5, rel=0.06)
    assert np.ptp(values_of(points, "loss")) < 0.3
    [(run,)] = chip.lab.sql("SELECT max(run) FROM run_records")
    chip.lab.cli("reprocess", run)
    assert chip.lab.column(run + 1, "loss") == pytest.approx(values_of(points, "loss"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shutter.open": "on"}, "one light on"),
        ({"laser.emission": "off"}, "one light on"),
        ({"fibre.x": "2 mm"}, "moves the fibre itself"),
        ({"task": "demultiplexer"}, "there is a label 1"),
    ],
)
def test_check_refuses_what_cannot_be_classified(chip, settings, message):
    sweep = [{"dmd.pattern": {"images": str(ROOT / "examples/designs/letters/test")}}]
    plan = {"set": {**LIGHT, "task": "letters", **settings}, "sweep": sweep, "classify": True}
    assert message in chip.lab.refusal("check", chip.lab.write("bad.yaml", plan))


def test_an_aq4321d_is_refused_1490_nm_and_a_moved_port_is_stale(lab):
    chip = Metasystem(lab, ["letters", "demultiplexer"])
    chip.virtual["instruments"]["laser"]["model"] = "D"
    chip.virtual["hidden"]["chip_offset"] = ["0 um", "0 um"]
    del chip.virtual["camera"], chip.bench["devices"]["camera"], chip.bench["chip"]["camera"]
    bench = ["--bench", chip.write()]
    plan = {"set": {**LIGHT, "laser.wavelength": "1490 nm"}, "measure": "meter"}
    assert "1490 nm is past its limits. It may be 1520 nm to 1620 nm" in lab.refusal(
        "check", lab.write("short.yaml", plan), *bench
    )
    assert "laser.wavelength" in lab.refusal("check", chip.folder / "demultiplexer.yaml", *bench)
    assert "is missing" in lab.refusal("check", chip.folder / "letters.yaml", *bench)
    lab.cli("calibrate", "ports", *bench)
    lab.cli("check", chip.folder / "c-band.yaml", *bench)
    chip.bench["chip"]["ports"]["letters"]["X"]["fibre"][0] = "1.89 mm"
    assert "is stale" in lab.refusal("check", chip.folder / "letters.yaml", "--bench", chip.write())


@pytest.mark.parametrize(
    ("hidden", "message"),
    [
        ({"chip_offset": ["0 um", "90 um"]}, "does not show the couplers"),
        ({"fibre_offset": ["0 um", "60 um"]}, "no light stands out"),
        ({"port_losses": {"letters": ["0 %", "100 %", "0 %"]}}, "port Y"),
    ],
)
def test_a_calibration_with_no_sound_answer_stores_nothing(lab, hidden, message):
    chip = Metasystem(lab, ["letters"])
    chip.virtual["hidden"] |= hidden
    assert message in lab.refusal("calibrate", "ports", "--bench", chip.write())
    assert lab.sql("SELECT count(*) FROM calibrations") == [(0,)]
    assert lab.virtual.state("laser")["lit"] == 0


def test_the_demo_gives_its_figures_and_says_that_they_are_simulated(lab):
    lines = lab.cli("demo", "metasystem").splitlines()

    def right_of(name):
        return int(re.search(r"\((\d+) of", next(line for line in lines if name in line))[1])

    assert right_of("Letters, one pixel flipped") == 45 > right_of("not calibrated")
    assert [line.split()[0] for line in lines if re.match(r"\d+ nm", line)] == ["1490", "1530", "1570"]
    assert any("simulated" in line and "couplers" in line for line in lines)
