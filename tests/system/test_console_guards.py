"""Who may reach the console, and what it leaves alone."""

import http.client
import json
import os
import signal
import socket
import stat
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import websocket
from benches import LIT, emulated_laser, ideal, line
from console import Refused, Tab, address_of, free_port, open_console, token_in
from virtual_bench import wait_until


@pytest.fixture
def link(lab):
    lab.start_daemon(ideal(lab))
    return open_console(lab)


def fetch(link, target="/", method="GET", **headers):
    connection = http.client.HTTPConnection(address_of(link), timeout=30)
    connection.request(method, target, headers=headers)
    return connection.getresponse()


def listeners(process):
    """Its TCP addresses, as the kernel writes them."""
    own = {os.readlink(each) for each in Path(f"/proc/{process.pid}/fd").iterdir() if each.exists()}
    tables = [path for name in ("tcp", "tcp6") if (path := Path("/proc/net", name)).exists()]
    rows = [row.split() for table in tables for row in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def has_ipv6():
    addresses = Path("/proc/net/if_inet6")
    return addresses.exists() and "0" * 31 + "1" in addresses.read_text()


def test_no_port_is_open_until_asked_and_then_only_on_loopback(lab):
    lab.start_daemon(ideal(lab))
    assert listeners(lab.daemon) == []
    link = open_console(lab)
    loopback = ["0100007F", *["0" * 24 + "01000000"] * has_ipv6()]
    assert listeners(lab.daemon) == [f"{address}:{urlsplit(link).port:04X}" for address in loopback]
    assert lab.cli("console", "--link").strip() == link

    tab = Tab(link)
    lab.cli("console", "--close")
    assert listeners(lab.daemon) == []
    with pytest.raises((websocket.WebSocketException, OSError)):
        tab.call("Bench/Status")
    assert token_in(lab.cli("console", "--link", "--port", urlsplit(link).port).strip()) != token_in(link)


def test_another_site_is_turned_away(link):
    port = urlsplit(link).port
    for host in (
        f"example.test:{port}",
        "127.0.0.1.example.test",
        f"localhost.:{port}",
        "a.lightbench.localhost.test",
        "",
    ):
        assert fetch(link, Host=host).status == 403
    others = ["http://example.test", "null", f"http://127.0.0.1:{port + 1}", f"https://127.0.0.1:{port}"]
    handshakes = [{"origin": origin} for origin in others]
    handshakes += [{"suppress_origin": True}, {"host": f"example.test:{port}", "origin": f"http://example.test:{port}"}]
    for handshake in handshakes:
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            Tab(link, **handshake)
    assert Tab(link, host="localhost:9000", origin="http://localhost:9000").name, "a tunnel may have another port"

    page = fetch(link)
    assert page.status == 200 and page.getheader("Access-Control-Allow-Origin") is None
    for rule in ("default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"):
        assert rule in page.getheader("Content-Security-Policy")
    assert fetch(link, method="POST").status == 405
    for target in ("/../console/key", "/%2e%2e/key", "//main.js", "/pages"):
        assert fetch(link, target).status == 404


def test_only_a_fresh_proof_of_the_token_is_let_in(lab, link):
    assert not Tab(link, token="0" * 64).name
    address = address_of(link)
    command = "1 Bench/Set\n" + json.dumps({"values": {"x.position": {"text": "5 um"}}})
    for answer in (token_in(link), Tab(link).proof, "", command):
        connection = websocket.create_connection(f"ws://{address}/calls", timeout=30, http_no_proxy=["*"])
        connection.recv()
        connection.send(answer)
        assert connection.recv_data()[0] == websocket.ABNF.OPCODE_CLOSE
    assert float(lab.cli("get", "x.position").split()[0]) == 0


def test_the_token_is_in_no_command_line_log_or_store(lab):
    lab.start_daemon(ideal(lab))
    opener = lab.write(
        "opener", f'#!/bin/sh\necho "$@" > {lab.folder}/given.new; mv {lab.folder}/given.new {lab.folder}/given'
    )
    opener.chmod(0o755)
    environment = {"PATH": os.environ["PATH"], "BROWSER": str(opener), "HOME": str(lab.folder)}
    said = "".join(lab.start("console", "--port", free_port(), env=environment).communicate())
    wait_until((lab.folder / "given").exists)
    link = lab.cli("console", "--link").strip()
    Tab(link).set({"x.position": "1 um"})

    page = lab.folder / ".cache" / "lightbench-console" / f"{urlsplit(link).port}.html"
    assert (lab.folder / "given").read_text() == f"{page}\n"
    assert token_in(link) not in said
    files = [path for path in lab.folder.rglob("*") if path.is_file()]
    holders = sorted(path for path in files if token_in(link).encode() in path.read_bytes())
    assert holders == [page, lab.data / "console" / "key"]
    for path in holders:
        assert [stat.S_IMODE(each.stat().st_mode) for each in (path.parent, path)] == [0o700, 0o600]


def test_a_port_that_was_taken_meanwhile_gets_no_old_token(lab, link):
    lab.daemon.terminate()
    lab.daemon.wait()
    with socket.create_server(("127.0.0.1", urlsplit(link).port)):
        lab.start_daemon(lab.folder / "bench.yaml")
        wait_until(lambda: "is taken" in lab.log())
        assert "--port" in lab.refusal("console", "--port", urlsplit(link).port)
        assert token_in(open_console(lab)) != token_in(link)


def test_a_token_is_void_once_its_daemon_has_gone(lab, link):
    lab.daemon.kill()
    lab.daemon.wait()
    lab.start_daemon(lab.folder / "bench.yaml")
    assert not Tab(link).name
    assert Tab(lab.cli("console", "--link").strip()).name


def test_the_restart_key_counts_only_once_no_page_can_be_talking_to_another_program(lab, link):
    restart_key = (lab.data / "console" / "key").read_text().split()[2]
    lab.daemon.kill()
    lab.daemon.wait()
    before_listening = time.monotonic()
    lab.start_daemon(lab.folder / "bench.yaml")
    wait_until(lambda: Tab(link, token=restart_key).name)
    assert time.monotonic() - before_listening > 2


@pytest.mark.skipif(not has_ipv6(), reason="loopback has no IPv6 address")
def test_a_port_that_is_taken_on_ipv6_alone_is_not_used(lab):
    lab.start_daemon(ideal(lab))
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as taken:
        assert "cannot listen" in lab.refusal("console", "--port", taken.getsockname()[1])


def test_a_tab_reads_no_file_deletes_nothing_and_survives_bad_requests(lab, link):
    tab = Tab(link)
    plan = lab.write("plan.yaml", line(3))
    with pytest.raises(Refused) as refusal:
        tab.call("Runs/Check", path=str(plan))
    assert refusal.value.args[0]["missing"] == str(plan)
    for method in ("Store/Delete", "Store/Backup", "Exchange/Export", "Console/Open", "Bench"):
        with pytest.raises(Refused, match="denied"):
            tab.call(method)
    for request in ("", "Bench/Status", "1 Bench/Get\n{", "1 Bench/Get\n" + "[" * 100_000, '1 Bench/Get\n{"x": 1}'):
        tab.socket.send(request)
        with pytest.raises(Refused, match="bad_input"):
            tab.receive()
    assert tab.call("Bench/Status")["process"] == lab.daemon.pid


def test_tabs_have_limits_and_leases_like_any_client(lab):
    lab.start_daemon(emulated_laser(lab, laser={"limits": {"power": {"max": "40 %"}}}))
    link = open_console(lab)
    first, second = Tab(link), Tab(link)
    with pytest.raises(Refused, match="out_of_range"):
        first.set({"laser.power": "50 %"})
    first.set(LIT)
    with pytest.raises(Refused, match=f"{first.name} has control"):
        second.set({"x.position": "1 um"})
    assert first.name in lab.refusal("set", "x.position", "1 um")
    second.call("Bench/Stop")
    assert not lab.virtual.state("laser")["lit"]


def test_stop_does_not_wait_behind_a_move(lab):
    lab.start_daemon(ideal(lab, x={"move_time": "200 s"}))
    tab = Tab(link := open_console(lab))
    tab.send("Bench/Set", values={"x.position": {"text": "1 um"}})
    wait_until(lambda: Tab(link).call("Bench/Status")["controller"] == tab.name)
    tab.send("Bench/Stop")
    with pytest.raises(Refused, match="stopped"):
        tab.receive()
        tab.receive()


def test_a_daemon_that_the_command_started_ends_with_it(lab):
    command = lab.start("console", "--link", "--port", free_port(), "--bench", ideal(lab))
    tab = Tab(command.stdout.readline().strip())
    process = tab.call("Bench/Status")["process"]
    command.send_signal(signal.SIGINT)
    assert command.wait(timeout=30) == 0
    assert not Path(f"/proc/{process}").exists()
