"""The package installs, outside the checkout and with no protoc, and runs a sweep."""

import os
import shutil
import subprocess
import sys

import pytest
from benches import ideal, line
from lab import ROOT

SWEEP = f"""
import lightbench
assert "site-packages" in lightbench.__file__
with lightbench.connect("data") as bench:
    data = bench.run({line(4, "camera")}).to_xarray()
    print(dict(data["camera.mean"].sizes), data["x.position"].units, data["camera"].values.ndim)
"""


@pytest.mark.timeout(900)
def test_from_git_and_from_a_wheel(lab, monkeypatch):
    def run(*command, **options):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    clone = lab.folder / "clone"
    for part in ("proto", "clients/python"):
        shutil.copytree(ROOT / part, clone / part)
    shutil.copy(ROOT / ".gitignore", clone)
    for words in (["init", "-q"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "a"]):
        run("git", *words, cwd=clone)
    run("git", "clean", "-qfdx", cwd=clone)
    assert list(clone.rglob("*.binpb")) == []

    lab.start_daemon(ideal(lab))
    tools = lab.folder / "tools"
    tools.mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", os.fspath(tools))
    monkeypatch.delenv("PYTHONPATH")
    run(sys.executable, "-m", "venv", "--without-pip", "fresh")
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    fresh_pip = [*pip, "--python", "fresh/bin/python"]

    run(*fresh_pip, "install", "--no-compile", f"git+{clone.as_uri()}#subdirectory=clients/python")
    assert run("fresh/bin/python", "-c", SWEEP) == "{'x.position': 4} m 3\n"

    run(*fresh_pip, "uninstall", "--yes", "lightbench")
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", clone / "clients/python")
    shutil.rmtree(clone)
    run(*fresh_pip, "install", *lab.folder.glob("*.whl"))
    assert run("fresh/bin/python", "-c", SWEEP) == "{'x.position': 4} m 3\n"
