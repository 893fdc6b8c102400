"""lightbench unmix, on files that other libraries wrote."""

import gzip
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/lightbench"
W = np.array([[1.2, -0.1, -0.2, 0.05], [-0.3, 0.7, 0.6, -0.4], [0.02, -0.2, -0.25, 1.5]])
RAW = np.random.default_rng(1).integers(60, 1000, (37, 53)).astype(np.uint16)
SMALL = (RAW // 4).astype(np.uint8)


def unmix(folder, raw, *more, pattern="RGGB", fails=False, matrix=None):
    np.savetxt(folder / "W.csv", W, delimiter=",")
    if matrix is not None:
        (folder / "W.csv").write_text(matrix)
    command = [PROGRAM, "unmix", raw, "--matrix", "W.csv", "--out", "out.npy", *more]
    command += ["--pattern", pattern] if pattern else []
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == fails, done.stderr
    return done.stderr if fails else (np.load(folder / "out.npy"), done.stderr)


def expected(counts, red=(0, 0)):
    planes = []
    for row, column in np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) ^ red:
        sparse = np.zeros(counts.shape)
        sparse[row::2, column::2] = counts[row::2, column::2]
        planes.append(ndimage.convolve(sparse, np.outer([0.5, 1, 0.5], [0.5, 1, 0.5]), mode="mirror"))
    return np.stack(planes, -1) @ W.T


@pytest.mark.parametrize(("pattern", "red"), [("RGGB", (0, 0)), ("grbg", (0, 1)), ("GBRG", (1, 0)), ("BGGR", (1, 1))])
def test_every_pattern(tmp_path, pattern, red):
    np.save(tmp_path / "raw", RAW)
    result, _ = unmix(tmp_path, "raw.npy", "--black", "64", pattern=pattern)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, expected(RAW - 64.0, red), atol=1e-3)
    cells, _ = unmix(tmp_path, "raw.npy", "--black", "64", "--cells", pattern=pattern)
    planes = [RAW[y:36:2, x:52:2] - 64.0 for y, x in np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) ^ red]
    np.testing.assert_allclose(cells, np.stack(planes, -1) @ W.T, atol=1e-3)


def save_npy(path, array):
    with path.open("wb") as file:
        np.save(file, array)


def reversed_palette(path, kind):
    image = Image.fromarray(255 - SMALL).convert("P")
    image.putpalette([255 - index for index in range(256) for _ in "rgb"])
    image.save(path, kind)


WRITERS = {
    "png": (RAW, lambda path: Image.fromarray(RAW).save(path, "PNG")),
    "png with alpha": (SMALL, lambda path: Image.fromarray(SMALL).convert("RGBA").save(path, "PNG")),
    "png with a palette": (SMALL, lambda path: reversed_palette(path, "PNG")),
    "png of one bit": (RAW > 500, lambda path: Image.fromarray(RAW > 500).save(path, "PNG")),
    "tiff, lzw": (RAW, lambda path: Image.fromarray(RAW).save(path, "TIFF", compression="tiff_lzw")),
    "tiff with a palette": (SMALL, lambda path: reversed_palette(path, "TIFF")),
    "tiff of one bit": (RAW > 500, lambda path: Image.fromarray(RAW > 500).save(path, "TIFF")),
    "tiff, big-endian": (RAW, lambda path: tifffile.imwrite(path, RAW, byteorder=">", rowsperstrip=5)),
    "tiff, tiled": (RAW, lambda path: tifffile.imwrite(path, RAW, tile=(16, 16), compression="zlib", predictor=True)),
    "tiff of floats": (RAW, lambda path: tifffile.imwrite(path, RAW.astype(float), bigtiff=True)),
    "tiff, planar": (RAW, lambda path: tifffile.imwrite(path, [RAW] * 3, photometric="rgb", planarconfig="separate")),
    "tiff, white is 0": (SMALL, lambda path: tifffile.imwrite(path, 255 - SMALL, photometric="miniswhite")),
    "pgm": (RAW, lambda path: path.write_bytes(b"P5\n# note\n53 37\n1023\n" + RAW.astype(">u2").tobytes())),
    "pgm from Windows": (SMALL, lambda path: path.write_bytes(b"P5\r\n53 37\r\n255\r\n" + SMALL.tobytes() + b"\r\n")),
    "npy, fortran": (RAW, lambda path: save_npy(path, np.asfortranarray(RAW.astype(">i4")))),
    "npy, half": (RAW, lambda path: save_npy(path, RAW.astype(np.float16))),
    "idx": (SMALL, lambda path: path.write_bytes(gzip.compress(b"\0\0\x08\x02\0\0\0\x25\0\0\0\x35" + SMALL.tobytes()))),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_result(tmp_path, kind):
    counts, write = WRITERS[kind]
    write(tmp_path / "raw")
    np.testing.assert_allclose(unmix(tmp_path, "raw")[0], expected(counts), atol=1e-3)


def test_data_in_the_top_bits_is_never_misread(tmp_path):
    np.save(tmp_path / "raw", RAW << 6)
    assert "--bits 10" in unmix(tmp_path, "raw.npy", "--black", "64", fails=True)
    shifted, _ = unmix(tmp_path, "raw.npy", "--black", "64", "--bits", "10")
    np.testing.assert_allclose(shifted, expected(RAW - 64.0), atol=1e-3)
    np.testing.assert_allclose(unmix(tmp_path, "raw.npy", "--black", "4096")[0] / 64, shifted, atol=1e-3)


def test_a_dim_frame_and_its_dark_frame_in_the_top_bits(tmp_path):
    dim, dark = RAW // 4, RAW % 9 + 20
    for name, array in {"top": dim << 4, "low": dim, "top dark": dark << 4, "low dark": dark}.items():
        np.save(tmp_path / name, array)
    for raw in ("top.npy", "low.npy"):
        result, _ = unmix(tmp_path, raw, "--bits", "12", "--dark", "top dark.npy")
        np.testing.assert_allclose(result, expected(dim - 1.0 * dark), atol=1e-3)
    assert "either scale" in unmix(tmp_path, "top.npy", "--bits", "12", "--dark", "low dark.npy", fails=True)
    assert "twice as bright" in unmix(tmp_path, "low.npy", "--dark", "top dark.npy", fails=True)


def test_dark_and_flat_frames(tmp_path):
    for name, array in {"dark": SMALL, "flat": SMALL + RAW, "raw": SMALL + 3 * RAW}.items():
        np.save(tmp_path / name, array)
    result, _ = unmix(tmp_path, "raw.npy", "--dark", "dark.npy", "--flat", "flat.npy")
    np.testing.assert_allclose(result - result[0, 0], 0, atol=1e-2)


PAIR = np.stack([RAW, RAW])
PARTLY_READ = {
    "more data than its header": lambda path: path.write_bytes(b"P5 53 37 255\n" + RAW.tobytes()),
    "animated": lambda path: Image.new("L", (4, 4)).save(
        path, "PNG", save_all=True, append_images=[Image.new("L", (4, 4), 9)]
    ),
    "its one page": lambda path: tifffile.imwrite(path, PAIR, imagej=True, truncate=True),
    "a whole stack": lambda path: tifffile.imwrite(path, PAIR, volumetric=True, photometric="minisblack"),
}


@pytest.mark.parametrize("message", PARTLY_READ)
def test_no_file_is_read_only_in_part(tmp_path, message):
    PARTLY_READ[message](tmp_path / "raw")
    assert message in unmix(tmp_path, "raw", fails=True)


def test_bad_files_are_refused_with_the_cause(tmp_path):
    Image.fromarray(np.dstack([SMALL, SMALL, 255 - SMALL])).save(tmp_path / "colour.png")
    assert "colour.png: the image is in colour" in unmix(tmp_path, "colour.png", fails=True)
    Image.fromarray(SMALL).save(tmp_path / "lossy.tif", compression="jpeg")
    assert "compressed as JPEG" in unmix(tmp_path, "lossy.tif", fails=True)
    Image.fromarray(SMALL).save(tmp_path / "mixed.tif", save_all=True, append_images=[Image.fromarray(RAW)])
    assert "differ in size or depth" in unmix(tmp_path, "mixed.tif", fails=True)
    np.save(tmp_path / "out", RAW)
    assert "would replace this input" in unmix(tmp_path, "out.npy", fails=True)


@pytest.mark.skipif("LIGHTBENCH_TEST_DATA" not in os.environ, reason="LIGHTBENCH_TEST_DATA is not set")
def test_clipping_below_full_scale_is_flagged_in_a_real_frame(tmp_path):
    path = Path(os.environ["LIGHTBENCH_TEST_DATA"]) / "raw_bayer/openisp_chart_rggb_768x768.pgm"
    assert "21.2 % of the pixels clip" in unmix(tmp_path, path)[1]
