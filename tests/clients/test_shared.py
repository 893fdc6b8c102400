"""A daemon that is shared with a group, as the installed service is. It opens no path that a caller names."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import lightbench
import numpy as np
import pandas as pd
import pytest
from benches import line
from lab import PROGRAMS
from lightbench.link import FileWanted, Link
from PIL import Image

BENCH = """devices:
  x: {driver: ideal-axis}
  meter: {driver: ideal-meter}
  dmd: {driver: ideal-projector, pixels: [4, 4], field: {pixels: [4, 4], mirrors: 1}}
  other: {driver: ideal-projector, pixels: [4, 4]}
  camera: {driver: ideal-camera, pixels: [16, 16]}
"""
PICTURES = 40


def write_plan_with_pictures(folder):
    (folder / "pictures").mkdir()
    for name in (*range(PICTURES), "unnamed"):
        Image.fromarray(np.eye(4, dtype=np.uint8) * 255).save(folder / f"pictures/{name}.png")
    rows = "".join(f"pictures\\{number}.png\n" for number in range(PICTURES))
    (folder / "points.csv").write_text(f"dmd.pattern\n{rows}")
    (folder / "plan.yaml").write_text("sweep: [{points: points.csv}]\nmeasure: [camera]\n")
    return folder / "plan.yaml"


def test_it_neither_reads_nor_writes_for_a_caller(lab):
    lab.cli("access")
    lab.start_daemon(lab.write("bench.yaml", BENCH), "--share-with-group")
    lab.run(line(2))
    link, secret = Link(lab.data), str(lab.data / "access/token")
    for read in (
        lambda: link.call("Runs.Check", path=secret),
        lambda: link.call("Runs.Submit", path="plan", files={"plan": f"sweep: [{{points: {secret}}}]".encode()}),
        lambda: list(link.stream("Checkup.DecodeWire", path=secret)),
        lambda: list(link.stream("Twin.Simulate", design={"path": secret})),
        lambda: list(link.stream("Exchange.Reprocess", run=1, design={"path": secret})),
    ):
        with pytest.raises(FileWanted):
            read()
    for reach in (
        lambda: link.call("Exchange.Export", run=1, destination=str(lab.data / "new.csv")),
        lambda: link.call("Store.Backup", destination=str(lab.data / "new")),
        lambda: list(link.stream("Exchange.Import", path=secret)),
    ):
        with pytest.raises(lightbench.Denied, match="shared"):
            reach()
    assert list(lab.data.glob("new*")) == []
    assert "--data" in lab.refusal("import", lab.folder)


def test_without_a_bench_it_examines_no_bench_file(lab):
    lab.start_daemon(None, "--share-with-group")
    assert "shared" in lab.refusal("doctor", lab.write("bench.yaml", BENCH))


def test_clients_send_what_a_plan_names_and_export_by_themselves(lab):
    lab.start_daemon(lab.write("bench.yaml", BENCH), "--share-with-group")
    plan = write_plan_with_pictures(lab.folder)
    lab.cli("run", plan)
    with lightbench.connect(lab.data) as bench:
        run = bench.run(plan, progress=False)
        run.export("run.csv")
        with pytest.raises(lightbench.LightbenchError, match="exists"):
            run.export("run.csv")
    assert len(pd.read_csv("run.csv")) == PICTURES
    kept = "SELECT run, count(*), sum(path LIKE '%unnamed%') FROM files GROUP BY run"
    assert lab.sql(kept) == [(1, PICTURES + 3, 0), (2, PICTURES + 3, 0)]
    (lab.folder / "pictures/7.png").unlink()
    assert "7.png" in lab.refusal("check", plan)


def test_a_data_set_in_a_folder_is_sent_whole(lab):
    lab.start_daemon(lab.write("bench.yaml", BENCH), "--share-with-group")
    for name in ("a/1.png", "a/2.PNG", "b/1.png", "b/.hidden.png", "empty/notes.txt"):
        (path := lab.folder / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.eye(4, dtype=np.uint8) * 255).save(path, "PNG")
    plan, empty = (
        {"sweep": [{"dmd.pattern": {"images": name}}], "measure": ["camera"]} for name in ("set", "set/empty")
    )
    lab.run(plan)
    assert "not a data set" in lab.refusal("check", lab.write("empty.yaml", empty))
    with lightbench.connect(lab.data) as bench:
        bench.run(plan, progress=False)
        with pytest.raises(lightbench.BadInput, match="not a data set"):
            bench.check(empty)
        plan["set"] = {"other.pattern": "set/a/1.png"}
        assert bench.check(plan).points == 3
    assert json.loads(lab.cli("check", lab.write("plan.yaml", plan), "--json"))["points"] == 3
    assert lab.sql("SELECT points FROM run_records") == [(3,), (3,)]
    assert lab.sql("SELECT count(*) FROM files WHERE path LIKE '%/set/%' GROUP BY run") == [(3,), (3,)]


def test_part_of_a_data_sets_folder_is_refused(lab):
    lab.start_daemon(lab.write("bench.yaml", BENCH), "--share-with-group")
    Image.fromarray(np.eye(4, dtype=np.uint8) * 255).save("eye.png")
    image, link = Path("eye.png").read_bytes(), Link(lab.data)
    files = {"/far/plan.yaml": b"sweep: [{dmd.pattern: {images: set}}]\nmeasure: [camera]", "/far/set/a/1.png": image}
    for wanted, name, content in ("set", "set/", b"a/1.png\nb/1.png\n"), ("set/b/1.png", "set/b/1.png", image):
        with pytest.raises(FileWanted) as refusal:
            link.call("Runs.Check", path="/far/plan.yaml", files=files)
        assert refusal.value.path == f"/far/{wanted}"
        files[f"/far/{name}"] = content
    assert link.call("Runs.Check", path="/far/plan.yaml", files=files).points == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_a_member_of_the_group_works_from_a_private_home(lab):
    service, member = 61_001, 61_002
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        for program in ("lightbench", "lightbenchd"):
            shutil.copy(PROGRAMS / program, root)
        (root / "bench.yaml").write_text(BENCH)
        data, home = root / "data", root / "home"
        for folder, owner, mode in ((data, service, 0o750), (home, member, 0o700)):
            folder.mkdir(mode)
            os.chown(folder, owner, owner)
        write_plan_with_pictures(home)
        command = [root / "lightbenchd", "--bench", root / "bench.yaml", "--data", data, "--share-with-group"]
        daemon = lab.spawn(command, cwd=root, user=service, group=service, extra_groups=[], umask=0o027)
        assert daemon.stdout.readline() == "ready\n", daemon.stderr.read()

        def attempt(words, groups=(service,), store=data):
            command = [root / "lightbench", "--data", store, *words.split()]
            who = {"user": member, "group": member, "extra_groups": groups}
            return subprocess.run(command, cwd=home, capture_output=True, text=True, timeout=100, **who)

        for words in ("run plan.yaml", "export 1 a.csv", "export 1 a.h5", "export 1 tiff", "backup copy", "report"):
            assert (outcome := attempt(words)).returncode == 0, outcome.stderr
        for words, store in (("import tiff", "mine"), ("verify", "copy")):
            assert (outcome := attempt(words, store=store)).returncode == 0, outcome.stderr
        assert {(home / each).stat().st_uid for each in ("a.csv", "a.h5", "tiff", "copy", "report-1.html")} == {member}
        assert "cannot write in" in attempt(f"export 1 {data}/a.csv").stderr
        assert "join the group" in attempt("status", groups=[]).stderr
        daemon.terminate()
        daemon.wait()
