"""A DLP650LNIR, or any other DMD on a ViALUX ALP-4 board, through ViALUX's library.

It was written from alp.h, version 28, and has run only against a stand-in for the library: never against the library
itself, or a board. The bench file has `dmd: {driver: remote-projector, address: ADDRESS}`. With its synch
output wired to a camera, add `triggers: {dmd.synch: camera.INPUT}`.
"""

import argparse
import ctypes
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from ctypes import byref, c_long, c_ulong
from typing import Any

import lightbench
import numpy as np
from lightbench import drivers
from numpy.typing import NDArray

DEFAULT = 0
DEVICE_NUMBER, VERSION, DMD_TYPE, DISPLAY_HEIGHT, DISPLAY_WIDTH = 2000, 2001, 2021, 2057, 2058
SYNCH_POLARITY, LEVEL_HIGH = 2004, 2006
BIN_MODE, BIN_UNINTERRUPTED = 2104, 2106
DLP650LNIR, NO_DMD = 12, 255
PICTURE_TIME_US = 10_000
#: Between the pictures of a sequence, in which the board loads the next.
DARK_TIME_US = 200

FAULTS = {
    1001: (lightbench.LinkLost, "the board was not found. Check its cable and power"),
    1004: (lightbench.Busy, "another program has the board. Close it"),
    1007: (lightbench.TooLarge, "the board's memory is full"),
    1011: (lightbench.LinkLost, "the USB link failed. Check the cable, and restart this driver"),
    1012: (lightbench.LinkLost, "the board was unplugged. Plug it in, and restart this driver"),
}


class AlpDmd(drivers.Projector):
    trigger_outputs = ("synch",)
    pattern_time = "5 ms"

    def __init__(self, library: str, serial: int = DEFAULT) -> None:
        self._library = ctypes.CDLL(library)
        self._device = c_ulong()
        self._sequence: c_ulong | None = None
        self._call("AlpDevAlloc", serial, DEFAULT, byref(self._device))
        kind = self._inquire(DMD_TYPE)
        if kind == NO_DMD:
            self.close()
            raise lightbench.InstrumentError("the board finds no DMD. Check its flex cable.")
        self.model = "ALP-4 with " + ("DLP650LNIR" if kind == DLP650LNIR else f"DMD type {kind}")
        self.serial, self.firmware = str(self._inquire(DEVICE_NUMBER)), str(self._inquire(VERSION))
        self.shape = (self._inquire(DISPLAY_HEIGHT), self._inquire(DISPLAY_WIDTH))

    def show(self, pattern: NDArray[np.bool_]) -> None:
        self._store([pattern], DEFAULT, PICTURE_TIME_US)
        self._call("AlpProjStartCont", self._device, self._sequence)
        # Starting does not wait for the mirrors.
        time.sleep(2 * PICTURE_TIME_US / 1e6)

    def load(self, patterns: Sequence[NDArray[np.bool_]], trigger_output: str, period: float) -> None:
        self._store(patterns, round(period * 1e6) - DARK_TIME_US, round(period * 1e6))
        self._call("AlpDevControl", self._device, SYNCH_POLARITY, LEVEL_HIGH)

    def start(self) -> None:
        self._call("AlpProjStart", self._device, self._sequence)

    def finish(self) -> None:
        self._call("AlpDevHalt", self._device)

    def _store(self, patterns: Sequence[NDArray[np.bool_]], lit_us: int, period_us: int) -> None:
        """Halts the board only once it has the new sequence. With no `lit_us`, there is no dark time."""
        sequence = c_ulong()
        self._call("AlpSeqAlloc", self._device, 1, len(patterns), byref(sequence))
        try:
            for index, pattern in enumerate(patterns):
                self._put(sequence, index, pattern)
            if lit_us == DEFAULT:
                self._call("AlpSeqControl", self._device, sequence, BIN_MODE, BIN_UNINTERRUPTED)
            self._call("AlpSeqTiming", self._device, sequence, lit_us, period_us, DEFAULT, DEFAULT, DEFAULT)
            self._call("AlpDevHalt", self._device)
        except lightbench.LightbenchError:
            with suppress(lightbench.LightbenchError):
                self._call("AlpSeqFree", self._device, sequence)
            raise
        previous, self._sequence = self._sequence, sequence
        if previous is not None:
            self._call("AlpSeqFree", self._device, previous)

    def _put(self, sequence: c_ulong, index: int, pattern: NDArray[np.bool_]) -> None:
        # The library would read past the end of a smaller array.
        if pattern.shape != self.shape:
            raise lightbench.BadInput(f"the image has {pattern.shape} pixels, and the mirror array {self.shape}.")
        # A one-bit picture is the top bit of each byte.
        picture = np.ascontiguousarray(pattern, np.uint8) * np.uint8(255)
        self._call("AlpSeqPut", self._device, sequence, index, 1, picture.ctypes.data_as(ctypes.c_void_p))

    def close(self) -> None:
        self._call("AlpDevHalt", self._device)
        self._call("AlpDevFree", self._device)

    def _inquire(self, what: int) -> int:
        value = c_long()
        self._call("AlpDevInquire", self._device, what, byref(value))
        return value.value

    def _call(self, name: str, *arguments: Any) -> None:
        function = getattr(self._library, name)
        function.restype = c_long
        if code := function(*(c_long(each) if isinstance(each, int) else each for each in arguments)):
            kind, text = FAULTS.get(code, (lightbench.InstrumentError, "the library refused"))
            raise kind(f"{text} ({name} gave {code}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of ViALUX's library")
    parser.add_argument("address", help="unix:PATH, or HOST:PORT")
    parser.add_argument("--serial", type=int, default=DEFAULT, help="the board's, if there are several")
    parser.add_argument("--access", help="for HOST:PORT, the folder that 'lightbench access' made")
    options = parser.parse_args()
    try:
        with closing(AlpDmd(options.library, options.serial)) as dmd:
            drivers.serve(dmd, options.address, access=options.access)
    except (lightbench.LightbenchError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
