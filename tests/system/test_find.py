"""`calibrate find` through the engine. tests/benchmarks/find.py has the full size, and goes on to the fit."""

import numpy as np
import pytest
from imager import LIGHT, record
from paper_bench import paper_bench, true_errors


def test_a_misplaced_bench_is_found_within_its_limits_and_runs_keep_the_region(lab):
    # The start shows a neighbour of the calibration object.
    hidden = {
        "object_offset": ["290 um", "-110 um"],
        "gaps": ["220 um", "0 um", "-120 um"],
        "sensor_offset": ["250 um", "-140 um"],
        "sensor_mirrored": True,
        "frame_lag": 1,
    }
    imager = paper_bench(lab, hidden, pixels=(900, 1100), side=2)
    imager.bench["optics"]["calibration"]["all"] = ["lag", "dark", "colour", "registration"]
    imager.start().calibrate("find")
    assert np.all(abs(true_errors(lab, "find")) < [15, 15, 50, 50])
    found = record(lab, "find")
    assert found["lag"] == record(lab, "lag")["frames"] == 1
    assert (found["row"], found["column"]) == pytest.approx((450 + 140 / 1.12, 550 + 250 / 1.12), abs=15)
    region = (found["region.rows"], found["region.columns"], found["region.top"], found["region.left"])
    stored = 'SELECT rows, columns, top, "left" FROM cameras WHERE run = ? ORDER BY camera'
    assert lab.sql(stored, 1) == [(900, 1100, 0, 0), region]

    imager.start()
    lab.cli("set", "object", "digit-1-2")
    assert "digit-1-2" in lab.cli("get", "object")
    assert imager.scores(object="digit-2-1")["pcc_capture_twin"] > 0.8
    assert lab.sql(stored, 2) == [region]
    lab.run({"set": LIGHT, "measure": ["camera"]})
    assert lab.sql(stored, 3) == [(900, 1100, 0, 0)]
    lab.cli("verify")
    lab.cli("report", "1", "--out", lab.folder / "find.html")


def test_a_zone_that_bars_the_focus_is_named_and_not_entered(lab):
    imager = paper_bench(lab, {"gaps": ["280 um", "0 um", "0 um"]}, pixels=(512, 512), side=2)
    imager.bench["keep_out"] = {"holder": {"slide.z": {"above": "2.02 mm"}}}
    imager.start()
    refusal = lab.refusal("calibrate", "find")
    assert "too far from the device" in refusal and "holder" in refusal and "by hand" in refusal
    assert max(lab.column(1, "slide.z")) <= 2.02e-3


def test_a_search_that_goes_stale_leaves_no_record_of_the_mounting_in_force(lab):
    imager = paper_bench(lab, {}, pixels=(400, 400), side=2)
    imager.bench["optics"]["calibration"]["all"] = ["find"]
    imager.start().calibrate("dark", "colour", "registration", "find", "registration")
    imager.virtual["instruments"]["focus"]["serial"] = 27000103
    imager.start()
    plan = lab.write("plan.yaml", {"set": {**LIGHT, "object": "digit-1-1"}, "compare": True})
    assert "registration (forward) is stale" in lab.refusal("run", plan)


def test_a_stack_needs_an_image_for_each_point_of_its_grid(lab):
    imager = paper_bench(lab, {}, pixels=(64, 64), side=2)
    np.save(imager.folder / "three.npy", np.ones((3, 28, 28)))
    imager.bench["selectors"]["object"]["digit"]["image"] = "three.npy"
    imager.write()
    refusal = lab.refusal("calibrations", "--bench", imager.folder / "bench.yaml")
    assert "the grid has 4 points, and three.npy has images for 3" in refusal
