"""What the command line says."""

import shutil

from benches import LIT, ideal, line


def test_show_sums_up_the_measured_points_alone(lab):
    points = lab.run(line(3, set=LIT, dark={"every": 2}), "--bench", ideal(lab))
    assert [point.get("kind") for point in points].count("dark") == 2
    shown = dict(row.split(maxsplit=1) for row in lab.cli("show", 1).splitlines() if row)
    assert (shown["laser.emission"], shown["x.position"]) == ("on", "0 um to 2 um, mean 1 um")


def test_stop_works_whichever_bench_is_named(lab):
    lab.start_daemon(ideal(lab, meter={"exposure": "10 ms"}))
    lab.cli("run", lab.write("plan.yaml", line(100_000, set=LIT)), "--detach")
    lab.wait_for(1, "running")
    other = shutil.copy(lab.folder / "bench.yaml", lab.folder / "other.yaml")
    assert lab.cli("stop", "--bench", other) == "Stopped. The light is off.\n"
    assert lab.record(1, "status") == "aborted"


def test_stop_does_not_call_light_off_that_it_cannot_switch(lab):
    lab.start_daemon(lab.write("bench.yaml", {"devices": {"x": {"driver": "ideal-axis"}}}))
    assert "by hand" in lab.cli("stop")


def test_delete_names_every_run_that_would_go(lab):
    lab.start_daemon(ideal(lab))
    for name in ("first", "second"):
        lab.run(line(2, name=name))
    refusal = lab.refusal("delete", 1, 2)
    assert "'first'" in refusal and "'second'" in refusal
