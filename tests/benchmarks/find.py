"""From nothing to aligned, with a sensor of 16.4 MP and a slide of 100 objects.

find.py starts [FIRST_SEED LAST_SEED]    `calibrate find`, judged by the hidden errors, with thin reliefs
find.py search [FIRST_SEED LAST_SEED]    its search alone
find.py all [SEED]                       the time of `calibrate all`, with thick reliefs and all of the example's lines
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import yaml
from scipy import optimize

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from imager import record
from lab import IMAGER, PROGRAMS, Lab
from paper_bench import paper_bench, slide_images, true_errors

EXAMPLE = yaml.safe_load((IMAGER / "bench.yaml").read_text())["optics"]
FLAWS = yaml.safe_load((IMAGER / "virtual.yaml").read_text())["hidden"]
ALIGNMENT_REACH = 133  # How far `alignment` may take a gap of 500 um from its design, in um.


@contextmanager
def seeded_bench(seed, thick=False):
    """The example's flaws, with the slide, the focus and the camera drawn by the seed."""
    hidden = FLAWS | {
        "object_offset": {"within": "400 um"},
        "gaps": [{"within": "300 um"}, FLAWS["gaps"][1], {"within": "300 um"}],
        "sensor_offset": [{"within": "2400 um"}, {"within": "1760 um"}],
        "sensor_rotation": {"within": "2 deg"},
        "sensor_mirrored": seed % 2 == 1,
        "hot_pixels": 1000,
    }
    with tempfile.TemporaryDirectory() as folder, closing(Lab(folder)) as lab:
        lines = EXAMPLE["calibration"]["wavelengths"] if thick else ["525 nm"]
        imager = paper_bench(lab, hidden, wavelengths=lines, thick=thick)
        imager.virtual["seed"] = seed
        if thick:
            imager.bench["optics"]["primaries"] = EXAMPLE["primaries"]
        else:
            del imager.bench["selectors"]["direction"]["backward"]
            imager.bench["selectors"]["object"]["digit"]["set"] |= imager.bench["selectors"].pop("direction")[
                "forward"
            ]["set"]
        yield imager


def timed(lab, name):
    """Its outcome, and what it cost. Every exposure counts, also one that only finds the exposure time."""
    start = time.monotonic()
    outcome = lab.attempt("calibrate", name, patience=3600)
    stats = [Path(f"/proc/{pid}/stat").read_text().split() for pid in (lab.daemon.pid, lab.virtual.pid())]
    daemon, bench = ((int(fields[13]) + int(fields[14])) / 100 for fields in stats)
    exposures = lab.virtual.state("camera")["frames"]
    cost = f"{exposures:.0f} exposures, {time.monotonic() - start:.0f} s, processor {daemon:.0f} + {bench:.0f} s"
    return outcome, exposures, cost


def true_pcc(errors, folder):
    """The forward PCC under the example's flaws, which the numbers here repeat, and these `true_errors`."""
    design = yaml.safe_load((IMAGER / "../designs/imager/imager.yaml").read_text())
    x, y, before, after = errors
    design["illumination"] = {
        "tilt": [FLAWS["beam.tilt.x"], FLAWS["beam.tilt.y"]],
        "curvature": FLAWS["beam.curvature"],
    }
    design["illumination"]["waist"] = f"{number('beam.falloff') ** -0.5} mm"
    design["input"]["offset"] = [f"{x} um", f"{y} um"]
    design["output"] |= {"cover": FLAWS["sensor.cover"], "blur": FLAWS["sensor.blur"]}
    first, one, inner, two, last = design["stack"]
    for gap, error in ((first, before), (inner, float(FLAWS["gaps"][1].split()[0])), (last, after)):
        gap["gap"] = f"{float(gap['gap'].split()[0]) + error} um"
    for layer in (one["layer"], two["layer"]):
        layer["levels"] = str((IMAGER / "../designs/imager" / layer["levels"]).resolve())
        layer["rounding"] = FLAWS["rounding"]
        layer["step"] = f"{float(layer['step'].split()[0]) * (1 + number('etch') / 100)} nm"
    two["layer"] |= {"offset": FLAWS["layer_offsets"][1], "rotation": FLAWS["layer2.rotation"]}
    (folder / "true.yaml").write_text(yaml.safe_dump({"relief": "thin", **design}))
    objects = slide_images(100)[[25, 52, 79]]
    np.save(folder / "objects.npy", objects.astype(np.uint8))
    command = [PROGRAMS / "lightbench-twin", "simulate", "true.yaml", "--input", "objects.npy", "--out", "images.npy"]
    subprocess.run(
        [*command, "--wavelength", f"{525 + number('tuning')}nm"], cwd=folder, check=True, capture_output=True
    )
    images = np.load(folder / "images.npy")
    return np.mean([np.corrcoef(one.ravel(), other.ravel())[0, 1] for one, other in zip(objects, images, strict=True)])


def number(flaw):
    return float(FLAWS[flaw].split()[0])


def best_pcc(folder, reach=np.inf):
    """Over all four stages, within `reach` um of the design. Every start has the same flaws, and so the same best."""
    simplex = np.vstack([np.zeros(4), np.diag([6, 6, 60, 20])])
    options = {"initial_simplex": simplex, "xatol": 3, "fatol": 3e-4}
    bounds = [(-reach, reach)] * 4
    best = optimize.minimize(
        lambda at: -true_pcc(at, folder), np.zeros(4), method="Nelder-Mead", bounds=bounds, options=options
    )
    print(f"Within {reach} um, the best PCC is {-best.fun:.4f}, at {best.x.round(1)} um", flush=True)
    return -best.fun


def starts(first=1, last=10, fits=True):
    with tempfile.TemporaryDirectory() as folder:
        if fits:
            best, near = best_pcc(Path(folder)), best_pcc(Path(folder), ALIGNMENT_REACH)
            print(f"At the design's places it is {true_pcc(np.zeros(4), Path(folder)):.4f}")
        for seed in range(first, last + 1):
            with seeded_bench(seed) as imager:
                lab = imager.lab
                if not fits:
                    imager.bench["optics"]["calibration"]["all"] = ["find"]
                outcome, _, cost = timed(imager.start().lab, "find")
                hidden = lab.virtual.command("hidden")
                start = [round(1e6 * hidden[key]) for key in ("object_offset.x", "object_offset.y", "gaps.0", "gaps.2")]
                print(f"seed {seed}: from {start} um; {cost}")
                if outcome.returncode != 0:
                    print(outcome.stdout, outcome.stderr, flush=True)
                    continue
                print(f"  the search left {true_errors(lab, 'find').round()} um", flush=True)
                if fits:
                    left = true_errors(lab, "twin")
                    pcc = true_pcc(left, Path(folder))
                    print(f"  aligned to {left.round(1)} um: PCC {pcc:.4f}, {pcc / best:.1%} of the best")
                    print(f"  and {pcc / near:.1%} of the best within reach", flush=True)


def calibrate_all(seed=1):
    with seeded_bench(seed, thick=True) as imager:
        lab = imager.start().lab
        outcome, _, cost = timed(lab, "all")
        print(outcome.stdout, outcome.stderr, cost, sep="\n")
        times = lab.sql("SELECT kind, max(time) FROM calibrations GROUP BY kind ORDER BY 2")
        print("Seconds since the first record:", {kind: round(at - times[0][1]) for kind, at in times})
        print("Frames stored, in MB:", sum(path.stat().st_size for path in (lab.data / "frames").rglob("*")) // 10**6)
        if outcome.returncode == 0:
            print(json.dumps({key: value for key, value in record(lab, "alignment").items() if key.startswith("pcc")}))


if __name__ == "__main__":
    mode, *seeds = sys.argv[1:] or ["starts"]
    calibrate_all(*map(int, seeds)) if mode == "all" else starts(*map(int, seeds), fits=mode == "starts")
