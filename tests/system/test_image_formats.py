"""Images as microscopes, cameras, MATLAB and modulators' programs save them. Other libraries write each one."""

import subprocess

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import yaml
from PIL import Image
from test_saved_files import OPTICS
from test_unmix import PROGRAM, RAW, SMALL, expected, unmix

FRAME = RAW[:36, :52]
PAGES = np.stack([RAW, RAW + 1000, RAW + 2000])
RAMP = np.arange(256, dtype=np.uint16)


def reads_as(folder, name, counts):
    np.testing.assert_allclose(unmix(folder, name)[0], expected(counts), atol=2e-3)


def save_hdf5(path, **options):
    with h5py.File(path, "w", userblock_size=options.pop("userblock_size", None)) as file:
        file["entry/title"], file["entry/gain"] = "a frame", 2.5
        file.create_dataset("entry/data", **options)


def save_mat73(path, **arrays):
    """MATLAB's HDF5 has each array's dimensions in reverse."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = array.T
            file[name].attrs["MATLAB_class"] = np.bytes_(array.dtype.name)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def imagej(**options):
    return lambda path: tifffile.imwrite(path, SMALL, description="ImageJ=1.54f\n", metadata=None, **options)


WRITERS = {
    "low table.tif": (SMALL, lambda path: tifffile.imwrite(path, SMALL, colormap=np.stack([RAMP] * 3))),
    "imagej grey.tif": (SMALL, imagej(colormap=np.stack([RAMP // 2] * 3))),
    "imagej fire.tif": (SMALL, imagej(colormap=np.stack([RAMP << 8, RAMP[::-1] << 8, 0 * RAMP]))),
    "imagej inverted.tif": (SMALL, imagej(photometric="miniswhite")),
    "16 bits inverted.tif": (RAW, lambda path: tifffile.imwrite(path, RAW, photometric="miniswhite")),
    "boolean.tif": (RAW > 500, lambda path: tifffile.imwrite(path, RAW > 500)),
    "1 bit.bmp": (RAW > 500, lambda path: Image.fromarray(RAW > 500).save(path)),
    "8 bits.bmp": (SMALL, lambda path: Image.fromarray(SMALL).save(path)),
    "24 bits.bmp": (SMALL, lambda path: Image.fromarray(SMALL).convert("RGB").save(path)),
    "v4.mat": (RAW, lambda path: scipy.io.savemat(path, {"a": 1.0 * RAW}, format="4")),
    "v6.mat": (RAW, lambda path: scipy.io.savemat(path, {"note": "text", "gain": 2, "a": RAW})),
    "v7.mat": (RAW, lambda path: scipy.io.savemat(path, {"a": 1.0 * RAW}, do_compression=True)),
    "logical.mat": (RAW > 500, lambda path: scipy.io.savemat(path, {"a": RAW > 500})),
    "structure.mat": (RAW, lambda path: scipy.io.savemat(path, {"shot": {"gain": 2, "frame": RAW}})),
    "v7.3.mat": (RAW, lambda path: save_mat73(path, a=RAW)),
    "plain.npz": (RAW, lambda path: np.savez(path, RAW)),
    "compressed.npz": (RAW, lambda path: np.savez_compressed(path, a=np.asfortranarray(RAW))),
    "gzip.h5": (RAW, lambda path: save_hdf5(path, data=RAW.astype(">u2"), compression="gzip", shuffle=True)),
    "bool.h5": (RAW > 500, lambda path: save_hdf5(path, data=RAW > 500, userblock_size=1024)),
    "half.h5": (RAW, lambda path: save_hdf5(path, data=RAW.astype(np.float16))),
    "scan 12:30:gain=2.png": (RAW, lambda path: Image.fromarray(RAW).save(path)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_file_gives_its_counts(tmp_path, name):
    counts, write = WRITERS[name]
    write(tmp_path / name)
    reads_as(tmp_path, name, counts)


SEVERAL = {
    "a.mat": lambda path: scipy.io.savemat(path, {"one": RAW + 7, "stack": np.moveaxis(PAGES, 0, -1)}),
    "b.mat": lambda path: save_mat73(path, one=RAW + 7, stack=np.moveaxis(PAGES, 0, -1)),
    "a.npz": lambda path: np.savez(path, one=RAW + 7, stack=PAGES),
    "a.h5": lambda path: h5py.File(path, "w").update(one=RAW + 7, stack=PAGES),
}


@pytest.mark.parametrize("name", SEVERAL)
def test_one_of_several_arrays_is_named(tmp_path, name):
    SEVERAL[name](tmp_path / name)
    assert "it holds 2 arrays: one, stack" in unmix(tmp_path, name, fails=True)
    assert "Did you mean 'stack'" in unmix(tmp_path, f"{name}:stak", fails=True)
    reads_as(tmp_path, f"{name}:one", RAW + 7)
    reads_as(tmp_path, f"{name}:/stack:page=2", PAGES[1])


@pytest.mark.parametrize("name", ["8 bits.bmp", "v4.mat", "v6.mat", "v7.mat", "v7.3.mat", "compressed.npz", "gzip.h5"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, name):
    WRITERS[name][1](tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    assert "damaged" in unmix(tmp_path, name, fails=True)


def test_hdf5_that_cannot_be_read_alone_is_refused(tmp_path):
    save_hdf5(tmp_path / "a.h5", data=0 * RAW, compression="lzf")
    assert "its compression cannot be read" in unmix(tmp_path, "a.h5", fails=True)
    save_hdf5(tmp_path / "b.h5", data=RAW, external=[(str(tmp_path / "values"), 0, RAW.nbytes)])
    assert "in another file" in unmix(tmp_path, "b.h5", fails=True)


@pytest.mark.parametrize("options", [{}, {"chunks": (1, 16, 16), "compression": "gzip"}])
def test_hdf5_that_was_not_written_in_full_is_refused(tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in ("full", "stopped", "empty"):
            file.create_dataset(name, PAGES.shape, np.uint16, **options)
        file["full"][:], file["stopped"][:2] = PAGES, PAGES[:2]
    reads_as(tmp_path, "a.h5:full:page=3", PAGES[2])
    # Only chunks keep a record of what was written.
    for name in ("empty", "stopped") if options else ("empty",):
        assert "never written" in unmix(tmp_path, f"a.h5:{name}:page=3", fails=True)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("v6.mat", WRITERS["v6.mat"][1]),
        ("structure.mat", WRITERS["structure.mat"][1]),
        ("a.tif", lambda path: tifffile.imwrite(path, RAW, rowsperstrip=1)),
    ],
)
def test_a_height_that_was_damaged_makes_up_no_rows(tmp_path, name, write):
    write(tmp_path / name)
    sound = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(sound.replace(np.uint32(len(RAW)).tobytes(), np.uint32(len(RAW) + 2).tobytes(), 1))
    assert "damaged" in unmix(tmp_path, name, fails=True)


def test_a_mat_file_of_text_is_refused_with_the_cause(tmp_path):
    (tmp_path / "a.mat").write_text("# Created by Octave 8.4.0\n# name: a\n# type: matrix\n 1 2\n 3 4\n")
    assert "Save it with -v7" in unmix(tmp_path, "a.mat", fails=True)


def test_a_file_is_not_replaced_by_what_is_made_from_its_part(tmp_path):
    np.save(tmp_path / "out", PAGES)
    assert "would replace this input" in unmix(tmp_path, "out.npy:page=1", fails=True)


def packed(counts, packing):
    """The bytes of each row, from the definitions of MIPI CSI-2, GenICam and GigE Vision."""
    if packing.startswith("mipi"):
        low = int(packing[4:]) - 8
        groups = counts.reshape(len(counts), -1, 8 // low)
        tail = ((groups % 2**low) << low * np.arange(8 // low)).sum(-1, keepdims=True)
        return np.concatenate([groups >> low, tail], -1).reshape(len(counts), -1).astype(np.uint8)
    if packing.endswith("packed"):
        low, (a, b) = int(packing[:2]) - 8, (counts[:, ::2], counts[:, 1::2])
        return np.dstack([a >> low, a % 2**low | b % 2**low << 4, b >> low]).reshape(len(counts), -1).astype(np.uint8)
    if packing.endswith("p"):
        bits = counts[..., None] >> np.arange(int(packing[:2])) & 1
        return np.packbits(bits.reshape(len(counts), -1), axis=1, bitorder="little")
    return counts.astype({"uint16be": ">u2"}.get(packing, packing)).view(np.uint8)


@pytest.mark.parametrize("packing", ["uint16", "uint16be", "float32", "mipi10", "mipi12", "10p", "12p", "12packed"])
def test_a_raw_dump_is_read_with_its_layout(tmp_path, packing):
    rows = np.pad(packed(FRAME, packing), [(0, 0), (0, 11)])
    (tmp_path / "dump").write_bytes(b"header" + rows.tobytes())
    name = f"dump:rows=36:columns=52:packing={packing}:offset=6"
    reads_as(tmp_path, f"{name}:stride={rows.shape[1]}", FRAME)
    assert "are not whole frames" in unmix(tmp_path, name, fails=True)
    assert ":rows=480:columns=640" in unmix(tmp_path, "dump", fails=True)


RED = np.full((16, 24), 256, np.uint16)
RED[1::2, 1::2] += 2000
RED[:2, :2] += 5
NOISY = np.random.default_rng(2).poisson(RED)


@pytest.mark.parametrize(
    ("counts", "packing"), [(RED, "uint16"), (NOISY << 4, "uint16"), (NOISY, "mipi12"), (NOISY // 4, "mipi10")]
)
def test_the_bytes_of_a_deeper_frame_are_not_taken_for_pixels(tmp_path, counts, packing):
    np.save(tmp_path / "bytes", packed(counts, packing))
    assert f"Add ':packing={packing}'" in unmix(tmp_path, "bytes.npy", fails=True)
    np.testing.assert_allclose(unmix(tmp_path, f"bytes.npy:packing={packing}")[0], expected(counts), atol=0.02)


@pytest.mark.parametrize("corner", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_an_8_bit_frame_of_one_lasers_speckle_is_not_taken_for_bytes(tmp_path, corner):
    counts = np.random.default_rng(3).poisson(2, SMALL.shape).astype(np.uint8)[:, :52]
    lit = np.s_[corner[0] :: 2, corner[1] :: 2]
    counts[lit] = SMALL[:, :52][lit]
    np.save(tmp_path / "raw", counts)
    reads_as(tmp_path, "raw.npy", counts)


def save_dng(path, counts, black=(256,), more=(), preview=False):
    """BGGR. With a preview, the frame lies in a page below it, as most cameras have it."""
    version = [(50706, "B", 4, (1, 4, 0, 0))]
    side = round(len(black) ** 0.5)
    tags = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (2, 1, 1, 0)), (50713, "H", 2, (side, side))]
    tags += [(50714, "2I", len(black), [n for level in black for n in (2 * level, 2)]), (50717, "I", 1, 4095), *more]
    with tifffile.TiffWriter(path) as file:
        if preview:
            file.write(np.dstack([SMALL, SMALL, 0 * SMALL]), subfiletype=1, subifds=1, extratags=version)
        file.write(counts, photometric="cfa", extratags=tags if preview else tags + version, metadata=None)


def test_a_dng_brings_its_colour_tile_and_black_level(tmp_path):
    save_dng(tmp_path / "red.dng", RED)
    matrix = "1,0,0,0\n0,0.5,0.5,0\n0,0,0,1"
    for pattern, more in [(None, []), ("BGGR", ["--black", "256"])]:
        rgb, _ = unmix(tmp_path, "red.dng", "--cells", *more, pattern=pattern, matrix=matrix)
        assert (rgb[0, 0].tolist(), rgb[3, 5].tolist()) == ([2005, 5, 5], [2000, 0, 0])
    assert "pattern is BGGR, not RGGB" in unmix(tmp_path, "red.dng", fails=True)
    assert "black level is 256, not 0" in unmix(tmp_path, "red.dng", "--black", "0", pattern=None, fails=True)
    np.save(tmp_path / "red", RED)
    assert "Give --pattern" in unmix(tmp_path, "red.npy", pattern=None, fails=True)


def test_a_dng_with_a_preview_a_border_and_a_black_level_for_each_colour(tmp_path):
    area, table = (50829, "I", 4, (1, 3, 37, 53)), (50712, "H", 1000, tuple(range(0, 2000, 2)))
    save_dng(tmp_path / "a.dng", RAW, (10, 20, 30, 40), [area, table], preview=True)
    counts = 2.0 * RAW[1:, 3:] - np.tile([[10, 20], [30, 40]], (18, 25))
    np.testing.assert_allclose(unmix(tmp_path, "a.dng", pattern=None)[0], expected(counts, (1, 1)), atol=2e-3)


def table_of_captures(lab, *files, sensor=OPTICS % ""):
    lab.write("captures.csv", "file,exposure\n" + "".join(f"{file},1 ms\n" for file in files))
    lab.write("optics.yaml", sensor)
    return lab.folder


def test_an_import_agrees_with_its_dng(lab):
    save_dng(lab.folder / "red.dng", RED)
    assert "pattern is BGGR, not RGGB" in lab.refusal("import", table_of_captures(lab, "red.dng"))
    sensor = OPTICS.replace("RGGB", "BGGR") % ", black: 64"
    assert "black level is 256, not 64" in lab.refusal("import", table_of_captures(lab, "red.dng", sensor=sensor))


@pytest.mark.parametrize(
    ("options", "axes", "name"),
    [({"imagej": True}, "TCYX", "channel"), ({"ome": True}, "TZYX", "slice"), ({}, "TCYX", "channel")],
)
def test_channels_and_slices_are_not_averaged(lab, options, axes, name):
    pages = np.broadcast_to(np.array([100, 3000], np.uint16)[:, None, None], (3, 2, 16, 24))
    tifffile.imwrite(lab.folder / "a.tif", pages, metadata={"axes": axes}, photometric="minisblack", **options)
    assert f"it has 2 {name}s" in lab.refusal("import", table_of_captures(lab, "a.tif"))
    lab.cli("import", table_of_captures(lab, f"a.tif:{name}=1", f"a.tif:{name}=2", "a.tif:pages=repeats"))
    assert lab.column(2, "camera.mean") == [100, 3000, 1550]


def ome(planes="", prefix=""):
    sizes = "DimensionOrder='XYCZT' SizeC='2' SizeZ='3' SizeT='1' SizeX='53' SizeY='37'"
    return (
        f"<?xml version='1.0'?><{prefix}OME xmlns:ome='http://www.openmicroscopy.org/Schemas/OME/2016-06'>"
        f"<{prefix}Image><{prefix}Pixels {sizes}>{planes}</{prefix}Pixels></{prefix}Image></{prefix}OME>"
    )


def save_six_pages(path, description):
    """Page n, from 0, is RAW + n."""
    pages = RAW + np.arange(6, dtype=np.uint16)[:, None, None]
    tifffile.imwrite(path, pages, description=description, metadata=None, photometric="minisblack")


@pytest.mark.parametrize(
    ("description", "page"),
    [
        ("ImageJ=1.54f\nimages=6\nchannels=2\nslices=3\n", 1),
        ("ImageJ=1.54f\nimages=6\nchannels=2\nslices=3\norder=zct\n", 3),
        (ome("<TiffData/>"), 1),
        (ome(prefix="ome:"), 1),
        (ome("".join(f"<TiffData IFD='{n}' FirstC='{n // 3}' FirstZ='{n % 3}'/>" for n in range(6))), 3),
    ],
    ids=["ImageJ", "slices first", "OME", "OME with a prefix", "OME with a list of pages"],
)
def test_a_channel_and_a_slice_lie_where_the_file_says(tmp_path, description, page):
    save_six_pages(tmp_path / "a.tif", description)
    reads_as(tmp_path, "a.tif:channel=2:slice=1", RAW + page)


def test_pages_in_an_unknown_order_are_chosen_by_number(tmp_path):
    save_six_pages(tmp_path / "a.tif", ome().replace("SizeT='1'", "SizeT='5'"))
    assert "declares 30 pages but has 6" in unmix(tmp_path, "a.tif:channel=2", fails=True)
    reads_as(tmp_path, "a.tif:page=2", RAW + 1)


def simulate(folder, layer, image="lit.npy", encodes="amplitude"):
    """The result, or the refusal."""
    np.save(folder / "lit", np.ones((16, 24)))
    plane = {"pixels": [16, 24], "pitch": "4 um"}
    stack = [{"layer": {**layer, "pitch": "4 um"}}, {"gap": "300 um"}]
    design = {"input": {**plane, "encodes": encodes}, "stack": stack, "output": plane}
    (folder / "design.yaml").write_text(yaml.safe_dump(design))
    command = [
        f"{PROGRAM}-twin",
        "simulate",
        "design.yaml",
        "--input",
        image,
        "--wavelength",
        "525nm",
        "--out",
        "o.npy",
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else np.load(folder / "o.npy")


def test_grey_levels_are_a_phase_only_once_the_design_says_what_two_pi_is(tmp_path):
    levels = np.tile(np.arange(24) * 32 % 256, (16, 1)).astype(np.uint8)
    np.save(tmp_path / "radians", levels * (2 * np.pi / 256))
    np.save(tmp_path / "levels", levels)
    Image.fromarray(levels).save(tmp_path / "levels.bmp")
    scipy.io.savemat(tmp_path / "levels.mat", {"grating": 1.0 * levels})
    right = simulate(tmp_path, {"phase": "radians.npy"})
    for name in ("levels.npy", "levels.bmp", "levels.mat"):
        assert "two_pi: 256" in simulate(tmp_path, {"phase": name})
        np.testing.assert_allclose(simulate(tmp_path, {"phase": name, "two_pi": 256}), right, atol=1e-5)


def test_phases_and_complex_fields_from_matlab_and_hdf5(tmp_path):
    phase = np.tile(0.7 * np.arange(24), (16, 1))
    field = np.exp(1j * phase**2)
    np.save(tmp_path / "phase", phase)
    np.save(tmp_path / "field", field)
    scipy.io.savemat(tmp_path / "both.mat", {"mask": phase, "field": field})
    h5py.File(tmp_path / "both.h5", "w").update(mask=phase, field=field)
    right = simulate(tmp_path, {"phase": "phase.npy"}, "field.npy", "field")
    for name in ("both.mat", "both.h5"):
        np.testing.assert_array_equal(simulate(tmp_path, {"phase": f"{name}:mask"}, f"{name}:field", "field"), right)


def test_a_dng_as_a_picture_loses_its_black_level_and_must_be_grey(tmp_path):
    counts = RAW[:16, :24]
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (50714, "H", 1, 256), (50717, "I", 1, 1280)]
    tifffile.imwrite(tmp_path / "grey.dng", counts + 256, extratags=tags, metadata=None)
    np.save(tmp_path / "grey", counts / 1024)
    save_dng(tmp_path / "red.dng", RED)
    flat = {"flat": [16, 24]}
    np.testing.assert_allclose(simulate(tmp_path, flat, "grey.dng"), simulate(tmp_path, flat, "grey.npy"), atol=1e-6)
    assert "colour pattern BGGR, but a grey image is needed" in simulate(tmp_path, flat, "red.dng")
