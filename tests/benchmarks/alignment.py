"""How near `calibrate layers` comes on classifier benches whose errors are drawn at random.

PYTHONPATH=tests/system python tests/benchmarks/alignment.py [BENCHES]     (with the tests' Python packages)
"""

import contextlib
import shutil
import sys
import tempfile
import time

import yaml
from lab import ROOT, Lab


def within(size):
    return {"within": size}


def example_with_errors(lab, seed):
    """One task of the example, and its name."""
    task, other = ("digits", "garments") if seed % 2 else ("garments", "digits")
    folder = shutil.copytree(ROOT / "examples/classifier", lab.folder / "classifier")
    (lab.folder / "designs").symlink_to(ROOT / "examples/designs")
    bench, virtual = (yaml.safe_load((folder / name).read_text()) for name in ("bench.yaml", "virtual.yaml"))
    del bench["selectors"]["task"][other], bench["selectors"]["task"][task]["operator"]
    del virtual["light_path"]["tasks"][other]
    virtual["seed"] = seed
    virtual["hidden"] |= {
        "layer_offsets": [within("6 um"), ["0 um", "0 um"]],
        "seating": {task: [within("14 um"), within("14 um"), within("50 um")]},
        "gaps": [within("50 um"), "0 um", within("50 um")],
        "object_offset": within("10 um"),
        "sensor_offset": within("20 um"),
        "sensor_rotation": within("3 deg"),
        "sensor_mirrored": seed % 4 < 2,
        "stages_opposed": seed % 3 == 0,
    }
    lab.write("classifier/virtual.yaml", virtual)
    return lab.write("classifier/bench.yaml", bench), task


for seed in range(1, 1 + int(sys.argv[1] if len(sys.argv) > 1 else 8)):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Lab(folder)) as lab:
        bench, task = example_with_errors(lab, seed)
        lab.start_daemon(bench)
        began = time.perf_counter()
        outcome = lab.attempt("calibrate", "all")
        if outcome.returncode != 0:
            print(f"{seed}: {outcome.stderr.splitlines()[-1]}", flush=True)
            continue
        hidden = lab.virtual.command("hidden")
        apart, aside = [], []
        for axis in "xy":
            shared, plugin = (lab.column(1, f"{stage}.{axis}")[-1] - 2e-3 for stage in ("shared", "plugin"))
            first = shared + hidden[f"layer_offsets.0.{axis}"]
            second = (-plugin if axis == "x" and seed % 3 == 0 else plugin) + hidden[f"seating.{task}.{axis}"]
            apart.append(abs(second - first))
            aside.append(abs(first - hidden[f"object_offset.{axis}"]))
        gap = lab.column(1, "plugin.z")[-1] - 2e-3 + hidden[f"seating.{task}.z"]
        print(
            f"{seed}: layers {1e6 * max(apart):.2f} um apart, {1e6 * max(aside):.2f} um beside the input,",
            f"gap {1e6 * gap:+.0f} um, in {time.perf_counter() - began:.0f} s",
            flush=True,
        )
