"""Draws walks: what people and instruments do, as lines of text.

The machine's state is only what a person would expect of the bench. It never looks at the real one, whose timing
varies, so a seed always gives the same walks.
"""

import random

import hypothesis
import lab_files
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test
from remedies import remedy_for
from world import DATA, SERVE

MOST_RULES = 25
FEWEST_VERBS = 8
MOST_FAULTS = 2

MOVES = (
    "stage.x=0.5mm stage.z=0.5mm",
    "stage.x=2.5mm stage.z=1.5mm",
    "stage.x=2.5mm stage.z=0.5mm",
    "stage.x=1.5mm stage.z=1.5mm",
    "stage.z=0.2mm",
    "stage.x=1.5mm",
    "stage.x=3.5mm",
    "stage.y=3.5mm",
    "object=far",
    "object=near",
    "rotator.angle=70deg",
    "rotator.angle=360deg",
    "meter.wavelength=700nm",
)
QUESTIONS = ("status", "status", "devices", "doctor", "check short.yaml", "watch --json")
READINGS = ("stage.x", "stage.z", "object", "rotator.angle", "meter.power", "meter.wavelength")
SOME_RUN = ("NEWEST", "NEWEST", "OLDEST")
HOMING = ("home", "home stage", "home rotator", "home --force", "home stage --force")
STORE_COMMANDS = (
    "runs",
    "verify",
    "log",
    "calibrations",
    "show {run}",
    "show {run} --json",
    "report {run} --out {new}.html",
    f"report {{run}} --out {DATA}/lightbench.sqlite",
    f"report {{run}} --out {DATA}/frames/{{run}}/camera/0.0.0",
    "export {run} {new}.csv",
    "export {run} {new}.h5",
    "export {run} {new}; import {new}",
    "reprocess {run}",
    "backup {new}",
    "delete {run} --yes",
    "tag {run} seen",
    "note {run} seen",
)
LINK_FAULTS = ("drop {}", "drop {} count=5", "corrupt {}", "corrupt {} count=3", "deaf {} count=2", "split {} count=3")
LINK_FAULTS += (
    "nul {}",
    "delay {} time=700ms",
    "mute {}",
    "deaf {} chance=100%",
    "drop {} chance=20%",
    "corrupt {} chance=10%",
)
AT_ANY_BENCH = (
    "set stage jammed on",
    "set stage x_jog 0.3mm",
    "set stage z_jog -0.2mm",
    "set stage x_lose 20um",
    "set stage fault stall",
    "set rotator jammed on",
    "set rotator jog 20deg",
    "set meter incident 3mW",
    "set meter incident 1W",
    "set meter wavelength 450nm",
    "hang camera",
    "unplug camera",
    "cycle stage",
    "cycle meter",
)
AT_LASER = (
    "set laser knob 20%",
    "set laser knob 80%",
    "set laser emission on",
    "set laser emission off",
    "cycle laser",
)
BAD_TRIGGERS = (
    "drop trigger",
    "drop trigger chance=1%",
    "drop trigger chance=10%",
    "double trigger chance=1%",
    "double trigger chance=10%",
    "unplug trigger",
)
AT_BENCH = {
    "superk": (
        *AT_LASER,
        "set laser interlock open",
        "set shutter enable on",
        "set shutter enable off",
        "set shutter stuck on",
        "set shutter interlock open",
        "cycle shutter",
        "cycle rotator",
    ),
    "diode": (*AT_LASER, "set dmd parked 1", "cycle dmd", *BAD_TRIGGERS),
    "aotf": (),
}
EDITS = [
    f"edit {what} {edit}"
    for what, edits in {
        "bench": lab_files.BENCH_EDITS,
        "plans": lab_files.PLAN_EDITS,
        "design": lab_files.DESIGN_EDITS,
    }.items()
    for edit in edits
    if edit != "as-it-was"
]
SIGNALS = ("kill daemon", "kill daemon", "terminate daemon", "freeze daemon", "kill guardian", "freeze guardian")
SIGNALS += ("kill client", "interrupt client", "freeze client")
REACTIONS = ("lightbench status", "lightbench stop", "lightbench runs", SERVE, SERVE + " --lights-off")
CHORES = {"cycle stage": "home --force", "cycle rotator": "home rotator", "laser interlock": "reset-interlock laser"}
FOLDER_MISHAPS = ("moved", "deleted", "loses-frame", "loses-frames", "flips-bit")


class Lab(RuleBasedStateMachine):
    """Hypothesis picks the rules, and leaves some out of each walk, which makes the others meet more often.

    Dice pick among a rule's choices, where Hypothesis would favour the first.
    """

    def __init__(self, dice, has_disk):
        super().__init__()
        self.dice, self.has_disk = dice, has_disk
        self.name = self.one_of(lab_files.KINDS)
        self.kind = lab_files.KINDS[self.name]
        self.steps = []
        self.remedies = []
        self.chores = []
        self.is_served = self.is_busy = self.has_runs = False

    def one_of(self, choices):
        return self.dice.choice(list(choices))

    def chance(self, share):
        return self.dice.random() < share

    def add(self, step, may_hurry=True):
        if (remedy := remedy_for(step)) and remedy not in self.remedies:
            if len(self.remedies) == MOST_FAULTS:
                self.add(self.remedies.pop(0))
            self.remedies.append(remedy)
        self.steps.append(step + (" &" if may_hurry and self.chance(0.25) else ""))

    def type(self, command, needs_bench=True, may_hurry=True):
        with_bench = needs_bench and self.chance(0.15 if self.is_served else 0.95)
        if "disk/" in command or not self.chance(0.3 if command == "stop" else 0.06):
            return self.add(f"lightbench {command}" + " --bench bench.yaml" * with_bench, may_hurry)
        words = [f"../lab/{word}" if word.endswith(".yaml") else word for word in command.split()]
        is_same_folder = self.chance(0.5)
        words += ["--bench", "../lab/bench.yaml"] * (with_bench or (needs_bench and not is_same_folder))
        words += ["--data", f"../lab/{DATA}"] * is_same_folder
        self.add(f"elsewhere lightbench {' '.join(words)}", may_hurry)

    def light(self):
        return " ".join(f"{name}={value.replace(' ', '')}" for name, value in self.kind.light.items())

    def tidy_up(self):
        """What a person does before starting work, on most days. Without it, most commands would only be refused."""
        if self.chance(0.25):
            return
        while self.remedies:
            self.add(self.remedies.pop())
        if self.is_served or self.chance(0.75):
            self.start_daemon()
        while self.chores:
            self.type(self.chores.pop(), may_hurry=False)

    def get_going(self):
        """Most mishaps matter only on a bench that is at work."""
        if not self.is_busy and self.chance(0.7):
            self.start_run() if self.chance(0.7) else self.turn_light_on()

    def mishap(self, step):
        """It is often followed by a second one, or by what a person would try next."""
        self.get_going()
        self.add(step)
        self.chores += [chore for cause, chore in CHORES.items() if cause in step and chore not in self.chores]
        if self.chance(0.3):
            self.wait()
        if self.chance(0.25) and "daemon" not in step:
            self.add(step := self.one_of(SIGNALS[:4]))
        if "daemon" in step or step in ("disk moved", "disk deleted"):
            self.is_served = self.is_busy = False
        self.is_busy &= self.chance(0.5)
        if self.chance(0.3):
            self.add(self.one_of(REACTIONS))

    def an_instrument(self):
        gates = [gate.instrument for gate in self.kind.gates]
        cabled = ["stage", "meter", *(name for name in self.kind.emulators if name in self.kind.devices)]
        return self.one_of(gates if self.chance(0.5) else cabled)

    @precondition(lambda self: not self.is_served)
    @rule()
    def start_daemon(self):
        self.add("serve", may_hurry=False)
        self.is_served = True

    @rule()
    def start_run(self):
        self.tidy_up()
        plan = self.one_of(["long", *lab_files.plans(self.kind), *["bursts"] * 2 * (self.name == "diode")])
        if plan.endswith("bursts") and self.chance(0.6):
            self.add(f"virtual {self.one_of(BAD_TRIGGERS)}", may_hurry=False)
        how = "--detach" if self.is_served and self.chance(0.2) else "--json"
        self.type(f"run {plan}.yaml {how}", may_hurry=False)
        self.has_runs, self.is_busy = True, not plan.startswith("short")

    @rule()
    def use_bench_by_hand(self):
        if self.is_busy and self.chance(0.8):
            self.type("stop", needs_bench=False)
            self.is_busy = False
        if self.chance(0.5):
            self.tidy_up()
        level = f"{self.kind.level}={self.kind.amount(self.one_of((0.25, 0.6))).replace(' ', '')}"
        on, off = ("laser.emission=on", "laser.emission=off")
        if self.name == "aotf":
            on, off = ("aotf.wavelength=525nm", "aotf.output=off")
        others = ("reset-interlock laser", "calibrate dark", f"set {level}", f"set {on}", f"set {off}")
        choices = self.one_of((MOVES, MOVES, HOMING, others))
        self.type("set " * (choices is MOVES) + self.one_of(choices))
        if self.steps[-1].endswith("&") and self.chance(0.6):
            self.add(self.one_of(("lightbench stop", *SIGNALS)))

    @precondition(lambda self: not self.is_busy)
    @rule()
    def turn_light_on(self):
        self.tidy_up()
        self.type(f"set {self.light()}", may_hurry=False)
        self.is_busy = True

    @precondition(lambda self: self.is_busy)
    @rule()
    def steer(self):
        self.type(command := self.one_of(("stop", "stop", "pause", "abort", "confirm")), needs_bench=False)
        self.is_busy = command == "confirm"

    @precondition(lambda self: self.has_runs and not self.is_busy)
    @rule()
    def resume(self):
        self.tidy_up()
        self.type(f"resume {self.one_of(SOME_RUN)} --json", may_hurry=False)
        self.is_busy = True

    @rule()
    def ask(self):
        command = self.one_of(QUESTIONS) if self.chance(0.5) else f"get {self.one_of((*READINGS, self.kind.level))}"
        self.type(command, needs_bench=command != "status")

    @precondition(lambda self: self.has_runs)
    @rule()
    def use_store(self):
        commands = self.one_of(STORE_COMMANDS).format(run=self.one_of(SOME_RUN), new=f"out-{len(self.steps)}")
        for command in commands.split("; "):
            self.type(command, needs_bench=False)

    @rule()
    def signal_process(self):
        self.mishap(self.one_of(SIGNALS))

    @rule()
    def pull_cable(self):
        self.mishap(f"virtual unplug {self.an_instrument()}")

    @rule()
    def disturb_link(self):
        self.mishap("virtual " + self.one_of(LINK_FAULTS).format(self.an_instrument()))

    @rule()
    def touch_instrument(self):
        self.mishap("virtual " + self.one_of((*AT_ANY_BENCH, *AT_BENCH[self.name])))

    @rule()
    def edit_file(self):
        self.mishap(self.one_of(EDITS))
        if self.chance(0.4):
            self.type(f"run {self.one_of(('short', 'crossing'))}.yaml --json", may_hurry=False)

    @rule()
    def misuse_folder(self):
        self.mishap("disk " + self.one_of(FOLDER_MISHAPS + ("full", "read-only") * 2 * self.has_disk))
        if self.has_runs and self.chance(0.5):
            self.use_store()

    @precondition(lambda self: self.remedies)
    @rule()
    def mend(self):
        self.add(self.remedies.pop(self.dice.randrange(len(self.remedies))))

    @rule()
    def wait(self):
        self.add(f"wait {self.one_of((0.1, 0.4, 1.2))}", may_hurry=False)

    def teardown(self):
        if len({step.split()[0] for step in self.steps}) >= FEWEST_VERBS:
            raise Drawn([f"bench {self.name}", *self.steps, *self.remedies, "recover"])


class Drawn(BaseException):
    """Ends Hypothesis's search, which would go on with near copies of the walk."""


def draw_walk(seed, has_disk):
    dice = random.Random(seed)
    settings = hypothesis.settings(
        max_examples=10_000,
        stateful_step_count=MOST_RULES,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    try:
        run_state_machine_as_test(hypothesis.seed(seed)(lambda: Lab(dice, has_disk)), settings=settings)
    except Drawn as drawn:
        return drawn.args[0]
    raise AssertionError("no walk had enough variety")


def draw_walks(seed, steps, has_disk):
    """Walks that have at least this many steps in all."""
    walks = []
    while steps > 0:
        walks.append(draw_walk(seed * 1_000_000 + len(walks), has_disk))
        steps -= len(walks[-1]) - 1
    return walks
