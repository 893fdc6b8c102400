"""Tokens and TLS. 127.0.0.2 stands for the network."""

import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import lightbench
import numpy as np
import pytest
import xarray as xr
from benches import ideal, line
from lab import PROGRAMS, Lab
from lightbench import upload, wire
from lightbench.link import FileWanted, Link
from PIL import Image

ONLY_READ = {
    "Bench": {"Status", "ListDevices", "Get"},
    "Runs": {"Check", "Watch"},
    "Store": {
        "ListRuns",
        "GetRun",
        "ReadPoints",
        "ReadArrays",
        "ReadAxis",
        "ReadFrame",
        "ListEvents",
        "ListCalibrations",
        "Report",
        "Verify",
    },
    "Exchange": {"GetLayout", "ReadImages"},
    "Live": {"View", "Compare"},
    "Console": {"DescribeOptics", "DescribeRun", "ReadColumns", "SampleArrays", "Budget"},
}


class Network:
    def __init__(self, lab, host, bench=None):
        lab.cli("access", "--host", "127.0.0.2")
        with socket.create_server((host, 0)) as probe:
            self.address = f"{host}:{probe.getsockname()[1]}"
        lab.start_daemon(bench or ideal(lab), "--listen", self.address)
        self.access = lab.data / "access"
        self.certificate = self.access / "certificate.pem"

    def token(self, name):
        return (self.access / name).read_text().strip()

    def connect(self, token="token"):
        return lightbench.connect(self.address, token=self.token(token), certificate=self.certificate)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2"])
def test_no_token_a_wrong_one_or_a_read_only_one_changes_nothing(lab, host):
    network = Network(lab, host, ideal(lab, meter={"exposure": "10 ms"}))
    with network.connect() as bench:
        run = bench.submit(line(100_000))
        lab.wait_for(1, "running")
        next(iter(run))
    before = lab.sql("SELECT * FROM events")
    assert {"Bench", "Checkup", "Exchange", "Runs", "Store", "Twin"} <= set(wire.SERVICES)
    good = network.token("token")
    for token in (None, "", "f" * 64, good[:-1], good + "0", network.token("watch-token")):
        link = Link(network.address, token, network.certificate.read_bytes())
        for service in wire.SERVICES:
            for name, shape, request, _ in wire.methods(f"lightbench.v1.{service}"):
                if token == network.token("watch-token") and name in ONLY_READ.get(service, ()):
                    continue
                fields = {"run": 1} if hasattr(request(), "run") else {}
                with pytest.raises(lightbench.Denied):
                    if shape == "stream_stream":
                        list(link.converse(f"{service}.{name}", iter([]))[0])
                        continue
                    reply = (link.stream if shape == "unary_stream" else link.call)(f"{service}.{name}", **fields)
                    list(reply)
        link.close()
    with network.connect("watch-token") as watcher:
        with pytest.raises(lightbench.Denied):
            watcher.serve(mine=lambda point: 1)
        assert next(watcher.attach(1).points())["meter.power"].check("W")
    assert (lab.sql("SELECT * FROM events"), lab.record(1, "status")) == (before, "running")


def test_health_and_reflection_need_a_token_and_replacing_it_shuts_the_old_out(lab):
    network = Network(lab, "127.0.0.1")
    credentials = grpc.ssl_channel_credentials(network.certificate.read_bytes())
    with grpc.secure_channel(network.address, credentials, [("grpc.enable_http_proxy", 0)]) as channel:
        health = channel.unary_unary("/grpc.health.v1.Health/Check")
        reflection = channel.stream_unary("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
        for call in (lambda **more: health(b"", **more), lambda **more: reflection(iter([b"\x3a\x00"]), **more)):
            assert call(metadata=[("authorization", f"Bearer {network.token('watch-token')}")])
            with pytest.raises(grpc.RpcError) as refusal:
                call()
            assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
    with network.connect() as bench:
        assert "--replace" in lab.refusal("access")
        lab.cli("access", "--replace")
        with pytest.raises(lightbench.Denied):
            bench.get("x.position")


def test_tls_is_required_and_the_disk_is_closed(lab):
    bench_file = lab.write(
        "bench.yaml",
        {
            "devices": {
                "dmd": {"driver": "ideal-projector", "pixels": [4, 4]},
                "camera": {"driver": "ideal-camera", "pixels": [64, 48]},
            }
        },
    )
    network = Network(lab, "127.0.0.1", bench_file)
    with pytest.raises(lightbench.BadInput, match="needs TLS"):
        lightbench.connect(network.address, token=network.token("token"))
    with (
        grpc.insecure_channel(network.address, [("grpc.enable_http_proxy", 0)]) as plain,
        pytest.raises(grpc.RpcError) as failure,
    ):
        plain.unary_unary("/lightbench.v1.Bench/Status")(
            b"", metadata=[("authorization", f"Bearer {network.token('token')}")]
        )
    assert failure.value.code() == grpc.StatusCode.UNAVAILABLE

    (lab.folder / "tables").mkdir()
    Image.fromarray(np.eye(4, dtype=np.uint8) * 255).save(lab.folder / "tables/a b.png")
    lab.write("tables/points.csv", "dmd.pattern;camera.exposure (ms)\na b.png;1\na b.png;2,5\n")
    with network.connect() as bench:
        run = bench.run({"sweep": [{"points": "tables/points.csv"}], "measure": ["camera"], "average": 2})
        xr.testing.assert_identical(run.to_xarray(), lightbench.open(lab.data).run(1).to_xarray())
        for attempt in (lambda: run.export("run.csv"), lambda: bench.import_captures("tables")):
            with pytest.raises(lightbench.Denied, match="not offered over the network"):
                attempt()
    link = Link(network.address, network.token("token"), network.certificate.read_bytes())
    for name, shape, _, _ in wire.methods("lightbench.v1.Checkup"):
        with pytest.raises(lightbench.Denied, match="not offered over the network"):
            list((link.stream if shape == "unary_stream" else link.call)(f"Checkup.{name}"))
    link.close()


@pytest.mark.parametrize("with_tls", [False, True])
def test_another_program_on_the_port_is_sent_no_token(lab, with_tls):
    lab.cli("access")
    other = Lab(lab.folder / "other")
    other.cli("access")
    heard = []

    class Listener(grpc.GenericRpcHandler):
        def service(self, call):
            heard.append(call.invocation_metadata)

    server = grpc.server(ThreadPoolExecutor(1), [Listener()])
    if with_tls:
        pair = [(other.data / "access" / name).read_bytes() for name in ("key.pem", "certificate.pem")]
        port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    else:
        port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    address, access = f"127.0.0.1:{port}", lab.data / "access"
    try:
        for certificate in (None, access / "certificate.pem"):
            with pytest.raises(lightbench.LinkLost if certificate else lightbench.BadInput):
                lightbench.connect(address, token=(access / "token").read_text(), certificate=certificate)
        meter = {"driver": "remote-meter", "address": address, "token_file": "data/access/token"}
        bench = lab.write("bench.yaml", {"devices": {"meter": meter}})
        assert "cannot be reached" in lab.refusal("get", "meter.power", "--bench", bench)
    finally:
        server.stop(0)
    assert heard == []


def test_only_files_that_the_plan_names_are_uploaded(lab):
    plan = lab.write("plan.yaml", "# secret.txt\nsweep: [{points: points.csv}]\n")
    lab.write("points.csv", "x.position,remark\n1 um,\n2 um,.\n")
    secret = lab.write("secret.txt", "mine")
    for wanted in (secret, lab.folder / "points.csv" / ".." / "secret.txt", f"{lab.folder}/", f"{lab.folder}/."):

        def greedy_daemon(source, wanted=str(wanted)):
            assert b"mine" not in source["files"].values()
            raise FileWanted(wanted if len(source["files"]) == 2 else str(lab.folder / "points.csv"))

        with pytest.raises(lightbench.Denied, match="was not sent"):
            upload.send(plan, greedy_daemon)


def test_the_daemon_refuses_to_listen_unprotected(lab):
    def refusal(address):
        command = [PROGRAMS / "lightbenchd", "--data", lab.data, "--listen", address]
        outcome = subprocess.run(command, capture_output=True, text=True, timeout=30)
        assert (outcome.returncode, outcome.stdout) == (1, "")
        return outcome.stderr

    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "lightbench access" in refusal(address)
        lab.cli("access")
        assert {path.stat().st_mode & 0o077 for path in (lab.data / "access").iterdir()} == {0}
        assert "HOST:PORT" in refusal("7420")
        assert "cannot listen" in refusal(address)
        (lab.data / "access/token").chmod(0o644)
        assert "chmod 600" in refusal(address)


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not on the PATH")
def test_grpcurl_lists_and_calls_the_api(lab):
    network = Network(lab, "127.0.0.2")

    def grpcurl(*arguments):
        return subprocess.run(["grpcurl", *arguments], check=True, capture_output=True, text=True, timeout=30).stdout

    assert {f"lightbench.v1.{name}" for name in wire.SERVICES} <= set(
        grpcurl("-plaintext", f"unix://{lab.data}/lightbench.sock", "list").split()
    )
    access = ["-cacert", network.certificate, "-H", f"authorization: Bearer {network.token('token')}"]
    reply = grpcurl(
        *access, "-d", '{"values": {"x.position": {"text": "5 um"}}}', network.address, "lightbench.v1.Bench/Set"
    )
    assert json.loads(reply) == {"values": {"x.position": {"number": 5e-6, "unit": "m"}}}
