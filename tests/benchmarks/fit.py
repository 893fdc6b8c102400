"""Fits seeded virtual benches, and compares each fit with the truth. Usage: fit.py [FIRST_SEED LAST_SEED] | align"""

import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from imager import Imager, fit_errors, hard_bench, record
from lab import Lab


@contextmanager
def new_lab():
    with tempfile.TemporaryDirectory() as folder, closing(Lab(folder)) as lab:
        yield lab


def processor_seconds(lab):
    fields = (Path(f"/proc/{pid}/stat").read_text().split() for pid in (lab.daemon.pid, lab.virtual.pid()))
    return sum(int(each[13]) + int(each[14]) for each in fields) / 100


def timed(lab, name):
    start, used = time.monotonic(), processor_seconds(lab)
    outcome = lab.attempt("calibrate", name, patience=1800)
    assert outcome.returncode == 0, outcome.stderr
    [(run,)] = lab.sql("SELECT max(run) FROM runs")
    captures = lab.column(run, "laser.emission").count("on")
    return f"{captures} captures, {time.monotonic() - start:.0f} s ({processor_seconds(lab) - used:.0f} s of processor)"


def fit_seeds(first=1, last=20):
    recovered, covered = [], []
    for seed in range(first, last + 1):
        with new_lab() as lab:
            hard_bench(lab, seed)
            cost = timed(lab, "twin")
            errors, fitted = fit_errors(lab), record(lab, "twin")
        shares = {name: abs(error) / allowed for name, (error, _, allowed) in errors.items()}
        missed = [name for name, (error, margin, _) in errors.items() if abs(error) > margin]
        recovered.append(max(shares.values()) <= 1)
        covered.append(1 - len(missed) / len(errors))
        print(
            f"seed {seed}: {cost}; worst is {max(shares, key=shares.get)}, at {max(shares.values()):.0%} of its limit;",
            f"held out {fitted['held_out_pcc']:.4f} and {fitted['held_out_pcc_sensor']:.4f};",
            "outside their intervals:",
            {name: round(errors[name][0] / errors[name][1], 1) for name in missed},
            flush=True,
        )
    share = sum(covered) / len(covered)
    print(f"{sum(recovered)} of {len(recovered)} recovered; the intervals hold {share:.0%} of the terms")


def align():
    """The device is perfect, so the design's own PCC is about the best that the bench can give."""
    for hidden in (
        {"object_offset": ["21.2 um", "-21.2 um"], "gaps": ["100 um", "0 um", "0 um"]},
        {"object_offset": ["-30 um", "0 um"], "gaps": ["0 um", "0 um", "-100 um"]},
    ):
        with new_lab() as lab:
            Imager(lab, hidden, ("target", "two", "four", "nine")).start().calibrate("dark", "colour")
            costs = [f"{name}: {timed(lab, name)}" for name in ("stage", "twin", "alignment")]
            found = record(lab, "alignment")
        print(
            hidden,
            *costs,
            f"PCC {found['pcc_capture']:.3f} to {found['pcc_aligned']:.3f}, of {found['pcc_design']:.3f}",
            sep="\n  ",
            flush=True,
        )


align() if sys.argv[1:] == ["align"] else fit_seeds(*map(int, sys.argv[1:]))
