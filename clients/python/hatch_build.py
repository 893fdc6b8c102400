"""Compiles the API's .proto files into the package, as descriptors that any release of protobuf can load."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent


def compile_api() -> None:
    root = HERE.parent.parent / "proto"
    protos = sorted(str(path.relative_to(root)) for path in root.glob("lightbench/v1/*.proto"))
    target = HERE / "src" / "lightbench" / "api.binpb"
    # A source distribution carries the descriptors, and no .proto files.
    if not protos and target.exists():
        return
    draft = target.with_suffix(f".{os.getpid()}")
    options = ["-I.", "--include_imports", f"--descriptor_set_out={draft}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *protos], cwd=root, check=True)
    draft.replace(target)


class Hook(BuildHookInterface[Any]):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        compile_api()
