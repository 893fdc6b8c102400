"""The twin follows the axes that the bench file ties to the design."""

import pytest
import yaml
from classifier import FIELD, UNCALIBRATED, ideal_bench
from imager import LIGHT, Imager
from lab import values_of

FOCUS = {"axis": "focus.position", "at": "12 mm"}


def with_free_focus(lab):
    imager = Imager(lab, {"sensor_offset": ["3 um", "-2 um"]})
    for choice in imager.bench["selectors"]["direction"].values():
        del choice["set"]["focus.position"]
    del imager.bench["optics"]["stages"]["sensor"]
    imager.bench["optics"]["follows"] = {"gap3": FOCUS}
    imager.bench["optics"]["bandwidth"] = imager.virtual["light_path"]["bandwidth"] = "0 nm"
    return imager


def test_a_comparison_follows_a_focus_and_a_stage_across_the_beam(lab):
    imager = with_free_focus(lab)
    del imager.bench["selectors"]["device"], imager.bench["optics"]["diffuser"]
    carriage = {"axis": "carriage.position", "at": "5 mm"}
    imager.bench["optics"]["follows"] |= {"layer1.x": carriage, "layer2.x": carriage}
    imager.start().calibrate("dark", "colour", "registration")
    moves = {"focus.position": ["12 mm", "12.15 mm", "12 mm"], "carriage.position": ["5 mm", "5 mm", "5.03 mm"]}
    points = lab.run({"set": {**LIGHT, "object": "two"}, "sweep": [moves], "compare": True})
    scores = values_of(points, "pcc_capture_twin_sensor")
    print(scores, values_of(points, "pcc_twin_object"))
    assert min(scores) > 0.97
    at_rest, *moved = values_of(points, "pcc_twin_object")
    assert all(abs(score - at_rest) > 0.01 for score in moved)

    run = points[0]["run"]
    lab.cli("reprocess", run)
    assert lab.column(run + 1, "pcc_capture_twin_sensor") == pytest.approx(scores)
    backward = lab.run({"set": {**LIGHT, "object": "two", "direction": "backward"}, "sweep": [moves], "compare": True})
    assert min(values_of(backward, "pcc_capture_twin_sensor")) > 0.97
    # A plan that leaves the axes open brings them back.
    assert imager.scores()["pcc_twin_object"] == pytest.approx(at_rest, abs=1e-3)
    lab.cli("export", run, "--format", "tiff", "--out", lab.folder / "frames")
    assert not list((lab.folder / "frames").rglob("design.yaml"))


def test_a_tie_with_the_wrong_sign_shows_in_the_score(lab):
    imager = with_free_focus(lab)
    imager.bench["optics"]["follows"] = {"gap3": {**FOCUS, "scale": -1}}
    imager.start().calibrate("dark", "colour", "registration")
    assert imager.scores(**{"focus.position": "12.15 mm"})["pcc_capture_twin_sensor"] < 0.8


def test_a_comparison_follows_an_analyser_and_the_sensor(lab):
    imager = with_free_focus(lab)
    path = imager.folder.parent / "designs/imager/imager.yaml"
    design = yaml.safe_load(path.read_text())
    design["input"]["polarization"] = "0 deg"
    design["stack"][2:3] = [{**design["stack"][2], "gap": "500 um"}] * 2
    design["stack"].insert(3, {"polarizer": {"angle": "0 deg"}})
    lab.write(path, design)
    imager.virtual["instruments"]["analyser"] = {"emulate": "thorlabs-k10cr1", "serial": 55000103, "homed": True}
    imager.virtual["light_path"]["plates"] = {"1": "analyser"}
    imager.bench["devices"] |= {
        "analyser": {"driver": "thorlabs-k10cr1", "port": "virtual:analyser"},
        "mount": {"driver": "ideal-axis"},
    }
    imager.bench["optics"]["follows"] = {
        "gap4": FOCUS,
        "plate1.angle": {"axis": "analyser.angle", "at": "0 deg"},
        "sensor.x": {"axis": "mount.position", "at": "0 um"},
    }
    imager.start().calibrate("dark", "colour", "registration")

    def swept(axis, values):
        points = lab.run({"set": {**LIGHT, "object": "two"}, "sweep": [{axis: values}], "compare": True})
        return [point for point in points if "pcc_capture_twin_sensor" in point["values"]]

    turned = swept("analyser.angle", ["0 deg", "60 deg"])
    for name in ("efficiency_twin", "efficiency_capture"):
        parallel, oblique = values_of(turned, name)
        assert oblique / parallel == pytest.approx(0.25, rel=0.03), name

    # The virtual camera has no stage across the beam, so it is put 9 um aside behind the daemon's back.
    imager.virtual["hidden"]["sensor_offset"][0] = "12 um"
    imager.start()
    left, stayed, followed = values_of(swept("mount.position", ["-9 um", "0 um", "9 um"]), "pcc_capture_twin_sensor")
    assert followed > 0.97 > 0.8 > max(left, stayed)


def test_a_classifiers_twin_follows_too(lab):
    bench = yaml.safe_load(ideal_bench(lab, field=FIELD).read_text())
    bench["devices"]["x"] = {"driver": "ideal-axis"}
    bench["optics"]["follows"] = {"object.x": {"axis": "x.position", "at": "0 um", "scale": -1}}
    lab.start_daemon(lab.write("bench.yaml", bench))
    points = lab.run({**UNCALIBRATED, "sweep": [{"x.position": ["0 um", "100 um"]}, *UNCALIBRATED["sweep"]]})
    answers = values_of(points, "twin_predicted")
    assert answers[:20] == [0] * 10 + [1] * 10
    # Each lit pixel has left its region.
    assert answers[20:] == [None] * 20


@pytest.mark.parametrize(
    ("follows", "cause"),
    [
        ({"gap4": FOCUS}, "the design has no 'gap4'"),
        ({"layer1.rotation": FOCUS}, "Tie lengths to stages"),
        ({"object.x": {"axis": "slide.x", "at": "1 mm"}}, "'object' sets slide.x"),
        ({"gap3": FOCUS, "gap2": {**FOCUS, "at": "11 mm"}}, "is at 12 mm while the bench is calibrated"),
    ],
)
def test_a_tie_that_cannot_hold_is_refused(lab, follows, cause):
    imager = with_free_focus(lab)
    imager.bench["optics"]["follows"] = follows
    imager.write()
    assert cause in lab.refusal("calibrations", "--bench", imager.folder / "bench.yaml")
