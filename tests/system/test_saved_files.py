"""Tables, W and import folders as people save them, through the real programs."""

import numpy as np
import pytest
from benches import ideal, line
from PIL import Image
from test_unmix import RAW, SMALL, W, expected, unmix

OPTICS = "sensor: {mosaic: RGGB, bits: 12, pitch: 1.12 um%s}"


def imported(lab, table, frame=RAW, sensor="", command="cli"):
    if frame.ndim == 2:
        Image.fromarray(frame).save(lab.folder / "a", "PNG")
    else:
        with (lab.folder / "a").open("wb") as file:
            np.save(file, frame)
    (lab.folder / "captures.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    lab.write("optics.yaml", OPTICS % sensor)
    return getattr(lab, command)("import", lab.folder)


def test_the_settings_of_an_import_keep_their_meaning(lab):
    imported(lab, "FILE;EXPOSURE (MS);Turn (DEG);flow (sccm);sample;gap\na;1;90;6,5;1A;2 mm\na;1;0;auto;2B;5 um\n")
    assert lab.column(1, "Turn") == [np.pi / 2, 0]
    assert lab.column(1, "flow (sccm)") == [6.5, "auto"]
    assert lab.column(1, "sample") == ["1A", "2B"]
    assert lab.column(1, "gap") == [2e-3, 5e-6]


@pytest.mark.parametrize(
    ("frame", "sensor", "message"),
    [
        (RAW, ", padded: true", "lie in the low bits"),
        (SMALL, "", "it has 8 bits, and the sensor 12"),
        (RAW[..., None], "", "colour channels"),
    ],
)
def test_an_import_refuses_frames_that_it_would_misread(lab, frame, sensor, message):
    assert message in imported(lab, "file,exposure\na,1 ms\n", frame, sensor, "refusal")


def test_text_that_is_not_utf8_never_reaches_the_store(lab, monkeypatch):
    imported(lab, b"file,exposure,x\na,1 ms,caf\xe9\n")
    assert lab.column(1, "x") == ["café"]
    (lab.folder / "latin.yaml").write_bytes(b"# 5 \xb5m\ntags: [caf\xe9]\n")
    assert "latin.yaml:2: this line is not UTF-8" in lab.refusal(
        "run", lab.folder / "latin.yaml", "--bench", ideal(lab)
    )
    monkeypatch.setenv("LIGHTBENCH_CLIENT", "Zoë")
    lab.run(line(2, tags=["café"]), "--bench", ideal(lab))
    assert "café" in lab.cli("runs")
    assert "in UTF-8" in lab.refusal("note", "1", "caf\udce9")


def test_a_table_of_points_from_excel_on_windows_with_remarks(lab):
    bench = lab.write("bench.yaml", {"devices": {"x": {"driver": "ideal-axis"}, "r": {"driver": "ideal-rotator"}}})
    plan, table = lab.write("plan.yaml", {"sweep": [{"points": "points.csv"}]}), lab.folder / "points.csv"
    table.write_bytes("x.position (µm),r.angle (°),Remarks\r\n1.5,90,dusty\r\n".encode("cp1252"))
    message = lab.refusal("run", plan, "--bench", bench)
    assert "'(Remarks)'" in message
    assert "Did you mean" not in message
    table.write_bytes(table.read_bytes().replace(b"Remarks", b"(Remarks)"))
    lab.cli("run", plan, "--bench", bench)
    assert lab.column(1, "x.position") + lab.column(1, "r.angle") == pytest.approx([1.5e-6, np.pi / 2])


def test_a_stage_is_shown_in_micrometres(lab):
    assert lab.cli("set", "x.position", "1 um", "--bench", ideal(lab)) == "x.position = 1 um\n"


def rows(labels, order, label_first=True):
    lines = [[label, *map(str, W["RGB".index(label[0].upper())][order])] for label in labels]
    return "\n".join(",".join(cells if label_first else cells[1:] + cells[:1]) for cells in lines)


@pytest.mark.parametrize(
    "text",
    [
        ",Blue,Gb,Gr,Red\n" + rows("RGB", [3, 2, 1, 0]),
        "B,G2,G1,R,\n" + rows("BGR", [3, 2, 1, 0], label_first=False),
        "Green 1,Green 2,red,blue,channel\n" + rows(["Blue", "Red", "Green"], [1, 2, 0, 3], label_first=False),
    ],
)
def test_w_with_other_headings_and_its_labels_anywhere(tmp_path, text):
    np.save(tmp_path / "raw", RAW)
    np.testing.assert_allclose(unmix(tmp_path, "raw.npy", matrix=text)[0], expected(RAW), atol=1e-3)


def test_w_with_labels_that_name_no_channel(tmp_path):
    np.save(tmp_path / "raw", RAW)
    text = "out,R,G1,G2,B\n" + rows(["B_out", "G_out", "R_out"], [0, 1, 2, 3])
    assert "W.csv:2: the label 'B_out'" in unmix(tmp_path, "raw.npy", matrix=text, fails=True)
