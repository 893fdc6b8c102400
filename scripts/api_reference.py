"""Prints docs/api.md, from the comments of the .proto files."""

import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2

PROTO = Path(__file__).resolve().parent.parent / "proto"
INTRODUCTION = """# The gRPC API

`scripts/api_reference.py` makes this page from the comments in `proto/lightbench/v1/`.
The daemon serves on `DATA/lightbench.sock` and, if asked, [on the network](network.md), with reflection and health.
`examples/cpp` is a small client.

```
grpcurl -plaintext unix://$PWD/data/lightbench.sock list
grpcurl -plaintext -d '{"parameter": "x.position"}' unix://$PWD/data/lightbench.sock lightbench.v1.Bench/Get
```"""

# The numbers of descriptor.proto's own fields, by which a comment's place is given.
SYNTAX, MESSAGE, SERVICE, MEMBER = 12, 4, 6, 2


def type_of(field: Any, message: Any) -> str:
    name: str = field.type_name.rpartition(".")[2] or field.Type.Name(field.type).removeprefix("TYPE_").lower()
    for nested in message.nested_type:
        if nested.name == name and nested.options.map_entry:
            return f"map of {type_of(nested.field[0], nested)} to {type_of(nested.field[1], nested)}"
    return f"list of {name}" if field.label == field.LABEL_REPEATED else name


def sections(file: Any) -> Iterator[str]:
    comments = {tuple(place.path): place.leading_comments for place in file.source_code_info.location}

    def paragraphs(*path: int) -> str:
        return textwrap.dedent(comments.get(path, "")).strip()

    def cell(*path: int) -> str:
        return " ".join(comments.get(path, "").split()).replace("|", "\\|")

    def side(streams: bool, name: str) -> str:
        return "stream of " * streams + name.rpartition(".")[2]

    yield f"## {Path(file.name).name}"
    yield paragraphs(SYNTAX)
    for index, service in enumerate(file.service):
        yield f"### Service {file.package}.{service.name}"
        yield paragraphs(SERVICE, index)
        yield "| Call | Request | Reply | |\n|---|---|---|---|" + "".join(
            f"\n| `{call.name}` | {side(call.client_streaming, call.input_type)} "
            f"| {side(call.server_streaming, call.output_type)} | {cell(SERVICE, index, MEMBER, number)} |"
            for number, call in enumerate(service.method)
        )
    for index, message in enumerate(file.message_type):
        yield f"### {message.name}"
        yield paragraphs(MESSAGE, index)
        rows = "".join(
            f"\n| `{field.name}` | {type_of(field, message)} | {cell(MESSAGE, index, MEMBER, number)} |"
            for number, field in enumerate(message.field)
        )
        yield f"| Field | Type | |\n|---|---|---|{rows}" if rows else "It has no fields."


def main() -> None:
    protos = sorted(str(path.relative_to(PROTO)) for path in PROTO.glob("lightbench/v1/*.proto"))
    with tempfile.NamedTemporaryFile() as compiled:
        options = ["-I.", "--include_source_info", f"--descriptor_set_out={compiled.name}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *protos], cwd=PROTO, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read()).file
    parts = [part for file in sorted(files, key=lambda file: file.name) for part in sections(file)]
    print("\n\n".join(filter(None, [INTRODUCTION, *parts])))


if __name__ == "__main__":
    main()
