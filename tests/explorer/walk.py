"""Takes steps in a new lab, and checks the promises after each."""

import contextlib
import shutil
import signal
import tempfile
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

from broken import Broken
from claims import Claims
from processes import await_end
from records import Records
from safety import Safety
from values import Values
from wishes import Wishes
from world import SERVE, World, pauses

# A busy machine can make any one command time out.
TRIES = 3


@dataclass(frozen=True)
class Settings:
    programs: Path
    virtual: Path
    scratch: Path
    patience: float  # How long a state that must not last may do so. The exact deadlines have tests of their own.
    in_namespaces: bool
    verbose: bool


class Walk:
    def __init__(self, world):
        self.world = world
        self.wishes = Wishes(world)
        self.safety = Safety(world, self.wishes)
        values = Values(world)
        self.records = Records(world, values)
        self.claims = Claims(world, values, self.safety, self.records)
        world.observers += [self.wishes.update, self.safety.update, self.claims.update]
        world.before_typing = self.claims.before

    def take(self, step):
        """After a step that ends in `&`, the next follows before the bench has settled."""
        self.recover() if step == "recover" else self.world.take(step)
        self.check(settle=not step.endswith("&"))

    def check(self, settle=True):
        problem = self._look()
        for pause in pauses(self.world.settings.patience if settle else 0):
            if not problem:
                break
            time.sleep(pause)
            problem = self._look()
        if problem and settle and (problem := self._look()):
            raise problem

    def _look(self):
        world = self.world
        self.records.collect_reports()
        world.look()
        self.safety.judge_changes()
        while world.finished:
            command = world.finished.pop(0)
            self.claims.judge(command)
            if command.status > 0 and self.claims.must_succeed(command):
                self._insist(f"{command.verb} cannot read a sound store", command.words, command.folder, self._succeeds)
        self.records.judge()
        return self.safety.unsettled() or self.records.unsettled()

    def _succeeds(self, command):
        await_end(command.process.pid, self.world.settings.patience * 3)
        return command.process.poll() == 0

    def _insist(self, kind, words, folder, works):
        for _ in range(TRIES):
            command = self.world.type(words, folder)
            worked = works(command)
            self.world.look()
            if worked:
                return
            with contextlib.suppress(ValueError):
                self.world.finished.remove(command)
        raise Broken(kind, f"{command} says: {command.errors().strip()[-300:]}")

    def _eventually(self, condition):
        for pause in pauses(self.world.settings.patience * 3):
            self.world.look()
            if condition():
                return True
            time.sleep(pause)
        return False

    def recover(self):
        """A run survives a crash: on a bench with nothing wrong, one that was cut short goes on."""
        world = self.world
        world.look()
        store = world.store_at(world.data)
        if not store or not store.is_sound or world.faults:
            return
        gone = self.records.deleted_runs()
        runs = [
            run
            for run in store.runs.values()
            if run.kind == "plan"
            and run.number not in gone
            and (run.status == "interrupted" or (run.status == "running" and not world.processes.having("daemon")))
            and all(
                world.files.originals.get(name, text.decode()) == text.decode()
                for name, text in store.kept_files(run.number).items()
                if name.endswith(".yaml")
            )
        ]
        if not runs:
            return
        for process in (*world.processes.having("client"), *world.processes.having("daemon")):
            world.processes.signal(process, signal.SIGTERM)
        if not self._eventually(lambda: not world.processes.having("daemon")):
            raise Broken("a daemon does not end", "it was sent SIGTERM")

        def has_ended_or(condition):
            return lambda command: (
                self._eventually(lambda: command.status is not None or condition(command)) and not command.status
            )

        kind = "a run cannot be resumed"
        self._insist(kind, SERVE.split(), world.lab, has_ended_or(lambda command: command.output()))
        if world.kind.gates[0].has_watchdog:
            self._insist(kind, ["lightbench", "reset-interlock", "laser"], world.lab, self._succeeds)
        self._insist(kind, ["lightbench", "home", "stage", "rotator", "--force"], world.lab, self._succeeds)
        run = runs[-1].number
        if store.runs[run].status != "completed":
            goes_on = has_ended_or(lambda command: command.output() or "Operator" in command.errors())
            self._insist(kind, ["lightbench", "resume", str(run), "--json"], world.lab, goes_on)

    def finish(self):
        """Once everyone has gone home, the bench is dark and the store holds all that it ever did."""
        self.world.thaw()
        for process in (*self.world.processes.having("client"), *self.world.processes.having("daemon")):
            self.world.processes.signal(process, signal.SIGTERM)
        if not self._eventually(lambda: not self.world.processes.having("daemon")):
            raise Broken("a daemon does not end", "it was sent SIGTERM")
        self.check()
        self.records.judge(finally_=True)


@dataclass
class Outcome:
    steps_taken: int
    kind: str = ""  # Of the promise that was broken, if any.
    detail: str = ""
    transcript: str = ""


def walk(steps, settings):
    """The first step names the bench."""
    folder = Path(tempfile.mkdtemp(dir=settings.scratch))
    world = World(folder, steps[0].removeprefix("bench "), settings)
    outcome = Outcome(0)
    try:
        walking = Walk(world)
        for step in steps[1:]:
            outcome.steps_taken += 1
            walking.take(step)
        walking.finish()
    except Broken as broken:
        outcome.kind, outcome.detail = broken.kind, broken.detail
    except Exception:
        outcome.kind, outcome.detail = "the explorer itself failed", traceback.format_exc()
    finally:
        outcome.transcript = world.transcript() if settings.verbose else ""
        world.close()
        shutil.rmtree(folder)
    return outcome
