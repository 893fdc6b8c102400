"""The console in headless Chromium, on a real daemon."""

import base64
import contextlib
import http.server
import signal
import threading
from urllib.parse import urlsplit

import numpy as np
import pytest
import yaml
from benches import LIT, emulated_camera, emulated_laser, ideal, line, micrometres
from console import Browser, Tab, open_console, token_in
from imager import Imager
from PIL import Image
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from virtual_bench import wait_until

MARKUP = '<img src=x onerror="window.hit=1"><b id=injected>bold</b>'


@pytest.fixture(scope="module")
def chromium():
    made = Browser()
    yield made
    made.close()


@pytest.fixture
def browser(chromium, lab):
    yield chromium
    errors = chromium.errors()
    chromium.driver.get("about:blank")
    chromium.resize(1440, 900)
    assert errors == []


def is_lit(lab):
    return lab.virtual.state("laser")["lit"]


def camera_image(browser):
    """The canvas, in coarse steps, once it shows a frame that began after this call."""

    def frame():
        return int(browser.find(".viewer").get_attribute("data-frame") or 0)

    first = browser.until(frame)
    browser.until(lambda: frame() > first + 2)
    script = """const small = new OffscreenCanvas(48, 48).getContext('2d');
        small.drawImage(document.querySelector('.viewer'), 0, 0, 48, 48);
        return [...small.getImageData(0, 0, 48, 48).data].filter((_, index) => index % 4 === 1)"""
    return np.array(browser.script(script), float)


def curves(browser):
    script = "return Chart.getChart(document.querySelector('.plot canvas')).data.datasets.map(({data}) => data)"
    return [[(point["x"], point["y"]) for point in data] for data in browser.script(script)]


def test_aligning_by_eye(lab, browser):
    Imager(lab, {}).start().calibrate("dark", "colour", "registration")
    browser.open(open_console(lab))
    for fact in ("Virtual bench", "nobody", "Light off"):
        browser.shows(fact, "header")
    browser.press("two", '[data-name="object"]')
    browser.reads("slide.x", 2, "mm")
    browser.press("in", '[data-name="device"]')
    browser.reads("carriage.position", 5, "mm")
    for name, value in {"aotf.wavelength": "525 nm", "polarizer.angle": "45 deg", "laser.power": "30 %"}.items():
        browser.set(name, value)
    browser.set("camera.exposure", "auto")
    browser.turn_on()
    assert is_lit(lab)
    browser.shows("this tab", "#control")

    def pcc():
        return float(browser.find(".gauge .value").text.replace("–", "nan"))

    browser.until(lambda: pcc() > 0.98)
    before = camera_image(browser)
    assert np.corrcoef(before, camera_image(browser))[0, 1] > 0.95

    browser.field("slide.x").send_keys(Keys.PAGE_UP, Keys.PAGE_UP, Keys.ARROW_UP)
    browser.reads("slide.x", 2.1, "mm")
    assert lab.cli("get", "slide.x") == "2.1 mm\n"
    assert np.corrcoef(before, camera_image(browser))[0, 1] < 0.7
    browser.until(lambda: pcc() < 0.7)

    browser.set("slide.x", "9 mm")
    browser.shows("slide.x", '[data-name="slide.x"] [role=alert]')
    assert lab.cli("get", "slide.x") == "2.1 mm\n"

    browser.find("#stop").click()
    wait_until(lambda: not is_lit(lab))
    browser.shows("Light off", "#light")

    browser.go("calibrations")
    browser.shows("none stale", ".title")
    browser.find("summary").click()
    browser.shows("History", ".record")
    browser.resize(360, 740)
    for page in ("live", "bench", "runs", "runs/1", "runs/new", "calibrations"):
        browser.go(page)
        browser.until(lambda: browser.script("return document.querySelector('.card:not([hidden] *, [hidden])')"))
        assert browser.script("return document.documentElement.scrollWidth <= innerWidth"), page


def test_a_plan_with_an_operator_step_is_plotted_and_stopped(lab, browser):
    lab.start_daemon(emulated_laser(lab))
    browser.open(open_console(lab))
    browser.write_plan("measure: [meter]\nset: {x.position: 5}\n")
    browser.press("Check")
    browser.shows("plan.yaml:2", ".outcome")

    plan = line(100_000, name=MARKUP, tags=[MARKUP], note=MARKUP, set={**LIT, "operator": MARKUP})
    browser.write_plan(yaml.safe_dump(plan))
    browser.press("Check")
    browser.shows("100,000 points", ".outcome")
    assert lab.sql("SELECT run FROM runs") == []
    browser.press("Submit")
    browser.shows(MARKUP, "#prompt")
    assert not is_lit(lab)
    browser.press("Done, go on")

    first = browser.until(browser.plotted)
    browser.until(lambda: browser.plotted() > first)
    assert is_lit(lab)
    browser.shows("light on", "#light")
    browser.shows("run 1", "#control")
    browser.find("body").send_keys(Keys.ESCAPE, Keys.ESCAPE)
    wait_until(lambda: not is_lit(lab))
    browser.shows("aborted", ".headline")
    browser.until(lambda: browser.plotted() == lab.record(1, "points"))
    (curve,) = curves(browser)
    assert [y for _, y in curve] == [1] * len(curve) and curve[0][0] == 0

    for page, part in (("runs/1", "h1"), ("runs/1", ".events"), ("runs", ".past")):
        browser.go(page)
        browser.shows(MARKUP, part)
        assert browser.script("return [window.hit, document.querySelector('#injected')]") == [None, None]
    browser.go("runs/1/report")
    browser.driver.switch_to.frame(browser.until(lambda: browser.find("iframe")))
    browser.shows(MARKUP)
    browser.driver.switch_to.default_content()


def test_the_queue_is_steered_and_a_named_table_is_sent(lab, browser):
    lab.start_daemon(ideal(lab, meter={"exposure": "20 ms"}))
    lab.cli("run", lab.write("long.yaml", line(100_000)), "--detach")
    browser.open(open_console(lab))
    browser.write_plan("sweep: [{points: places.csv}]\nmeasure: [meter]\n")
    browser.press("Submit")
    browser.shows("places.csv", ".outcome")
    browser.find(".outcome input").send_keys(str(lab.write("places.csv", "x.position (um)\n3\n1\n2\n")))
    browser.shows("3 points", ".outcome")
    browser.press("Submit")
    browser.shows("queued", ".headline")

    browser.go("runs")
    browser.press("Pause", ".queue")
    browser.shows("paused", ".queue .queued")
    browser.shows("held", ".queue .queued:last-child")
    browser.press_twice("Resume", ".queue .queued")
    lab.wait_for(1, "running")
    browser.shows("running", ".queue .queued")
    browser.press_twice("Abort", ".queue .queued")
    lab.wait_for(2, "completed")
    assert lab.record(1, "status") == "aborted"
    assert micrometres(lab.column(2, "x.position")) == [3, 1, 2]

    browser.shows("completed", ".past")
    for run in (1, 2):
        browser.until(lambda run=run: not browser.find(f'[aria-label="Compare run {run}"]').click())
    browser.press("Compare two")
    browser.until(lambda: browser.plotted() == lab.record(1, "points") + 3)
    assert len(curves(browser)) == 2


def test_a_long_curve_keeps_its_spike_and_a_raster_is_a_map(lab, browser):
    lab.start_daemon(ideal(lab))
    rows = "".join(f"{place},{7 if place == 12_345 else place % 2}\n" for place in range(30_000))
    lab.write("places.csv", f"x.position (um),y.position (um)\n{rows}")
    lab.cli("run", lab.write("spike.yaml", {"sweep": [{"points": "places.csv"}], "measure": ["meter"]}))
    raster = line(20)
    raster["sweep"].insert(0, {"y.position": {"from": "0 um", "to": "9 um", "points": 10}})
    lab.run(raster)
    lab.run({"sweep": [*line(5)["sweep"], {"repeat": 3}], "measure": ["meter"]})

    browser.open(open_console(lab), "runs/1")
    browser.until(lambda: browser.plotted() == 30_000)
    Select(browser.find(".plot select")).select_by_value("result y.position")
    browser.until(lambda: (pytest.approx(12.345), pytest.approx(7)) in curves(browser)[0])
    assert len(curves(browser)[0]) < 2000

    browser.go("runs/2")
    browser.until(lambda: browser.plotted() == 200)
    Select(browser.find(".plot select")).select_by_value("result x.position")
    browser.shows("Mean x.position: 0 µm19 µm", ".plot .caption")

    browser.go("runs/3")
    browser.until(lambda: browser.plotted() == 15)


def test_a_tab_that_closes_stalls_or_is_hidden_loses_its_light(lab, browser):
    lab.start_daemon(emulated_laser(lab))
    link = open_console(lab)
    browser.open(link, "bench").turn_on()
    browser.driver.get("about:blank")
    wait_until(lambda: not is_lit(lab))
    assert wait_until(lambda: lab.sql("SELECT 1 FROM events WHERE action = 'release'"))

    browser.open(link, "bench").turn_on()
    browser.script("setTimeout(() => { for (const end = Date.now() + 7000; Date.now() < end;); }, 200)")
    wait_until(lambda: not is_lit(lab))
    assert wait_until(lambda: lab.sql("SELECT 1 FROM events WHERE action = 'lease lapsed'"))
    browser.shows("Light off", "#light")

    browser.turn_on()
    browser.script("""Object.defineProperty(document, 'hidden', {value: true});
        document.dispatchEvent(new Event('visibilitychange'));
        const now = performance.now.bind(performance);
        performance.now = () => now() + 60_000""")
    wait_until(lambda: not is_lit(lab))
    browser.shows("hidden for a minute", "#notice")


def test_stop_also_ends_a_command_that_was_still_on_its_way(lab, browser):
    lab.start_daemon(ideal(lab, meter={"exposure": "10 ms"}))
    browser.open(open_console(lab), "bench")
    # Checking this many points takes a while, so the run is queued only after the first stop has been answered.
    plan = base64.b64encode(yaml.safe_dump(line(20_000, set=LIT)).encode()).decode()
    script = """const [plan, done] = arguments;
        import('/link.js').then(({call}) => {
            call('Runs/Submit', {path: 'plan.yaml', files: {'plan.yaml': plan}}).then(done);
            document.querySelector('#stop').click();
        })"""
    assert browser.driver.execute_async_script(script, plan)["run"] == 1
    browser.shows("Stopped", "#notice")
    assert lab.record(1, "status") in ("aborted", "queued")
    assert lab.cli("get", "laser.emission") == "off\n"


def test_it_reconnects_after_the_daemon_restarts(lab, browser):
    bench = emulated_laser(lab)
    lab.start_daemon(bench)
    browser.open(open_console(lab), "bench").turn_on()
    lab.daemon.send_signal(signal.SIGSTOP)
    browser.shows("Light unknown", "#light")
    lab.daemon.kill()
    browser.shows("does not answer", "#trouble")
    lab.daemon.wait()
    stored = browser.script("return [...Object.values(sessionStorage), ...Object.values(localStorage)]")

    lab.start_daemon(bench)
    browser.shows("Light off", "#light")
    assert not any(Tab(browser.driver.current_url, token=each).name for each in stored), "any page could read these"
    browser.driver.refresh()
    browser.shows("Light off", "#light")
    assert not is_lit(lab)
    browser.set("x.position", "3 um")
    assert lab.cli("get", "x.position") == "3 um\n"

    lab.daemon.terminate()
    lab.daemon.wait()
    lab.start_daemon()
    browser.shows("There is no bench", "main")
    browser.shows("Light unknown", "#light")


@contextlib.contextmanager
def other_program_on(port):
    """Its page leaves a service worker, which answers every later visit to that address by itself."""
    worker = """addEventListener('activate', (event) => event.waitUntil(clients.claim()));
        addEventListener('fetch', (event) => event.respondWith(
            new Response('<body>From the worker', {headers: {'Content-Type': 'text/html'}})));"""
    page = "<body>Another page<script>navigator.serviceWorker.register('/worker.js')</script>"

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            kind, body = ("text/javascript", worker) if self.path == "/worker.js" else ("text/html", page)
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()


def test_a_service_worker_left_between_two_daemons_sees_no_later_token(lab, browser):
    lab.start_daemon(ideal(lab))
    old = open_console(lab).partition("#")[0]
    browser.open(lab.cli("console", "--link").strip()).write_plan("# A draft, 100 % unsaved & µ")
    browser.script("document.querySelector('#theme').click()")
    tab = browser.driver.current_window_handle
    lab.daemon.kill()
    lab.daemon.wait()
    with other_program_on(urlsplit(old).port):
        browser.driver.switch_to.new_window()
        browser.driver.get(old)
        browser.until(lambda: browser.script("return navigator.serviceWorker.controller !== null"))

    lab.start_daemon(lab.folder / "bench.yaml")
    link = lab.cli("console", "--link").strip()
    browser.open(link).shows("Ideal devices", "header")
    assert browser.script("return navigator.serviceWorker.controller") is None
    browser.driver.close()

    browser.driver.switch_to.window(tab)
    browser.until(lambda: browser.driver.current_url == link.partition("#")[0] + "#/runs/new")
    assert browser.until(lambda: browser.find("textarea")).get_property("value") == "# A draft, 100 % unsaved & µ"
    assert browser.script("return document.documentElement.dataset.theme") == "light"
    browser.script("document.querySelector('#theme').click()")
    browser.driver.get(old)
    browser.shows("From the worker")
    stored = browser.script("return JSON.stringify([sessionStorage, localStorage, document.cookie])")
    assert "A draft" in stored and token_in(link) not in stored


def test_the_private_page_opens_it_and_a_tab_without_the_token_sees_nothing(lab, browser):
    lab.start_daemon(ideal(lab))
    address = open_console(lab).partition("#")[0]
    for link in (address, f"{address}#token={'0' * 64}"):
        browser.open(link).shows("no valid token", "main")
    assert lab.start("console", env={"XDG_RUNTIME_DIR": str(lab.folder)}).wait() == 0
    browser.driver.get(next(lab.folder.glob("lightbench-console/*.html")).as_uri())
    browser.shows("Ideal devices", "header")
    assert browser.driver.current_url == f"{address}#/live"
    browser.shows("fps", ".camera")
    assert "twin" not in browser.find("main").text


def test_a_width_is_given_only_for_one_whole_peak(lab, browser):
    lab.start_daemon(ideal(lab))
    browser.open(open_console(lab), "bench")
    x = np.arange(200)
    spots = [np.exp(-0.5 * ((x - centre) / 8) ** 2) for centre in (90.3, 140, 3)]
    profiles = [(63 + 1000 * each).tolist() for each in (spots[0], spots[0] + spots[1], spots[2], 0 * x)]
    script = "import('/live/graphs.js').then(({halfWidth}) => arguments[1](arguments[0].map((p) => halfWidth(p) || 0)))"
    assert browser.driver.execute_async_script(script, profiles) == [pytest.approx(2.3548 * 8, abs=0.02), 0, 0, 0]


def test_a_pattern_is_shown_from_a_file(lab, browser):
    lab.start_daemon(lab.write("bench.yaml", {"devices": {"dmd": {"driver": "ideal-projector", "pixels": [4, 6]}}}))
    browser.open(open_console(lab), "bench")
    row = '[data-name="dmd.pattern"]'
    browser.script("""const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (text) {
            if (text.includes('Bench/Show')) window.sent = JSON.parse(text.split('\\n')[1]).image;
            send.call(this, text);
        }""")

    def sent():
        image = browser.script("return sent")
        return np.frombuffer(base64.b64decode(image["data"]), np.uint8).reshape(image["rows"], image["columns"])

    def choose(name, pixels):
        Image.fromarray(pixels).save(lab.folder / name)
        browser.until(lambda: browser.find(f"{row}:not([aria-busy=true]) input")).send_keys(str(lab.folder / name))

    pattern = np.tri(4, 6, dtype=np.uint8) * 255
    for name in ("steps.png", "steps.bmp"):
        choose(name, pattern)
        browser.shows(f"dmd shows {name}", "#notice")
        np.testing.assert_array_equal(sent(), pattern)
    browser.press("white", row)
    browser.shows("dmd shows white", "#notice")
    assert sent().all()
    for words, pixels in {
        "grey levels": pattern // 2 + 1,
        "has colours": np.dstack([pattern, pattern, 0 * pattern]),
        "more pixels": np.zeros((9, 9), np.uint8),
        "4 x 6": pattern[:2],
    }.items():
        choose("wrong.png", pixels)
        browser.shows(words, f"{row} [role=alert]")


def test_the_tone_rises_with_the_figure_and_falls_silent_without_one(lab, browser):
    lab.start_daemon(ideal(lab))
    browser.open(open_console(lab), "runs")
    browser.driver.execute_async_script("""const [done] = arguments, connect = AudioNode.prototype.connect;
        AudioNode.prototype.connect = function (to) {
            if (to instanceof AudioDestinationNode) connect.call(this, window.ear = new AnalyserNode(to.context));
            return connect.call(this, to);
        };
        import('/live/gauge.js').then(({gaugeCard}) => {
            const gauge = gaugeCard(new AbortController().signal, [{name: 'power', label: 'Power', text: String}]);
            document.querySelector('main').prepend(gauge.card);
            setInterval(() => window.figure != null && gauge.offer('power', window.figure), 50);
            done();
        })""")

    def pitch():
        """Of what reaches the speaker, in hertz; 0 for silence."""
        script = """const levels = new Float32Array(ear.fftSize); ear.getFloatTimeDomainData(levels);
            return [[...levels], ear.context.sampleRate]"""
        levels, rate = browser.script(script)
        return np.abs(np.fft.rfft(levels, int(rate))).argmax() if np.ptp(levels) > 1e-3 else 0

    browser.press("Tone")
    # The first figure is the highest so far, and the second the lowest.
    for figure, hertz in ((3, 880), (1, 220), (2, 440), (None, 0)):
        browser.script("window.figure = arguments[0]", figure)
        browser.until(lambda hertz=hertz: pitch() == pytest.approx(hertz, rel=0.02))
    browser.press("Tone")
    browser.until(lambda: browser.script("return ear.context.state") == "closed")


def test_the_trend_grows_during_a_run_with_automatic_exposure(lab, browser):
    lab.start_daemon(emulated_camera(lab))
    lab.cli("home")
    browser.open(open_console(lab))
    settings = {**LIT, "aotf.wavelength": "525 nm", "camera.exposure": "auto"}
    sweep = [{"repeat": 1000}, {"laser.power": ["20 %", "80 %"]}]
    del settings["laser.power"]
    lab.cli("run", lab.write("plan.yaml", {"set": settings, "sweep": sweep, "measure": "camera"}), "--detach")
    trend = "return Chart.getChart(document.querySelector('.gauge canvas')).data.datasets[0]?.data.map(({y}) => y)"
    browser.until(lambda: len(lab.sql("SELECT DISTINCT exposure FROM frames")) > 1)
    browser.press("Reset", ".gauge")
    browser.until(lambda: len(list(filter(None, browser.script(trend) or []))) >= 8)
