"""Past each limit of docs/limits.md, the real programs refuse within a cap on memory and on processor time."""

import gzip
import itertools
import os
import struct
import subprocess
import zlib

import grpc
import lightbench
import pytest
import tifffile
from benches import ideal, line
from lab import PROGRAMS
from lightbench.link import Link
from PIL import Image
from virtual_bench import wait_until

#: Threads' stacks count as data too.
CAP = ["prlimit", f"--data={900 << 20}", "--cpu=10", f"--stack={2 << 20}"]
PLANE = "pixels: [4, 4], pitch: 1 um"


def design(stack="[]", plane=PLANE):
    return f"input: {{{plane}, encodes: intensity}}\nstack: {stack}\noutput: {{{plane}}}\n"


def sparse(size):
    def write(path):
        path.touch()
        os.truncate(path, size)

    return write


def png(rows, columns):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIB4x", columns, rows, 8)) + chunk(b"IDAT", b"")


def npy(shape):
    header = f"{{'descr': '<u2', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def many_pages(path):
    page = zlib.compress(bytes(4096 * 4096))
    options = {"dtype": "u1", "compression": "zlib", "rowsperstrip": 4096}
    tifffile.imwrite(path, itertools.repeat(page, 33), shape=(33, 4096, 4096), **options)


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
FLAT = "{layer: {flat: [16384, 16384], pitch: 1 um}}, "
FINE = "{layer: {flat: [4000, 4000], pitch: 1 um}}"
WIDE = "{layer: {flat: [2, 2], pitch: 1 m}}"
RANGE = "{from: 0 um, to: 1 um, points: 2000000}"
CASES = {
    "a large file": ("image.npy", sparse(3 << 30), "over 2048 MiB"),
    "large YAML": ("design.yaml", sparse(1 << 30), "over 8 MiB"),
    "a large plan": ("plan.yaml", sparse(1 << 30), "over 256 MiB"),
    "a large table": ("points.csv", sparse(1 << 30), "over 256 MiB"),
    "nesting": ("design.yaml", lambda: "[" * 20_000 + "]" * 20_000, "nest over 32"),
    "endless brackets": ("design.yaml", lambda: "[" * 8_000_000, "over a million values"),
    "aliases": ("design.yaml", ALIASES, "over a million values"),
    "values": ("design.yaml", lambda: "-\n" * 4_000_000, "over a million values"),
    "lines": ("points.csv", lambda: "x.position\n" + "1\n" * 5_000_000, "over 5 million lines"),
    "cells": ("points.csv", lambda: ("1," * 5000 + "\n") * 4100, "20 million cells"),
    "columns": ("points.csv", lambda: "1," * 20_000, "over 10,000 cells"),
    "a PNG": ("image.npy", png(900_000, 900_000), "too many"),
    "an NPY": ("image.npy", npy((3_000_000, 4, 4)), "too many"),
    "a PGM": ("image.npy", b"P5 2000000 2 255 ", "too many"),
    "TIFF pages": ("image.npy", many_pages, "too many"),
    "a gzipped IDX": ("image.npy", gzip.compress(b"\0\0\x08\x03" + b"\0\0\x10\0" * 3), "too many"),
    "a plane": ("design.yaml", design(plane="pixels: [20000, 4], pitch: 1 um"), "from 1 to 16384"),
    "a stack": ("design.yaml", design(f"[{'{gap: 1 um}, ' * 201}]"), "at most 200"),
    "layers": ("design.yaml", design(f"[{FLAT * 3}]"), "over 536 million features"),
    "a grid": (
        "design.yaml",
        design(f"[{FINE}, {{gap: 100 mm}}, {WIDE}, {{gap: 100 mm}}]", "pixels: [4, 4], pitch: 25 mm"),
        "the limit is 4 GB",
    ),
    "points": ("plan.yaml", f"sweep: [x.position: {RANGE}, y.position: {RANGE}]", "over 10^12 points"),
    "frames of a point": ("plan.yaml", "{measure: camera, average: 1000000}", "over 4 GiB"),
    "devices": ("bench.yaml", "devices:\n" + "".join(f" x{n}: {{}}\n" for n in range(257)), "over 256 devices"),
    "a camera": ("bench.yaml", "devices: {camera: {driver: ideal-camera, pixels: [20000, 2]}}", "to 16384"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_file_past_a_limit(lab, case):
    name, content, message = CASES[case]
    ideal(lab)
    lab.write("plan.yaml", "sweep: [points: points.csv]")
    lab.write("design.yaml", design())
    lab.write("image.npy", "P2 4 4 1" + " 1" * 16)
    if callable(content):
        content = content(lab.folder / name) if content.__code__.co_argcount else content()
    if content is not None:
        (lab.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    command = [PROGRAMS / "lightbench", "--data", lab.data, "check", "plan.yaml", "--bench", "bench.yaml"]
    if name in ("design.yaml", "image.npy"):
        options = ["--input", "image.npy", "--out", "out.npy", "--wavelength", "525nm", "--processor", "cpu"]
        command = [PROGRAMS / "lightbench-twin", "simulate", "design.yaml", *options]
    with subprocess.Popen([*CAP, *command], cwd=lab.folder, stderr=subprocess.PIPE, text=True) as process:
        refusal = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    print(f"{case}: {usage.ru_utime + usage.ru_stime:.2f} s")
    (lab.folder / name).unlink()
    assert (os.waitstatus_to_exitcode(status), message in refusal, refusal.count("\n")) == (1, True, 1), refusal


def test_a_table_that_repeats_an_image_holds_it_once(lab):
    Image.new("1", (1920, 1080)).save(lab.folder / "black.png")
    lab.write("points.csv", "dmd.pattern\n" + "black.png\n" * 2000)
    plan = lab.write("plan.yaml", "sweep: [points: points.csv]")
    bench = lab.write("bench.yaml", "devices: {dmd: {driver: ideal-projector}}")
    subprocess.run([*CAP, PROGRAMS / "lightbench", "--data", lab.data, "check", plan, "--bench", bench], check=True)


def test_a_message_past_the_limit(lab):
    lab.start_daemon(ideal(lab))
    link = Link(lab.data)
    with pytest.raises(lightbench.TooLarge):
        link.call("Runs.Check", path="plan.yaml", files={"plan.yaml": bytes(257 << 20)})
    with (
        grpc.insecure_channel(f"unix:{lab.data}/lightbench.sock", [("grpc.default_authority", "localhost")]) as channel,
        pytest.raises(grpc.RpcError, match="Received message larger than max"),
    ):
        channel.unary_unary("/lightbench.v1.Runs/Check")(bytes(257 << 20))
    assert link.call("Bench.Status").process == lab.daemon.pid
    link.close()


def test_too_many_watchers_cannot_keep_anyone_from_stopping_the_bench(lab):
    command = ["prlimit", "--nofile=256:", PROGRAMS / "lightbenchd", "--data", lab.data]
    daemon = lab.spawn([*command, "--bench", ideal(lab, meter={"exposure": "100 s"})])
    assert daemon.stdout.readline() == "ready\n"
    lab.cli("run", lab.write("plan.yaml", line(2)), "--detach")
    link = Link(lab.data)
    watchers = [link.stream("Runs.Watch", run=1) for _ in range(256)]
    assert all(next(watcher).run.run == 1 for watcher in watchers)
    assert "256 calls are following" in lab.refusal("watch", "1")
    lab.cli("stop")
    assert lab.record(1, "status") == "aborted"
    wait_until(lambda: lab.attempt("runs").returncode == 0)
    link.close()
