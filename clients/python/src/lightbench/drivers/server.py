"""Serves devices over gRPC."""

import contextlib
import hmac
import os
import re
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

from .. import wire
from ..errors import BadInput, Busy, Cancelled, Denied, OutOfRange
from ..wire import Message, PathLike
from .kinds import Device
from .service import Service, is_awaited, log
from .signals import stopped_by_signals

_SERVICE = "lightbench.v1.device.RemoteDevice"
_SHORTEST_TOKEN = 16
#: The daemon sets it for a driver that it starts.
ADDRESS_VARIABLE = "LIGHTBENCH_ADDRESS"


@contextlib.contextmanager
def _failing_as_status(method: str, context: Any) -> Iterator[None]:
    try:
        yield
    except Cancelled as stopped:
        context.abort(grpc.StatusCode.ABORTED, str(stopped))
    except OutOfRange as refusal:
        context.abort(grpc.StatusCode.OUT_OF_RANGE, str(refusal))
    except Exception as error:
        log.exception("%s failed.", method)
        # The daemon tries a point again after a lost link.
        lost = isinstance(error, ConnectionError | TimeoutError)
        code = grpc.StatusCode.UNAVAILABLE if lost else grpc.StatusCode.INTERNAL
        context.abort(code, f"{type(error).__name__}: {error}"[:1000])


def _handler(services: Mapping[str, Service], method: str, streams: bool, token: bytes | None) -> Callable[..., Any]:
    def handle(request: Message, context: Any) -> Message:
        metadata = dict(context.invocation_metadata())
        given = metadata.get("authorization", "")
        if token is not None and not hmac.compare_digest(given.encode(), b"Bearer " + token):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
        service = services.get(metadata.get("lightbench-device", ""))
        if service is None:
            remedy = "Remove 'device'" if "" in services else f"Give 'device' as one of {', '.join(services)}"
            context.abort(grpc.StatusCode.NOT_FOUND, f"the entry names no device of this server. {remedy}")
        is_awaited.set(context.is_active)
        if streams:
            return stream(getattr(service, method), request, context)
        with _failing_as_status(method, context):
            reply = getattr(service, method)(request)
        return wire.device.Nothing() if reply is None else reply

    def stream(answer: Callable[[Message], Iterable[Message]], request: Message, context: Any) -> Iterator[Message]:
        with _failing_as_status(method, context):
            yield from answer(request)

    return handle


def _listen_on_socket(server: Any, path: Path) -> None:
    if not hasattr(socket, "AF_UNIX"):
        raise BadInput("this system has no Unix sockets. Serve on HOST:PORT, with the folder of 'lightbench access'.")
    address = wire.socket_address(path, server)
    with socket.socket(socket.AF_UNIX) as probe:
        # gRPC would take the socket from under a server that is running.
        if probe.connect_ex(address.removeprefix("unix:")) == 0:
            raise Busy(f"another program serves {path}. Stop it first.")
    usual = os.umask(0o177)
    try:
        server.add_insecure_port(address)
    finally:
        os.umask(usual)


def _listen_on_tcp(server: Any, address: str, access: Path | None) -> bytes:
    """Returns the token."""
    if access is None:
        raise Denied("a device on TCP needs a token. Give access=FOLDER, which 'lightbench access' makes.")
    token = (access / "token").read_bytes().strip()
    if len(token) < _SHORTEST_TOKEN:
        raise BadInput(f"{access / 'token'} is too short to be a secret. Make it with 'lightbench access'.")
    pair = (access / "key.pem").read_bytes(), (access / "certificate.pem").read_bytes()
    server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
    return token


def _services_of(devices: Device | Mapping[str, Device]) -> dict[str, Service]:
    if not isinstance(devices, Mapping):
        return {"": Service(devices)}
    if not devices or not all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in devices):
        raise BadInput(f"{list(devices)} cannot name devices. Give one or more names, of letters, digits, _ and -.")
    if len(set(map(id, devices.values()))) < len(devices):
        raise BadInput("one device is given two names. Serve it once.")
    return {name: Service(device, name) for name, device in devices.items()}


def _watch(service: Service, stop: threading.Event) -> None:
    while not stop.wait(0.05):
        service.watch()


def _close(services: Mapping[str, Service]) -> None:
    """Side by side, so that a device that hangs or fails keeps no other's light on."""
    failures: list[Exception] = []

    def close(service: Service) -> None:
        try:
            service.close()
        except Exception as failure:
            log.exception("The light may still be on.")
            failures.append(failure)

    # Not an executor, which takes no work once the main thread has ended.
    first, *others = services.values()
    threads = [threading.Thread(target=close, args=(service,)) for service in others]
    for thread in threads:
        thread.start()
    close(first)
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]


def serve(
    device: Device | Mapping[str, Device],
    address: str | None = None,
    *,
    access: PathLike | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Serves on "unix:PATH" or "HOST:PORT" until Ctrl-C, SIGTERM or `stop`, and then turns any light off.

    A driver that the daemon starts may leave out the address, and then serves on that of its entry.
    Of several devices by name, each entry of the bench file chooses one with `device: NAME`.
    TCP needs `access`, a folder that `lightbench access` made. It prints "ready" once the daemon can connect.
    """
    if not (address := address or os.environ.get(ADDRESS_VARIABLE)):
        raise BadInput("the driver has no address. Give one, or have the daemon start it with 'command'.")
    services = _services_of(device)
    server = grpc.server(ThreadPoolExecutor(32 * len(services)), options=[("grpc.so_reuseport", 0)])
    token = None
    if address.startswith("unix:"):
        _listen_on_socket(server, Path(address.removeprefix("unix:")).absolute())
    else:
        token = _listen_on_tcp(server, address, None if access is None else Path(access))
    handlers = {
        name: getattr(grpc, f"{shape}_rpc_method_handler")(
            _handler(services, name, shape.endswith("stream"), token),
            request.FromString,
            reply.SerializeToString,
        )
        for name, shape, request, reply in wire.methods(_SERVICE)
        if hasattr(Service, name)
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(_SERVICE, handlers)])
    stop = stop or threading.Event()
    ended = threading.Event()
    with stopped_by_signals(stop), contextlib.suppress(KeyboardInterrupt):
        try:
            server.start()
            for service in services.values():
                threading.Thread(target=_watch, args=(service, ended), daemon=True).start()
            print("ready", flush=True)
            while not stop.wait(0.05):  # Windows delivers no Ctrl-C to an endless wait.
                pass
        finally:
            stopped = server.stop(None)
            ended.set()
            _close(services)
            stopped.wait(1)
