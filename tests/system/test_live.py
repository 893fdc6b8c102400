"""The calls behind the console's pictures and plots, against the store and NumPy."""

import time

import numpy as np
import pytest
import zarr
from benches import LIT, emulated_camera, ideal, line
from console import Refused, Tab, open_console
from virtual_bench import wait_until


def levels_of(picture, name="levels", kind="<u2"):
    return np.frombuffer(picture[name], kind).reshape(picture["rows"], picture["columns"])


def binned(frame, picture, combine):
    size, top, left = picture["bin"], picture["top"], picture["left"]
    return np.array(
        [
            [combine(frame[y : y + size, x : x + size]) for x in range(left, left + size * picture["columns"], size)]
            for y in range(top, top + size * picture["rows"], size)
        ]
    )


def hold_after_one_frame(lab, **plan):
    """The frame of a run that then waits for the operator, and so keeps the bench."""
    plan = {"sweep": [{"operator": ["one", "two"]}], "measure": ["camera"], **plan}
    lab.cli("run", lab.write("plan.yaml", plan), "--detach")
    lab.wait_for(1, "paused")
    lab.cli("confirm")
    wait_until(lambda: lab.record(1, "points") == 1 and lab.record(1, "status") == "paused")
    return wait_until(lambda: zarr.open_array(str(lab.data / "frames/1/camera"), mode="r")[:].tolist())[0]


def test_a_picture_is_the_mean_of_the_pixels_that_it_covers(lab):
    lab.start_daemon(ideal(lab, camera={"pixels": [203, 317]}))
    frame = np.array(hold_after_one_frame(lab))
    tab = Tab(open_console(lab))
    whole = tab.call("Live/View")
    assert np.array_equal(levels_of(whole), frame)
    assert whole["histogram"] == np.bincount(frame.ravel() >> 5, minlength=128).tolist()
    assert (whole["peak"], whole["mean"], whole["run"]) == (frame.max(), pytest.approx(frame.mean()), "1")
    for region in (
        {"side": 50},
        {"side": 1},
        {"top": 31, "left": 250, "rows": 90, "columns": 500, "side": 16},
        {"top": 4_000_000_000, "left": 4_000_000_000, "rows": 4_000_000_000, "columns": 1},
    ):
        picture = tab.call("Live/View", **region)
        assert max(picture["rows"], picture["columns"]) <= region.get("side", 1)
        assert np.abs(levels_of(picture) - binned(frame, picture, np.mean)).max() <= 0.5


def test_clipped_pixels_are_marked_and_colour_cells_stay_whole(lab):
    lab.start_daemon(emulated_camera(lab))
    scene = {"slide.x": "2 mm", "slide.y": "1 mm", "slide.z": "2 mm", "carriage.position": "10 mm"}
    light = {**LIT, "aotf.wavelength": "525 nm", "polarizer.angle": "45 deg", "camera.exposure": "1 s"}
    frame = np.array(hold_after_one_frame(lab, set={**scene, **light}))
    picture = Tab(open_console(lab)).call("Live/View", top=33, left=17, rows=300, columns=300, side=64)
    assert (picture["top"], picture["left"], picture["bin"]) == (32, 16, 6)
    marks = levels_of(picture, "clipped", "u1")
    assert 0 < marks.sum() < marks.size
    assert np.array_equal(marks, binned(frame, picture, np.max) == 4095)
    assert picture["clipped_share"] == lab.column(1, "camera.clipped")[0]


def test_looking_takes_no_control(lab):
    lab.start_daemon(ideal(lab, camera={"exposure": "5 ms"}))
    link = open_console(lab)
    holder, viewer = Tab(link), Tab(link)
    holder.set(LIT)
    first = viewer.call("Live/View")
    assert viewer.call("Live/View", after=first["frame"])["frame"] == first["frame"] + 1
    status = viewer.call("Bench/Status")
    assert (status["controller"], status["light_may_be_on"]) == (holder.name, True)
    for method, request, cause in (("View", {"camera": "x"}, "not a camera"), ("Compare", {}, "optics")):
        with pytest.raises(Refused, match=cause):
            viewer.call(f"Live/{method}", **request)


def test_a_long_exposure_for_the_view_does_not_hold_up_a_run(lab):
    lab.start_daemon(ideal(lab, camera={"exposure": "1000 s"}))
    tab = Tab(open_console(lab))
    assert tab.call("Live/View")["rows"] == 0
    began = time.monotonic()
    assert len(lab.run(line(3, "camera", set={"camera.exposure": "1 ms"}))) == 3
    assert time.monotonic() - began < 60


def test_a_tab_that_reads_nothing_holds_up_no_run(lab):
    lab.start_daemon(ideal(lab, camera={"pixels": [1024, 1024]}))
    link = open_console(lab)
    stalled = Tab(link)
    for _ in range(20):  # Far more than the socket's buffers take.
        stalled.send("Live/View")
    assert len(lab.run(line(20, "camera"))) == 20
    assert Tab(link).call("Live/View")["rows"] == 1024


def test_columns_match_the_store_across_pages_and_leave_out_dark_points(lab):
    axes = {f"a{index}": {"driver": "ideal-axis"} for index in range(12)}
    devices = {
        **axes,
        "x": {"driver": "ideal-axis"},
        "meter": {"driver": "ideal-meter"},
        "laser": {"driver": "ideal-source"},
    }
    selectors = {"place": {"near": {"set": {"a0.position": "1 um"}}, "far": {"set": {"a0.position": "2 um"}}}}
    lab.start_daemon(lab.write("bench.yaml", {"devices": devices, "selectors": selectors}))
    plan = line(10, dark={"every": 4}, set={**LIT, **{f"a{index}.position": f"{index} um" for index in range(1, 12)}})
    plan["sweep"].append({"place": ["near", "far"]})
    ordinary = [point for point in lab.run(plan) if "kind" not in point]
    assert len(ordinary) == 20

    tab = Tab(open_console(lab))
    names = ["x.position", "a11.position", "meter.power", "place", "nothing"]
    columns = [{"name": name, "role": "result"} for name in names]
    for first, end, stride in ((0, 10**15, 1), (3, 19, 2), (-5, -1, 0)):
        packed = tab.call("Console/ReadColumns", run=1, columns=columns, first=first, end=end, stride=stride)
        wanted = [point for point in ordinary if first <= point["point"] < end and point["point"] % stride == 0]
        points, *numbers = np.frombuffer(packed["numbers"]).reshape(6, packed["rows"])
        assert points.tolist() == [point["point"] for point in wanted]
        for name, values in zip(names[:3], numbers, strict=False):
            assert values.tolist() == [point["values"][name] for point in wanted]
        labels = packed["labels"][3]
        assert [labels["texts"][row - 1] for row in labels["rows"]] == [point["values"]["place"] for point in wanted]
        assert np.isnan(numbers[3:]).all()
