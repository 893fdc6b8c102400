"""Hooks are told of runs and of the light, and can hold up neither."""

import contextlib
import http.server
import json
import os
import queue
import socket
import threading

import pytest
import yaml
from benches import LIT, emulated_laser, ideal, line
from virtual_bench import wait_until

NAME = 'a\'; touch pwned; $(touch pwned) `touch pwned` "µ"\n--help'
# Each call leaves one file, which appears whole.
KEEP = {"command": ["sh", "-c", 'printenv LIGHTBENCH_NAME > "name"; cat > "part$$" && mv "part$$" "news$$.json"']}


def heard(lab, count):
    wait_until(lambda: len(list(lab.folder.glob("news*.json"))) >= count, patience=40)
    return sorted((json.loads(path.read_text()) for path in lab.folder.glob("news*.json")), key=lambda n: n["time"])


def with_laser(lab, *hooks):
    bench = yaml.safe_load(emulated_laser(lab).read_text())
    return lab.write("bench.yaml", {**bench, "hooks": list(hooks)})


def hook_log(lab):
    with contextlib.suppress(FileNotFoundError):
        return (lab.data / "hooks.log").read_text()
    return ""


@pytest.fixture
def server():
    """It takes posts to /hook, and answers any other with an error."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/hook" and self.headers["Content-Type"] == "application/json":
                made.posts.put(body)
            self.send_response(200 if self.path == "/hook" else 500)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.posts, made.url = queue.Queue(), f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=[0.05], daemon=True).start()
        yield made
        made.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_a_name_arrives_as_data_although_the_daemon_ends_with_its_command(lab, server):
    lab.write("secret", f"{server.url}/hook\n")
    bench = ideal(lab, hooks=[KEEP, {"url_file": "secret"}])
    lab.run(line(3, name=NAME, tags="night"), "--bench", bench, "--field", "sample=W12")
    (news,) = heard(lab, 1)
    wanted = {"event": "ended", "run": 1, "name": NAME, "status": "completed", "points": 3, "tags": ["night"]}
    assert news.items() >= {**wanted, "fields": {"sample": "W12"}, "text": f"Run 1 ({NAME}) is completed."}.items()
    assert server.posts.get(timeout=30) == news
    assert (lab.folder / "name").read_text() == NAME + "\n"
    assert not (lab.folder / "pwned").exists()
    assert not [content for (content,) in lab.sql("SELECT bytes FROM contents") if server.url.encode() in content]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_hook_s_address_is_in_nothing_that_is_passed_on(lab, server, encoding):
    script = f"true 'it is long enough for YAML to fold, and has quotes' --url={server.url}/SECRET?key=1 \"$0\"\n"
    bench = ideal(lab, hooks=[{"url": f"{server.url}/hook"}, {"command": ["sh", "-c", script]}])
    bench.write_text(bench.read_text(), encoding)
    lab.start_daemon(bench)
    lab.cli("run", lab.write("plan.yaml", line(2, set={"operator": "Wait"})), "--detach")
    assert server.posts.get(timeout=30)["event"] == "waiting"
    lab.cli("pause", "1")
    lab.cli("resume", "1", "--detach")
    lab.cli("abort", "1")
    lab.cli("export", "1", lab.folder / "run.csv")
    kept = json.loads((lab.folder / "run.provenance.json").read_text())["bench_file"]["text"]
    assert yaml.safe_load(kept)["hooks"][0] == {"url": "https://withheld"}
    assert server.url not in kept
    assert "SECRET" not in kept
    assert not [content for (content,) in lab.sql("SELECT bytes FROM contents") if b"SECRET" in content]


def test_a_wait_a_failure_and_the_daemon_s_death_are_told(lab):
    lab.start_daemon(with_laser(lab, {**KEEP, "when": ["waiting", "failed"]}))
    lab.run(line(1))
    lab.cli("run", lab.write("hand.yaml", line(2, set={"operator": "Put in W12"})), "--detach")
    assert "Put in W12" in heard(lab, 1)[0]["text"]
    lab.cli("confirm")
    lab.wait_for(2, "completed")

    lab.virtual.command("set laser interlock open")
    lab.refusal("run", lab.write("lit.yaml", line(2, set=LIT)))
    assert "interlock" in heard(lab, 2)[1]["message"]

    lab.cli("run", lab.write("long.yaml", line(100_000)), "--detach")
    lab.wait_for(4, "running")
    lab.daemon.kill()
    told = [(news["event"], news["run"], news["status"]) for news in heard(lab, 3)]
    assert told == [("waiting", 2, "paused"), ("failed", 3, "failed"), ("failed", 4, "interrupted")]


def test_light_that_will_not_go_off_is_told_with_and_without_a_daemon(lab):
    lab.start_daemon(with_laser(lab, {**KEEP, "when": "light"}))
    lab.cli("run", lab.write("long.yaml", line(100_000, set=LIT)), "--detach")
    wait_until(lambda: lab.virtual.state("laser")["lit"])
    lab.virtual.command("unplug laser")
    assert "LIGHT MAY STILL BE ON" in heard(lab, 1)[0]["text"]
    lab.daemon.kill()
    assert "LIGHT MAY STILL BE ON" in heard(lab, 2)[1]["text"]


def test_hooks_that_hang_or_fail_hold_up_nothing(lab, server):
    """The hanging ones stay so until the test lets go, so whatever happens meanwhile has not waited for them."""
    os.mkfifo(lab.folder / "gate")
    gate = os.open(lab.folder / "gate", os.O_RDWR)
    with socket.create_server(("127.0.0.1", 0)) as silent, os.fdopen(gate):
        hooks = [
            {"command": ["sh", "-c", "exec < gate; echo hanging; cat; echo released"], "timeout": "10 min"},
            {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/", "timeout": "10 min"},
            {"command": ["sleep", "600"], "timeout": "0.2 s"},
            {"command": "false"},
            {"command": "./absent"},
            {"url": f"{server.url}/wrong"},
            KEEP,
        ]
        bench = with_laser(lab, *hooks)
        for _ in range(2):
            outcome = lab.attempt("run", lab.write("plan.yaml", line(2, set=LIT)), "--bench", bench, patience=100)
            assert outcome.returncode == 0
            assert "there is no program './absent'" in outcome.stderr
            assert not lab.virtual.state("laser")["lit"]
        assert [news["status"] for news in heard(lab, 2)] == ["completed"] * 2
        signs = ["hanging", "it took over 200 ms", "it exited with 1\n", "it exited with 127", "status 500"]
        wait_until(lambda: all(hook_log(lab).count(sign) == 2 for sign in signs))
        assert "released" not in hook_log(lab)
    wait_until(lambda: hook_log(lab).count("released") == 2)


def test_a_hook_that_prints_without_end_does_not_fill_the_disk(lab):
    lab.run(line(1), "--bench", ideal(lab, hooks=[{"command": "yes", "timeout": "0.3 s"}]))
    wait_until(lambda: "it took over 300 ms" in hook_log(lab))
    assert len(hook_log(lab)) < 70_000


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        ({"command": "mail -s done me"}, "no shell reads"),
        ({"command": "true", "url": "https://example.invalid"}, "just one of"),
        ({"url": "file:///tmp/x"}, "not a web address"),
        ({"command": "true", "when": "fails"}, "failed"),
    ],
)
def test_a_wrong_hook_is_refused(lab, hook, cause):
    assert cause in lab.refusal("devices", "--bench", ideal(lab, hooks=[hook]))


def test_a_plan_cannot_name_a_hook(lab):
    assert "hooks" in lab.refusal("run", lab.write("plan.yaml", line(1, hooks=[KEEP])), "--bench", ideal(lab))
