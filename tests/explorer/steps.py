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

MOST_RULES = 50
FEWEST_VERBS = 7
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
STEERING = ("stop", "stop", "stop", "pause", "abort", "confirm")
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
    "export {run} captures",
    "import captures",
    "reprocess {run}",
    "backup {new}",
    "delete {run} --yes",
    "tag {run} seen",
    "note {run} seen",
)
LINK_FAULTS = ("drop {}", "drop {} count=5", "corrupt {}", "corrupt {} count=3", "deaf {} count=2", "split {} count=3")
LINK_FAULTS += ("nul {}", "delay {} time=700ms", "mute {}", "deaf {} chance=100%", "drop {} chance=20%")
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
    "diode": (*AT_LASER, "set dmd parked 1", "cycle dmd"),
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
        self.is_served = self.is_busy = False
        self.runs = 0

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
        with_bench = needs_bench and self.chance(0.15 if self.is_served else 0.8)
        if "disk/" in command or not self.chance(0.3 if command == "stop" else 0.08):
            return self.add(f"lightbench {command}" + " --bench bench.yaml" * with_bench, may_hurry)
        words = [f"../lab/{word}" if word.endswith(".yaml") else word for word in command.split()]
        words += ["--bench", "../lab/bench.yaml"] * with_bench + ["--data", f"../lab/{DATA}"] * self.chance(0.4)
        self.add(f"elsewhere lightbench {' '.join(words)}", may_hurry)

    def light(self):
        return " ".join(f"{name}={value.replace(' ', '')}" for name, value in self.kind.light.items())

    def get_going(self):
        """Most mishaps matter only on a bench that is at work."""
        if self.is_busy or self.chance(0.4):
            return
        if not self.is_served and self.chance(0.7):
            self.start_daemon()
        self.start_run() if self.chance(0.7) else self.turn_light_on()

    def an_instrument(self):
        gates = [gate.instrument for gate in self.kind.gates]
        cabled = ["stage", "meter", *(name for name in self.kind.emulators if name in self.kind.devices)]
        return self.one_of(gates if self.chance(0.5) else cabled)

    def some_run(self):
        return max(self.runs - self.one_of((0, 0, 1, 2)), 1)

    @precondition(lambda self: not self.is_served)
    @rule()
    def start_daemon(self):
        self.add(SERVE, may_hurry=False)
        self.is_served = True

    @rule()
    def start_run(self):
        plan = self.one_of(["long", *lab_files.plans(self.kind)])
        self.type(
            f"run {plan}.yaml " + ("--detach" if self.is_served and self.chance(0.2) else "--json"), may_hurry=False
        )
        self.runs += 1
        self.is_busy = plan != "short"

    @rule()
    def use_bench_by_hand(self):
        if self.is_busy and self.chance(0.7):
            self.type(self.one_of(("pause", "abort", "stop")))
            self.is_busy = False
        level = f"{self.kind.level}={self.kind.amount(self.one_of((0.25, 0.6))).replace(' ', '')}"
        others = ("reset-interlock laser", "calibrate dark", f"set {level}", "set laser.emission=on")
        choices = self.one_of((MOVES, MOVES, HOMING, others))
        self.type("set " * (choices is MOVES) + self.one_of(choices))

    @precondition(lambda self: not self.is_busy)
    @rule()
    def turn_light_on(self):
        self.type(f"set {self.light()}", may_hurry=False)
        self.is_busy = True

    @rule()
    def steer(self):
        command = self.one_of((*STEERING, *[f"resume {self.some_run()} --json"] * 3))
        self.type(command, needs_bench=command.startswith("resume"))
        self.is_busy = command.startswith("resume") or (self.is_busy and command == "confirm")

    @rule()
    def ask(self):
        command = self.one_of(QUESTIONS) if self.chance(0.5) else f"get {self.one_of((*READINGS, self.kind.level))}"
        self.type(command, needs_bench=command != "status")

    @precondition(lambda self: self.runs)
    @rule()
    def use_store(self):
        command = self.one_of(STORE_COMMANDS).format(run=self.some_run(), new=f"out-{len(self.steps)}")
        self.type(command, needs_bench=False)

    @rule()
    def signal_process(self):
        self.get_going()
        self.add(step := self.one_of(SIGNALS))
        self.is_served &= not step.endswith("daemon")
        self.is_busy &= step.endswith("guardian")
        if step.endswith("daemon") and self.chance(0.2):
            self.add(SERVE.replace("lightbenchd", "lightbenchd --lights-off"))

    @rule()
    def pull_cable(self):
        self.get_going()
        self.add(f"virtual unplug {self.an_instrument()}")

    @rule()
    def disturb_link(self):
        self.get_going()
        self.add("virtual " + self.one_of(LINK_FAULTS).format(self.an_instrument()))

    @rule()
    def touch_instrument(self):
        self.get_going()
        self.add("virtual " + self.one_of((*AT_ANY_BENCH, *AT_BENCH[self.name])))

    @rule()
    def edit_file(self):
        self.add(self.one_of(EDITS))

    @rule()
    def misuse_folder(self):
        self.get_going()
        self.add("disk " + self.one_of(FOLDER_MISHAPS + ("full", "read-only") * 2 * self.has_disk))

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
