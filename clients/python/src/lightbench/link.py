"""A connection to a daemon."""

import getpass
import os
import platform
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc
import grpc.experimental

from . import wire
from .errors import BadInput, Denied, LightbenchError, LinkLost, Timeout, TooLarge, error_for
from .wire import Message

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # A shared connection would still be backing off from a daemon that was not there.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.max_receive_message_length", 256 << 20),
    # The daemon would take it all in before refusing it.
    ("grpc.max_send_message_length", 256 << 20),
    # Spares a thread for each stream.
    (grpc.experimental.ChannelOptions.SingleThreadedUnaryStream, 1),
]
#: Without pings, a call to a machine that has lost its power would wait for ever.
_NETWORK_OPTIONS = [
    *_OPTIONS,
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
]


class FileWanted(LightbenchError):
    """A daemon that reads no files for us needs a further one."""

    def __init__(self, path: str) -> None:
        super().__init__(f"the daemon needs {path}.")
        self.path = path


def client_name() -> str:
    """Control goes by this name, so no two connections share one."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "unknown"
    name = f"python ({user} on {platform.node()}, process {os.getpid()}, {secrets.token_hex(2)})"
    return name.encode("ascii", "replace").decode()


class Link:
    """Methods are named as in the API, such as "Bench.Get". Every failure is a LightbenchError."""

    def __init__(
        self, target: Path | str, token: str | None = None, certificate: bytes | None = None, name: str | None = None
    ) -> None:
        self.target = target
        self._metadata = [("lightbench-client", name or client_name())]
        if isinstance(target, Path):
            address = wire.socket_address(target / "lightbench.sock", self)
            self._channel = grpc.insecure_channel(address, [*_OPTIONS, ("grpc.default_authority", "localhost")])
        elif certificate is not None:
            self._channel = grpc.secure_channel(
                f"dns:///{target}", grpc.ssl_channel_credentials(certificate), _NETWORK_OPTIONS
            )
        else:
            raise BadInput(f"{target} needs TLS. Give certificate=FILE, the certificate.pem beside its token.")
        if token is not None:
            if not (token.isascii() and token.isprintable()):
                raise BadInput("this is not a token. Give the text in the file that 'lightbench access' made.")
            self._metadata.append(("authorization", f"Bearer {token}"))
        self._methods: dict[str, tuple[Callable[..., Any], Message]] = {}
        for service in wire.SERVICES:
            for name, shape, request, reply in wire.methods(f"lightbench.v1.{service}"):
                path = f"/lightbench.v1.{service}/{name}"
                stub = getattr(self._channel, shape)(path, request.SerializeToString, reply.FromString)
                self._methods[f"{service}.{name}"] = stub, request

    def call(self, method: str, /, timeout: float | None = None, **fields: Any) -> Message:
        stub, request = self._methods[method]
        try:
            return stub(request(**fields), timeout=timeout, metadata=self._metadata)
        except grpc.RpcError as failure:
            raise self._error(failure) from None

    def stream(self, method: str, /, timeout: float | None = None, **fields: Any) -> Iterator[Message]:
        stub, request = self._methods[method]
        replies = stub(request(**fields), timeout=timeout, metadata=self._metadata)
        try:
            yield from replies
        except grpc.RpcError as failure:
            raise self._error(failure) from None
        finally:
            replies.cancel()

    def converse(self, method: str, requests: Iterator[Message]) -> tuple[Iterator[Message], Callable[[], object]]:
        """For a call that streams both ways: its replies, and a function that cancels it from any thread."""
        call = self._methods[method][0](requests, metadata=self._metadata)

        def replies() -> Iterator[Message]:
            try:
                yield from call
            except grpc.RpcError as failure:
                raise self._error(failure) from None

        return replies(), call.cancel

    def close(self) -> None:
        self._channel.close()

    def _error(self, failure: Any) -> LightbenchError:
        trailers = dict(failure.trailing_metadata() or ())
        if "lightbench-missing-file-bin" in trailers:
            return FileWanted(os.fsdecode(trailers["lightbench-missing-file-bin"]))
        if "lightbench-cause" in trailers:
            return error_for(trailers["lightbench-cause"], failure.details())
        match failure.code():
            case grpc.StatusCode.UNAUTHENTICATED:
                return Denied(failure.details())
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return Timeout(f"the daemon of {self.target} did not finish in the time given.")
            case grpc.StatusCode.RESOURCE_EXHAUSTED:
                return TooLarge(f"{failure.details()}. Send less at a time.")
        return LinkLost(f"the daemon of {self.target} cannot be reached ({failure.details()}). Check that it runs.")
