"""A daemon that one command started, and another has joined."""

import json
from concurrent.futures import ThreadPoolExecutor

import lightbench
from benches import LIT, ideal, line
from virtual_bench import wait_until


def start_endless_run(lab):
    plan = lab.write("endless.yaml", line(1_000_000, set=LIT))
    owner = lab.start("run", plan, "--json", "--bench", ideal(lab, meter={"exposure": "20 ms"}))
    assert owner.stdout.readline()
    return owner


def wait_for_the_end(lab):
    wait_until(lambda: not (lab.data / "lightbench.sock").exists())


def test_a_guests_run_outlives_the_owner_but_the_owners_does_not(lab):
    owner = start_endless_run(lab)
    guest = lab.start("run", lab.write("plan.yaml", line(5)), "--json")
    lab.wait_for(2, "queued")
    owner.kill()
    output, errors = guest.communicate(timeout=100)
    assert [json.loads(each)["point"] for each in output.splitlines()] == [0, 1, 2, 3, 4], errors
    assert lab.record(1, "status") == "interrupted"
    wait_for_the_end(lab)


def test_a_detached_run_keeps_it_too(lab):
    owner = start_endless_run(lab)
    lab.cli("run", lab.write("plan.yaml", line(20)), "--detach")
    owner.kill()
    lab.wait_for(2, "completed")
    wait_for_the_end(lab)


def test_an_owner_does_not_wait_for_its_guests(lab):
    owner = start_endless_run(lab)
    with lightbench.connect(lab.data) as guest:
        lab.cli("abort")
        owner.communicate(timeout=100)
        assert guest.get("laser.emission") == "off"
    wait_for_the_end(lab)


def test_a_script_that_started_it_takes_its_light_with_it(lab):
    owner = lightbench.connect(lab.data, bench=ideal(lab))
    with lightbench.connect(lab.data) as guest:
        with owner:
            owner.set(LIT)
            assert guest.get("laser.emission") == "on"
        assert guest.get("laser.emission") == "off"
    wait_for_the_end(lab)


def test_commands_that_start_together_share_one(lab):
    bench = ideal(lab)
    commands = [lab.start("run", lab.write(f"{each}.yaml", line(3)), "--bench", bench) for each in range(4)]
    for command in commands:
        assert command.wait(timeout=100) == 0, command.stderr.read()
    assert lab.sql("SELECT status FROM runs") == [("completed",)] * 4


def test_scripts_that_start_together_share_one(lab):
    file = ideal(lab)
    with ThreadPoolExecutor() as pool:
        benches = list(pool.map(lambda _: lightbench.connect(lab.data, bench=file), range(3)))
    assert [bench.run(line(2), progress=False).number for bench in benches] == [1, 2, 3]
    for bench in benches:
        bench.close()
    wait_for_the_end(lab)
