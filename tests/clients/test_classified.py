"""A run that classifies, from Python."""

import lightbench
import numpy as np
import pytest
from classifier import FIELD, UNCALIBRATED, ideal_bench


def test_a_classified_run_is_a_dataset_like_any_other(lab):
    lab.start_daemon(ideal_bench(lab, field=FIELD))
    with lightbench.connect(lab.data) as bench:
        bench.show(np.eye(4))
        with pytest.warns(UserWarning, match="without calibration"):
            run = bench.run(UNCALIBRATED)
        assert [point["label"] for point in run] == [0] * 10 + [1] * 10
        for dataset in run.to_xarray(), bench.reprocess(1).to_xarray():
            assert dataset["label"].dims == ("dmd.pattern",)
            assert float((dataset["label"] == dataset["predicted"]).mean()) == 0.5
            assert float(dataset["energy@middle"].min()) > 0.5
        assert len(run.to_pandas()) == 20
