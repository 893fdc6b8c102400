"""Through stock gRPC, with stubs that the server's reflection describes."""

import grpc
import numpy as np
import pytest
import zarr
from benches import ideal
from google.protobuf import descriptor_pool, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase


def connect(lab, bench):
    lab.start_daemon(bench)
    return grpc.insecure_channel(f"unix:{lab.data / 'lightbench.sock'}")


def call(channel, name, **fields):
    service, _, short = name.rpartition(".")
    pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
    method = pool.FindServiceByName(f"lightbench.v1.{service}").methods_by_name[short]
    request, reply = (message_factory.GetMessageClass(kind) for kind in (method.input_type, method.output_type))
    bind = channel.unary_stream if method.server_streaming else channel.unary_unary
    return bind(f"/lightbench.v1.{service}/{short}", request.SerializeToString, reply.FromString)(request(**fields))


def test_health_reflection_and_errors(lab):
    with connect(lab, ideal(lab)) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING
        call(channel, "Bench.Set", values={"x.position": {"number": 5e-6, "unit": "m"}})
        assert call(channel, "Bench.Get", parameter="x.position").number == 5e-6
        for value in ({"number": 5}, {"number": float("nan"), "unit": "m"}, {"number": 1, "unit": "s"}, {}):
            with pytest.raises(grpc.RpcError) as refusal:
                call(channel, "Bench.Set", values={"x.position": value})
            assert dict(refusal.value.trailing_metadata())["lightbench-cause"] in ("bad_input", "out_of_range")
    assert lab.cli("get", "x.position") == "5 um\n"


def test_a_33_mb_frame_arrives_whole_under_default_limits(lab):
    with connect(lab, ideal(lab, camera={"pixels": [3496, 4656]})) as channel:
        lab.run({"measure": ["camera"]})
        data = b"".join(chunk.data for chunk in call(channel, "Store.ReadFrame", run=1, point=0))
    stored = zarr.open_array(str(lab.data / "frames" / "1" / "camera"), mode="r")[0]
    assert np.array_equal(np.frombuffer(data, "<u2").reshape(3496, 4656), stored)
