"""Starts emulators, reads the virtual bench's true state, and injects faults."""

import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "bin" / "lightbench-virtual"


def wait_until(condition, patience=20):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return result


class VirtualBench:
    """The one that serves in `folder`."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def command(self, line):
        # The folder may be too deep for a socket's name.
        folder = os.open(self.folder, os.O_PATH)
        try:
            with socket.socket(socket.AF_UNIX) as control:
                control.connect(f"/proc/self/fd/{folder}/control")
                control.sendall(f"{line}\n".encode())
                answer = json.loads(control.makefile().readline())
        finally:
            os.close(folder)
        assert "error" not in answer, answer["error"]
        return answer

    def state(self, instrument="instrument"):
        return self.command(f"state {instrument}")

    def events(self, kind):
        lines = (self.folder / "events.jsonl").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def pid(self):
        return int((self.folder / "pid").read_text())


@contextlib.contextmanager
def emulated(driver, folder, *options):
    """One instrument, whose `port` is to be opened. No rule of its may be broken."""
    command = [PROGRAM, "--emulate", driver, "--control", folder / "control", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            bench = VirtualBench(folder)
            bench.port = process.stdout.readline().strip()
            yield bench
        finally:
            process.terminate()
        assert [line for line in process.stdout if '"breach"' in line] == []
