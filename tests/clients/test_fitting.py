"""A fit of a stored run, from Python."""

import lightbench
import numpy as np
import pytest
import small_device


def test_a_fit_returns_what_the_command_prints(lab):
    folder = small_device.write_captures(lab.folder / "raw", {"gap2": 6}, with_device_out=False)
    lab.start_daemon()
    with lightbench.connect(lab.data) as bench:
        outcome = bench.fit(bench.import_captures(folder).number)
        stored = bench.attach(outcome["run"]).to_pandas()
    assert outcome["errors"]["gap2"]["value"] == pytest.approx(6e-6, abs=2e-6)
    np.testing.assert_array_equal(stored["pcc"], [each["pcc"] for each in outcome["captures"]])
