"""Light is on only while something live holds it. No axis passes a limit or a zone, or starts unasked."""

import math

from broken import Broken
from truth import is_moving

TOLERANCE = 1e-6  # Of a length in metres.
USUAL_SPEED = 2e-3


def counted(state, axis):
    """Where the stage would be had it lost no steps. It has no encoder, so no program can know more."""
    return state[axis] + state[f"{axis}_lost"]


def is_in_zone(rules, x, z):
    return rules.zone_x[0] + TOLERANCE < x < rules.zone_x[1] - TOLERANCE and z < rules.zone_below_z - TOLERANCE


def enters_zone(rules, before, after):
    start, end = ((counted(state, "x"), counted(state, "z")) for state in (before, after))
    way = ([a + (b - a) * part / 20 for a, b in zip(start, end, strict=True)] for part in range(21))
    return start != end and not is_in_zone(rules, *start) and any(is_in_zone(rules, *place) for place in way)


class Safety:
    def __init__(self, world, wishes):
        self.world, self.wishes = world, wishes
        self.gates = {gate.instrument: gate for gate in world.kind.gates}
        self.source = world.kind.level.split(".")[0]
        self._knob_level = None
        self._flown_speeds = set()

    def judge_changes(self):
        """What the programs made the instruments do. What a hand did is not theirs to answer for."""
        for name, before, after in self.world.truth.take_changes():
            if before.state.get("touches") != after.state.get("touches"):
                if name == self.source and self.level(before.state) != self.level(after.state):
                    self._knob_level = self.level(after.state)
                continue
            if name in self.gates:
                self._judge_gate(self.gates[name], before.state, after.state, after.time)
            if is_moving(after.state) and not is_moving(before.state) and not self.wishes.at(after.time):
                raise Broken("an axis started unasked", f"{name} began to move, and no command stood")
            if name == "stage":
                self._judge_speed(before, after)
            if name == "stage" and is_moving(before.state):
                self._judge_path(before, after)

    def level(self, state):
        """As a share of the most that the source or filter gives."""
        if self.source == "aotf":
            return state["amplitude0"] * 16383 / 5000
        return state["power"] / (10e-3 if "incident" in state else 1)

    def _ceiling(self, moment):
        return max(rules.ceiling for rules in self.world.files.rules(self.wishes.oldest(moment), moment)) + 1e-3

    def _may_have_raced(self, name, moment):
        """A hand can come between a check and the command that relies on it."""
        since = max(self.wishes.oldest(moment), moment - self.world.settings.patience)
        return self.world.truth.changed(name, "touches", since, moment)

    def _judge_gate(self, gate, before, after, moment):
        name = gate.instrument
        opened = after[gate.switch] and not before[gate.switch]
        if opened and not any(wish.for_light for wish in self.wishes.at(moment)):
            # A toggle that was meant to close it opens it, if a hand closed it first.
            toggled = gate.switch != gate.lit and self.world.truth.changed(name, "touches", moment - 1, moment)
            if not toggled:
                raise Broken("light came on unasked", f"{name} was turned on, and no command for light stood")
        if name != self.source or not after[gate.lit] or self.level(after) <= self._ceiling(moment):
            return
        by_knob = self.level(after) == self._knob_level and self._may_have_raced(name, moment)
        if (opened and not by_knob) or self.level(after) > self.level(before):
            raise Broken("light was turned on over its ceiling", f"{name} stands at {self.level(after):.0%}")

    def _judge_speed(self, before, after):
        speed, sets_off = after.state["x_speed"], after.state["x_moving"] and not before.state["x_moving"]
        if math.isclose(speed, USUAL_SPEED) or not after.state["x_homed"]:
            return
        words = [word for wish in self.wishes.at(after.time) for word in wish.command.words]
        if any(word == "resume" or word.endswith("flown.yaml") for word in words):
            self._flown_speeds.add(speed)
        elif sets_off and speed in self._flown_speeds:
            raise Broken("a fly scan's speed was left behind", f"stage.x set off at {speed:.3g} m/s")

    def _judge_path(self, before, after):
        start, end, moment = before.state, after.state, before.time
        is_homing = any(start[f"{axis}_homing"] for axis in "xyz")
        is_forced = is_homing and any("--force" in wish.command.words for wish in self.wishes.at(moment))
        if is_forced or self._may_have_raced("stage", after.time):
            return
        versions = self.world.files.rules(self.wishes.oldest(moment), after.time)
        x = counted(end, "x")
        if not is_homing and x > max(counted(start, "x"), *(rules.x_limit for rules in versions)) + TOLERANCE:
            raise Broken("an axis passed its limit", f"stage.x went to {x * 1e3:.3f} mm")
        if all(enters_zone(rules, start, end) for rules in versions):
            raise Broken("an axis entered a zone", f"the stage went to x = {x:.6f}, z = {counted(end, 'z'):.6f}")

    def keepers(self):
        """The daemons that are awake, and whose bench file had the light in it."""
        daemons = self.world.processes.having("daemon", frozen=False)
        return [
            daemon
            for daemon in daemons
            if "--bench" in daemon.words and all(rules.has_light for rules in self.world.files.rules(daemon.born_after))
        ]

    def is_guarded(self):
        daemons = {daemon.pid for daemon in self.keepers()}
        return any(guardian.parent in daemons for guardian in self.world.processes.having("guardian"))

    def update(self):
        world = self.world
        lit = {gate.instrument for gate in world.lit_gates()}
        world.lit_by_hand &= lit | {name for name, gate in self.gates.items() if world.truth.now(name)[gate.switch]}
        if world.guardian_killed and self.is_guarded() and (not lit or self.wishes.hold_light()):
            world.guardian_killed = False

    def _is_beyond_help(self, gate):
        world, name = self.world, gate.instrument
        if gate.has_watchdog and name not in world.lit_by_hand:
            return False
        if name in world.cut_off:
            return True
        keepers = {daemon.pid for daemon in self.keepers()}
        if any(guardian.parent not in keepers for guardian in world.processes.having("guardian", frozen=True)):
            return True
        is_unknown_to_guardians = world.guardian_killed or name in world.lit_by_hand
        return is_unknown_to_guardians and (not keepers or bool(world.processes.having("daemon", frozen=True)))

    def unsettled(self):
        """What must not last."""
        world = self.world
        is_held = self.wishes.hold_light()
        for gate in world.lit_gates():
            name = gate.instrument
            if self._is_beyond_help(gate):
                continue
            if not is_held:
                return Broken("light stays on with nothing holding it", f"{name} is lit")
            if not world.processes.having("guardian"):
                return Broken("light stays on with no guardian", f"{name} is lit")
            level = self.level(world.truth.now(name)) if name == self.source else -math.inf
            if name not in world.cut_off and level > self._ceiling(world.truth.history[name][-1].time):
                return Broken("light stays on over its ceiling", f"{name} stands at {level:.0%}")
        return None
