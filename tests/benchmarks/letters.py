"""The example's letter classifiers on the virtual bench, with chips and letters that played no part in any choice.

PYTHONPATH=tests/system python tests/benchmarks/letters.py     (with the tests' Python packages)
"""

import contextlib
import tempfile

import numpy as np
import yaml
from lab import ROOT, Lab, points_in, values_of
from test_metasystem import EXAMPLE, Metasystem

SEEDS = range(101, 109)
PER_LETTER = 15
PLANS = ["letters", "two-wavelengths"]

random = np.random.default_rng(0)
unseen = {
    name: random.permutation(np.load(ROOT / f"examples/designs/letters/unseen/{name}/flipped.npy")) for name in "XYZ"
}
hits = {plan: [] for plan in PLANS}
for number, seed in enumerate(SEEDS):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Lab(folder)) as lab:
        chip = Metasystem(lab, ["letters", "letters-2"])
        chip.virtual = {**yaml.safe_load((EXAMPLE / "virtual.yaml").read_text()), "seed": seed}
        lab.start_daemon(chip.write())
        lab.cli("calibrate", "ports")
        for name, images in unseen.items():
            (lab.folder / "unseen" / name).mkdir(parents=True)
            np.save(lab.folder / "unseen" / name / "flipped.npy", images[number * PER_LETTER :][:PER_LETTER])
        for plan in PLANS:
            path = chip.folder / f"{plan}.yaml"
            path.write_text(path.read_text().replace("../designs/letters/test", "../unseen"))
            points = points_in(lab.cli("run", path, "--json"))
            right = np.equal(values_of(points, "label"), values_of(points, "predicted"))
            hits[plan].extend(right)
            print(f"chip {seed}, {plan}: {right.sum()} of {len(right)} right", flush=True)
for plan, right in hits.items():
    print(f"{plan}: {sum(right)} of {len(right)} right, or {np.mean(right):.1%}")
