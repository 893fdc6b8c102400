"""Fails on an include that goes against the table of folders in docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROTO = "lightbench/v1/"
MAY_USE = {
    "common": [],
    "drivers": ["common/"],
    "drivers/remote": ["common/", "drivers/", PROTO],
    "sim/twin": ["common/"],
    "sim/bench": ["common/", PROTO, "sim/twin/", r"drivers/.*codec"],
    "calibration": ["common/", "sim/twin/"],
    "daemon": ["common/", PROTO, "drivers/", "sim/twin/", "calibration/"],
    "clients": ["common/", PROTO, "calibration/"],
    "packaging": ["common/", "sim/twin/", "daemon/"],
}
# The core knows experiments only through daemon/bench/experiment.hpp.
CORE = re.compile(r"daemon/(analysis|bench|engine|plan|report|safety|store)/")
OURS = re.compile(r"(\.\.|common|drivers|sim|calibration|daemon|clients|tests|lightbench)/")
NOT_ON_A_CLUSTER = re.compile(r"grpc|google/protobuf|boost/asio|opencv2")


def allowed(folder: str, header: str) -> bool:
    if folder in ("common", "sim/twin") and NOT_ON_A_CLUSTER.match(header):
        return False
    prefixes = [f"{folder}/", *MAY_USE[folder]]
    return not OURS.match(header) or any(re.match(prefix, header) for prefix in prefixes)


def violations(root: Path) -> list[str]:
    found = []
    for path in sorted({path for folder in MAY_USE for path in (root / folder).rglob("*.[ch][pu]*")}):
        name = path.relative_to(root).as_posix()
        folder = max((folder for folder in MAY_USE if name.startswith(f"{folder}/")), key=len)
        for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
            include = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
            if include and not allowed(folder, include[1]):
                found.append(f"{name}:{number}: {folder} may not include {include[1]}")
            if include and CORE.match(name) and include[1].startswith("daemon/experiments/"):
                found.append(f"{name}:{number}: the core may not include an experiment's {include[1]}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT)) or None)
