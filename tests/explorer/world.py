"""A lab in which steps are taken. A step is a line of text; `steps.py` draws them."""

import math
import signal
import time

from lab_files import KINDS, LabFiles
from processes import Command, Processes, await_end
from remedies import remedy_for
from sandbox import Disk, private_environment
from stores import DATABASE, Store
from truth import Truth, is_moving

DATA = "disk/data"
SERVE = f"lightbenchd --bench bench.yaml --data {DATA}"
SIGNALS = {"kill": signal.SIGKILL, "terminate": signal.SIGTERM, "interrupt": signal.SIGINT, "freeze": signal.SIGSTOP}
# How long a person looks at a command that shows nothing, before doing the next thing.
ATTENTION = 10.0


def pauses(patience):
    """Yields ever longer waits until the time is up, so that long waits cost little."""
    deadline, pause = time.monotonic() + patience, 0.03
    while time.monotonic() < deadline:
        yield pause
        pause = min(pause * 1.6, 0.5)


class World:
    def __init__(self, folder, kind, settings):
        self.kind, self.settings = KINDS[kind], settings
        self.lab, self.elsewhere, self.logs = (folder / name for name in ("lab", "elsewhere", "logs"))
        for each in (self.lab, self.elsewhere, self.logs):
            each.mkdir()
        self.environment = private_environment(folder / "home")
        self.disk = Disk(self.lab / "disk", folder / "behind", settings.in_namespaces)
        self.truth = Truth(settings.virtual, folder / "virtual", self.kind)
        self.files = LabFiles(self.lab, self.kind, self.truth.ports)
        self.processes = Processes(spared=self.truth.process.pid)
        self.data = self.disk.behind / "data"
        self.stores = []
        self.observers = []  # Each is called after every look.
        self.before_typing = lambda name: None
        self.finished = []  # Commands whose outcome has not been judged.
        # What the steps have done that no software can make up for.
        self.faults = set()  # The steps that have not been mended.
        self.lit_by_hand = set()
        self.guardian_killed = False
        self.disk_misused = False  # So the light notes may be lost.
        self.last_upset = -math.inf  # When a process was last signalled or frozen, or the disk misused.
        self.last_frozen = -math.inf
        if kind == "aotf":
            for setting in ("knob 30%", "emission on"):
                self.truth.command(f"set laser {setting}")
        self.truth.catch_up()

    @property
    def commands(self):
        return self.processes.commands

    @property
    def cut_off(self):
        """The instruments that may not obey. A laser can be turned off without hearing from it."""
        remedies = (remedy_for(fault).split() for fault in self.faults if fault != "virtual mute laser")
        return {words[2] for words in remedies if {"replug", "heal", "stuck"} & set(words)}

    def store_at(self, folder):
        return next((store for store in self.stores if store.exists and store.folder == folder), None)

    def folder_of(self, command):
        is_other = command.folder == self.elsewhere and not command.option("--data")
        return self.elsewhere / "lightbench-data" if is_other else self.data

    def runs(self):
        return [run for store in self.stores if store.exists for run in store.runs.values()]

    def lit_gates(self):
        return [gate for gate in self.kind.gates if self.truth.now(gate.instrument)[gate.lit]]

    def look(self):
        for command in self.commands:
            if command.status is None and command.process.poll() is not None:
                command.status, command.ended = command.process.returncode, self.truth.catch_up()
                self.finished.append(command)
        self.processes.look()
        if self.processes.having(frozen=True):
            self.last_frozen = self.last_upset = time.monotonic()
        for folder in (self.data, self.elsewhere / "lightbench-data"):
            if not self.store_at(folder) and (folder / DATABASE).exists():
                self.stores.append(Store(folder))
        for store in self.stores:
            store.read()
        self.truth.read()
        for observer in self.observers:
            observer()

    def take(self, step):
        words = [self._run_number(word) if word in ("NEWEST", "OLDEST") else word for word in step.split()]
        hurried = words[-1] == "&"
        verb, *rest = words[: len(words) - hurried]
        step = " ".join([verb, *rest])
        self.faults = {fault for fault in (*self.faults, step) if remedy_for(fault) not in (None, step)}
        if verb in ("lightbench", "lightbenchd"):
            self.type([verb, *rest], self.lab, hurried)
        elif verb == "elsewhere":
            self.type(rest, self.elsewhere, hurried)
        elif verb in SIGNALS:
            self.signal(SIGNALS[verb], *rest)
        else:
            actions = {"virtual": self.virtual, "edit": self.files.edit, "disk": self.misuse_disk, "thaw": self.thaw}
            {**actions, "serve": self.serve, "wait": lambda seconds: time.sleep(float(seconds))}[verb](*rest)

    def _run_number(self, which):
        store = self.store_at(self.data)
        return str((max if which == "NEWEST" else min)(store.runs if store else (), default=1))

    def is_ready(self, daemon):
        """Whether one that `serve` started has begun to serve, and has not been asked to end."""
        started = any(command.process.pid == daemon.pid and command.output() for command in self.commands)
        return started and not daemon.asked_to_end

    def serve(self):
        """Unless a daemon of its own is running, ends the commands that may have started one, and starts it."""
        self.look()
        if not any(daemon.words[1:] == SERVE.split()[1:] for daemon in self.processes.having("daemon")):
            for client in self.processes.having("client"):
                self.processes.signal(client, signal.SIGTERM)
            self.type(SERVE.split(), self.lab)

    def type(self, words, folder, hurried=False):
        """Returns once the command has ended, or has shown that it is at work and will go on."""
        environment = {**self.environment, **({"LIGHTBENCH_DATA": DATA} if folder == self.lab else {})}
        name = f"command-{len(self.commands) + 1}"
        self.before_typing(name)
        self.processes.look()
        finds_notes = words[0] == "lightbench" and not self.disk_misused and not self.processes.having("daemon")
        command = Command(name, words, self.settings.programs, folder, environment, self.logs)
        self.commands.append(command)
        runs_before, may_queue = len(self.runs()), any(run.may_act for run in self.runs())
        goes_on = command.verb in ("run", "resume", "watch", "set", "lightbenchd") and "--detach" not in words
        is_short = any(word.startswith("short") for word in words)
        is_stuck = self.processes.having("daemon", frozen=True) or (self.cut_off and "--lights-off" in words)
        for pause in pauses(1 if is_stuck else ATTENTION):
            await_end(command.process.pid, pause)
            if command.process.poll() is not None:
                break
            if goes_on and (command.output() or "perator" in command.errors()) and not is_short:
                break
            if hurried and command.verb in ("set", "home", "calibrate"):
                self.truth.read()
                if any(is_moving(self.truth.now(axes)) for axes in ("stage", "rotator")):
                    break
            if command.verb == "run" and may_queue:
                self.look()
                if any(run.status == "queued" for run in self.runs()[runs_before:]):
                    break
        if finds_notes and command.process.poll() in (0, 1):
            self.guardian_killed = False
        return command

    def signal(self, how, role):
        """Of several, the newest client gets it, and otherwise the oldest process."""
        self.look()
        candidates = self.processes.having(role)
        if not candidates:
            return
        process = candidates[-1 if role == "client" else 0]
        self.processes.signal(process, how)
        self.last_upset = time.monotonic()
        self.guardian_killed |= role == "guardian" and (how == signal.SIGKILL or "--lights-off" in process.words)

    def thaw(self):
        self.look()
        for process in self.processes.having(frozen=True):
            self.processes.signal(process, signal.SIGCONT)
        self.last_frozen = self.last_upset = time.monotonic()

    def virtual(self, verb, instrument, *rest):
        self.truth.command(" ".join([verb, instrument, *rest]))
        if rest in (("emission", "on"), ("enable", "on")):
            self.lit_by_hand.add(instrument)
        self.truth.catch_up()

    def misuse_disk(self, how):
        self.look()
        self.disk_misused = True
        store = self.store_at(self.data)
        if how in ("full", "roomy"):
            self.disk.set_full(how == "full")
        elif how in ("read-only", "writable"):
            self.disk.set_read_only(how == "read-only")
        elif store and how == "moved":
            store.folder = self.data.rename(self.disk.behind / f"moved-{self.stores.index(store)}")
        elif store and how == "deleted":
            store.destroy()
        elif store and how == "flips-bit":
            store.flip_bit("meter.power")
        elif store:
            store.lose_frames(only_one={"loses-frame": True, "loses-frames": False}[how])
        self.last_upset = time.monotonic()

    def transcript(self):
        return "".join(
            f"--- {command}, status {command.status}\n{command.output()[-400:]}{command.errors()[-1500:]}"
            for command in self.commands
        )

    def close(self):
        self.processes.kill_all()
        self.truth.close()
        for store in self.stores:
            store.close()
        self.disk.close()
