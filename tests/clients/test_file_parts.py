"""Files that a plan names by a part of them, or in a table that is not UTF-8."""

import lightbench
import numpy as np
from lab import points_in
from PIL import Image


def test_both_clients_send_the_file_of_a_part_and_the_files_of_a_windows_table(lab):
    mask = np.zeros((16, 24), bool)
    mask[2:7, 3:15] = True
    Image.fromarray(mask).save(lab.folder / "größe.bmp")
    np.savez(lab.folder / "masks.npz", box=mask, rest=~mask)
    bench = lab.write("bench.yaml", {"devices": {"dmd": {"driver": "ideal-projector", "pixels": [16, 24]}}})
    names = ["größe.bmp", "masks.npz:box", "masks.npz:rest"]
    plan = lab.write("plan.yaml", {"sweep": [{"points": "points.csv"}]})
    lab.start_daemon(bench)
    for encoding in ("cp1252", "utf-16"):
        (lab.folder / "points.csv").write_text("\n".join(["dmd.pattern", *names]), encoding=encoding)
        assert len(points_in(lab.cli("run", plan, "--json"))) == 3
        with lightbench.connect(lab.data) as client:
            assert len(client.run(plan).to_pandas()) == 3
    kept = lab.sql("SELECT path FROM files WHERE run = 1")
    assert sum("masks.npz" in path for (path,) in kept) == 1
