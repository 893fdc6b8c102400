"""Runs as xarray and pandas."""

import lightbench
import numpy as np
import pytest
import xarray as xr
import zarr
from benches import LIT, ideal, line
from lightbench import Quantity
from virtual_bench import wait_until

RASTER = {
    "name": "raster $^$",
    "set": LIT,
    "sweep": [{"y.position": ["5 um", "0 um"]}, {"x.position": Quantity(np.arange(3), "um")}],
    "measure": ["meter", "camera"],
    "dark": {"every": 4},
}


@pytest.mark.parametrize("order", [{}, {"snake": True}, {"shuffle": 3}, {"average": 2}])
def test_the_grid_is_the_sweeps_whatever_the_order(lab, bench, order):
    run = bench.run({**RASTER, **order})
    data = run.to_xarray()
    assert data["meter.power"].dims == ("y.position", "x.position")
    assert (data["x.position"].units, data["meter.power"].units) == ("m", "W")
    np.testing.assert_allclose(data["y.position"], [5e-6, 0])
    np.testing.assert_allclose(data["x.position_readback"], [[0, 1e-6, 2e-6]] * 2)
    np.testing.assert_allclose(data["y.position_readback"], [[5e-6] * 3, [0] * 3])
    assert (data["laser.emission"] == "on").all()
    assert abs(data["time"].values[0, 0] - np.datetime64("now")) < np.timedelta64(60, "s")
    pixels = data["camera"].dims[2:]
    np.testing.assert_allclose(data["camera"].mean(pixels), data["camera.mean"], rtol=1e-3)
    stored = zarr.open(lab.data / "frames/1/camera", mode="r")
    last = int(data["point"][1, 2])
    position = last * order.get("average", 1)
    np.testing.assert_array_equal(
        data["camera"][1, 2, ..., 3:9, [1, 5]].values.ravel()[:12], stored[position, 3:9][:, [1, 5]].ravel()
    )
    np.testing.assert_array_equal(run.frame(last), stored[position])
    xr.testing.assert_identical(lightbench.open(lab.data).run(1).to_xarray(), data)

    table = run.to_pandas()
    assert list(table["meter.power"]) == lab.column(1, "meter.power")
    assert table.attrs["units"]["x.position"] == "m"


def test_frames_load_lazily_and_a_lost_one_is_never_black(lab, bench):
    run = bench.run(line(3, "camera"))
    (lab.data / "frames/1/camera/1.0.0").unlink()
    frames = run.to_xarray()["camera"]
    assert frames[2].values.shape == bench.snap().shape
    with pytest.raises(lightbench.StorageError, match="point 1"):
        frames.load()


def test_a_run_that_goes_on_has_gaps_and_no_black_frames(lab):
    lab.start_daemon(ideal(lab, meter={"exposure": "20 ms"}))
    plan = {"sweep": [{"repeat": 1000}, {"x.position": ["0 um", "1 um", "2 um"]}], "measure": ["meter", "camera"]}
    with lightbench.connect(lab.data) as bench:
        bench.submit(plan)
        stored = lightbench.open(lab.data).run(1)
        stored.to_xarray()

        def ragged():
            data = stored.to_xarray()
            return data.attrs["points"] > 3 and data.attrs["points"] % 3 and [data]

        (data,) = wait_until(ragged)
    assert data.attrs["status"] == "running"
    assert data["meter.power"].dims == ("repeat", "x.position")
    assert data["meter.power"].count() == data.attrs["points"]
    assert data["camera"][-1, -1].isnull().all()
    assert data["camera"][-1, 0].notnull().all()


def test_a_wide_run_and_choices_that_look_like_numbers(lab):
    axes = {f"a{index}": {"driver": "ideal-axis"} for index in range(20)}
    choices = {name: {"set": {"a0.position": f"{name} um"}} for name in ("007", "12")}
    lab.start_daemon(lab.write("bench.yaml", {"devices": axes, "selectors": {"slot": choices}}))
    together = {f"a{index}.position": [f"{index} um", f"{2 * index} um"] for index in range(1, 20)}
    with lightbench.connect(lab.data) as bench:
        data = bench.run({"sweep": [{"slot": ["007", "12"]}, together]}).to_xarray()
    assert list(data["slot"].values) == ["007", "12"]
    np.testing.assert_allclose(data["a19.position"], [19e-6, 38e-6])
    np.testing.assert_allclose(data["a19.position_readback"].sel(slot="12"), [19e-6, 38e-6])


def test_a_value_that_changes_only_in_the_middle_is_seen(bench):
    positions = [0] * 20 + [1] + [0] * 20
    plan = {"set": LIT, "sweep": [{"x.position": Quantity(positions, "m")}], "measure": ["meter"]}
    table = bench.run(plan).to_pandas()
    assert (list(table["x.position"]), list(table["laser.emission"])) == (positions, ["on"] * 41)


def test_plot(bench):
    axes = bench.run(RASTER).plot("meter.power")
    assert (axes.get_xlabel(), axes.get_ylabel(), len(axes.lines)) == ("x.position [µm]", "meter.power [mW]", 2)
    axes.figure.savefig("plot.png")


def test_open_names_what_is_missing(lab, bench):
    with pytest.raises(lightbench.NotFound, match="holds no store"):
        lightbench.open(lab.folder)
    with pytest.raises(lightbench.NotFound, match="no run 4"):
        lightbench.open(lab.data).run(4)
