import os
import sys
from pathlib import Path

import pytest
from benches import ideal
from hatch_build import HERE, compile_api
from lab import PROGRAMS

compile_api()


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    """As a user's: the programs on the PATH, and the package importable by scripts."""
    monkeypatch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(Path(HERE) / "src"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bench(lab):
    """Ideal devices, behind a daemon."""
    import lightbench

    lab.start_daemon(ideal(lab))
    with lightbench.connect(lab.data) as connected:
        yield connected


@pytest.fixture(autouse=True)
def no_figure_is_left():
    """Otherwise the next test's plot would join it."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
