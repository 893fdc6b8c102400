"""`lightbench init`, and the shell's completion."""

import subprocess

import pytest
from lab import PROGRAMS, ROOT, points_in

EXAMPLES = sorted(path.parent.name for path in ROOT.glob("examples/*/bench.yaml"))


@pytest.mark.parametrize("example", EXAMPLES)
def test_what_init_writes_runs_by_itself(lab, example):
    folder = lab.folder / "my bench"
    lab.cli("init", example, folder)
    assert not [path for path in folder.glob("*.yaml") if "../" in path.read_text()]
    assert points_in(lab.cli("run", folder / "plan.yaml", "--bench", folder / "bench.yaml", "--json"))


def test_init_overwrites_nothing(lab):
    mine = lab.write("plan.yaml", "mine")
    assert "plan.yaml exists" in lab.refusal("init", "imager", lab.folder)
    assert list(lab.folder.iterdir()) == [mine]
    assert mine.read_text() == "mine"
    assert "'imager'" in lab.refusal("init", "imagr", lab.folder)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["res"], ["resume", "reset-interlock"]),
        (["--data", "x", "run", "--det"], ["--detach"]),
        (["run", "res"], []),
    ],
)
def test_completion(words, expected):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _lightbench "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}" """
    command = ["bash", "-c", script, ROOT / "packaging/completion.bash", PROGRAMS / "lightbench", *words]
    assert subprocess.check_output(command, text=True).split() == expected
