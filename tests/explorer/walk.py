"""Takes steps in a new lab, and checks the promises after each."""

import contextlib
import re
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
SHORTEST_TIMEOUT = 0.05  # Of any driver, in seconds.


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
        self._taken = []
        self.wishes = Wishes(world)
        self.safety = Safety(world, self.wishes)
        values = Values(world)
        self.records = Records(world, values)
        self.claims = Claims(world, values, self.safety, self.records)
        world.observers += [self.wishes.update, self.safety.update, self.claims.update]
        world.before_typing = self.claims.before

    def take(self, step):
        """After a step that ends in `&`, the next follows before the bench has settled."""
        self._taken.append(step)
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
        """Returns whether it worked. It may not have, if the machine was too busy for the emulators to answer."""
        truth, is_conclusive = self.world.truth, True
        for _ in range(TRIES):
            starved, began = truth.time_starved(), time.monotonic()
            command = self.world.type(words, folder)
            if works(command):
                return True
            starved = truth.time_starved() - starved
            is_conclusive &= starved < max(SHORTEST_TIMEOUT, 0.02 * (time.monotonic() - began))
            self.world.look()
            with contextlib.suppress(ValueError):
                self.world.finished.remove(command)
        if is_conclusive:
            raise Broken(kind, f"{command} says: {command.errors().strip()[-300:]}")
        return False

    def _eventually(self, condition):
        for pause in pauses(self.world.settings.patience * 3):
            self.world.look()
            if condition():
                return True
            time.sleep(pause)
        return False

    def _end_programs(self):
        world = self.world
        for process in (*world.processes.having("client"), *world.processes.having("daemon")):
            world.processes.signal(process, signal.SIGTERM)
        if not self._eventually(lambda: not world.processes.having("daemon")):
            raise Broken("a daemon does not end", "it was sent SIGTERM")

    def _resumable_runs(self, store):
        """Those that were cut short, and whose files had not been edited."""
        originals = self.world.files.originals.items()
        return [
            run.number
            for run in store.runs.values()
            if run.kind == "plan" and run.status != "completed" and run.number not in self.records.deleted_runs()
            if (kept := store.kept_files(run.number))
            and all(kept[name].decode() == text for name, text in originals if name in kept)
        ]

    def recover(self):
        """A run survives a crash: on a bench with nothing wrong any more, one that was cut short goes on."""
        world = self.world
        world.look()
        store = world.store_at(world.data)
        if not store or not store.is_sound or world.faults or not (runs := self._resumable_runs(store)):
            return

        def goes_on(command):
            # A run goes back to where it found the stage, and rightly refuses if a hand had put that out of bounds.
            was_jogged = any("_jog" in step for step in self._taken)
            is_refused = was_jogged and re.search("past its limits|keep-out zone", command.errors())
            return command.output() or "Operator" in command.errors() or is_refused

        def insist(line, is_done=lambda command: False):
            def works(command):
                self._eventually(lambda: command.status is not None or is_done(command))
                # No move takes a detour. So a person lifts the stage over a zone that homing has put in its way.
                if command.status == 1 and "would cross the keep-out zone" in command.errors():
                    world.type(["lightbench", "set", "stage.z=2.5mm"], world.lab)
                return command.status == 0 or is_done(command)

            return self._insist("a run cannot be resumed", line.split(), world.lab, works)

        # Faults that are still waiting for a message to strike.
        for instrument in world.truth.ports:
            world.truth.command(f"heal {instrument}")
        daemons = world.processes.having("daemon")
        is_fit = len(daemons) == len(world.stores) == 1 and daemons[0].words[1:] == SERVE.split()[1:]
        if not (is_fit and world.files.is_unedited_since(daemons[0].born_after) and world.is_ready(daemons[0])):
            self._end_programs()
            if not insist(SERVE, lambda command: command.output()):
                return
        chores = ["stop", *["reset-interlock laser"] * ("shutter" in world.kind.devices), "home stage rotator --force"]
        if all(insist(f"lightbench {chore}") for chore in chores) and store.runs[runs[-1]].status != "completed":
            insist(f"lightbench resume {runs[-1]} --json", goes_on)

    def finish(self):
        """Once everyone has gone home, the bench is dark and the store holds all that it ever did."""
        self.world.thaw()
        self._end_programs()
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
