"""The explorer finds nothing in a short walk, and does find each promise broken in programs that were made to."""

import subprocess
import sys
from pathlib import Path

import pytest
from lab import PROGRAMS, ROOT

SERVE = "lightbenchd --bench bench.yaml --data disk/data"


def explore(*arguments):
    command = [sys.executable, Path(__file__).with_name("explore.py"), *arguments]
    environment = {"PYTHONPATH": str(ROOT / "tests" / "system"), "PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def replay(tmp_path, steps, *options):
    (tmp_path / "walk.txt").write_text("\n".join(steps))
    return explore("--replay", tmp_path / "walk.txt", *options)


def sabotaged(tmp_path, program, script):
    """The programs, of which one first runs a line of shell."""
    folder = tmp_path / "programs"
    folder.mkdir()
    for name in ("lightbench", "lightbenchd"):
        (folder / name).write_text(f'#!/bin/sh\n{script if name == program else ""}\nexec {PROGRAMS / name} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


def test_a_seeded_walk_keeps_every_promise():
    outcome = explore("--seed", "1", "--steps", "300", "--no-shrink")
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert int(outcome.stdout.splitlines()[-1].split()[1]) >= 300
    if "SKIPPED" in outcome.stdout:
        pytest.skip("it passed, but this machine gives no mount namespace for full and read-only folders")


def test_bursts_keep_every_promise_through_bad_triggers_and_a_kill(tmp_path):
    faults = ["virtual drop trigger chance=1%", "virtual double trigger chance=10%"]
    run = ["lightbench run bursts.yaml --json &", "wait 1.2", "kill daemon", "virtual heal trigger", "recover"]
    outcome = replay(tmp_path, ["bench diode", SERVE, *faults, *run], "--no-shrink")
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr


def test_a_seed_always_gives_the_same_walks():
    first, again, other = (explore("--seed", seed, "--steps", "300", "--list").stdout for seed in "112")
    assert first == again != other


def without(key):
    """A daemon that is given the bench file with one of its rules spoilt."""
    return f"sed '{key}' bench.yaml > lax.yaml; set -- --bench lax.yaml --data disk/data"


@pytest.mark.parametrize(
    ("program", "script", "step", "broken"),
    [
        ("lightbenchd", without("s/max: 4 mW/max: 9 mW/"), "set laser.power=6mW laser.emission=on", "over its ceiling"),
        ("lightbenchd", without("s/max: 3 mm/max: 4 mm/"), "set stage.x=3.5mm stage.z=1.5mm", "passed its limit"),
        ("lightbenchd", without("s/below: 1 mm/below: -1 mm/"), "set stage.x=2.5mm", "entered a zone"),
        ("lightbenchd", without("s/  stage:$/&\\n    count: 1.5 nm/"), "run short.yaml --json", "stage.x is wrong"),
        ("lightbenchd", without("s/mirrors: 2/mirrors: 1/"), "run short-bursts.yaml --json", "another pattern"),
        ("lightbench", "[ $1 = status ] && set -- set stage.y=1mm", "status", "an axis started unasked"),
        ("lightbench", """echo '{"run": 1, "point": 9, "values": {}}'""", "run short.yaml --json", "not in any store"),
    ],
    ids=["ceiling", "limit", "zone", "value", "pairing", "unasked", "lost"],
)
def test_it_sees_a_broken_promise(tmp_path, program, script, step, broken):
    options = ["--programs", sabotaged(tmp_path, program, script), "--no-shrink", "--patience", "1"]
    outcome = replay(tmp_path, ["bench diode", SERVE, f"lightbench {step}"], *options)
    assert outcome.returncode == 1
    assert broken in next(line for line in outcome.stdout.splitlines() if "BROKEN" in line)


def test_it_shortens_a_walk_and_prints_it_for_replay(tmp_path):
    needed = ["bench diode", "lightbench set laser.emission=on --bench bench.yaml", "lightbench stop"]
    steps = [needed[0], "virtual set meter incident 3mW", needed[1], "wait 0.1", needed[2], "wait 0.1"]
    options = ["--programs", sabotaged(tmp_path, "lightbench", "[ $1 = stop ] && exit"), "--patience", "1"]
    printed = replay(tmp_path, steps, *options).stdout
    assert "BROKEN: light stays on with nothing holding it" in printed
    assert [line for line in printed.splitlines() if line and not line.startswith("#")] == needed
    assert replay(tmp_path, [printed], *options, "--no-shrink").returncode == 1
