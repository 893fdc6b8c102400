"""What people have asked of the bench. Nothing may move or emit without a wish that still stands."""

import math
import time
from dataclasses import dataclass

from processes import Command
from truth import is_moving

STARTS_RUNS = ("run", "resume", "confirm", "calibrate")
# What a process wrote before it died may reach an emulator this much later.
IN_FLIGHT = 1.0


@dataclass
class Wish:
    command: Command
    for_light: bool
    stands: bool = True
    until: float = math.inf  # When its last effect may begin.

    @property
    def is_run(self):
        return self.command.verb in STARTS_RUNS


class Wishes:
    def __init__(self, world):
        self.world = world
        self._all = []
        self._commands_seen = 0
        self._stops = []

    def standing(self):
        return [wish for wish in self._all if wish.stands]

    def at(self, moment):
        return [wish for wish in self._all if wish.command.began <= moment <= wish.until]

    def oldest(self, moment):
        return min((wish.command.began for wish in self.at(moment)), default=moment)

    def update(self):
        world = self.world
        for command in world.commands[self._commands_seen :]:
            lights = command.verb == "set" and any(word.endswith(("=on", "wavelength=525nm")) for word in command.words)
            if command.verb in (*STARTS_RUNS, "set", "home"):
                self._all.append(Wish(command, lights or command.verb in STARTS_RUNS))
            if command.verb == "stop":
                self._stops.append(command)
        self._commands_seen = len(world.commands)
        self._note_acceptance()
        for stop in [stop for stop in self._stops if stop.status is not None]:
            self._stops.remove(stop)
            self._apply(stop)
        for wish in self.standing():
            if self._is_over(wish):
                wish.stands, wish.until = False, time.monotonic() + IN_FLIGHT

    def _note_acceptance(self):
        world = self.world
        for wish in self.standing():
            command = wish.command
            if command.status is not None or any(command.name in store.actors for store in world.stores):
                command.accept()
        if len(alone := self.at(time.monotonic())) == 1 and is_moving(world.truth.now("stage")):
            alone[0].command.accept()

    def _apply(self, stop):
        """From whatever folder, a stop ends every wish that came before it. Only a frozen daemon cannot hear it."""
        if stop.status < 0 or (stop.status != 0 and self.world.last_frozen >= stop.began):
            return
        for wish in self._all:
            if wish.command.accepted <= stop.began:
                wish.stands = False
                wish.until = min(wish.until, stop.ended + (0 if stop.status == 0 else self.world.settings.patience))

    def _is_over(self, wish):
        world, command = self.world, wish.command
        if command.status is None:
            return False
        if not world.processes.having("daemon"):
            return True
        if command.status < 0:
            # Its request may be on its way still.
            return False
        if not wish.is_run:
            return True
        return all(store.readable for store in world.stores) and not any(
            run.may_act for store in world.stores for run in store.runs.values()
        )

    def hold_light(self):
        """Whether something that is alive needs light."""
        world = self.world
        if not world.processes.having("daemon", frozen=False):
            return False
        is_running = any(run.status == "running" for run in world.runs())
        return any(
            is_running if wish.is_run else world.processes.is_awake(wish.command.process.pid)
            for wish in self.standing()
            if wish.for_light
        )
