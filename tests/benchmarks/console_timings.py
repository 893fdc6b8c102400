"""The console in headless Chromium: the live view of a 16 MP camera, a million points plotted, and a run beside tabs.

PYTHONPATH=tests/system python tests/benchmarks/console_timings.py [live] [plot] [stall]
"""

import contextlib
import statistics
import sys
import tempfile
import time

from benches import ideal, line
from console import Browser, Tab, open_console
from lab import Lab
from selenium.webdriver.common.keys import Keys

SIXTEEN_MEGAPIXELS = [3496, 4656]

# Frames that reached the canvas, counted only when the browser then painted.
COUNT_FRAMES = """const [seconds, done] = arguments, viewer = document.querySelector('.viewer'), seen = new Set();
    const start = performance.now(), first = viewer.dataset.frame;
    const look = (now) => {
        if (viewer.dataset.frame !== first) seen.add(viewer.dataset.frame);
        if (now < start + 1000 * seconds) requestAnimationFrame(look); else done(1000 * seen.size / (now - start));
    };
    requestAnimationFrame(look)"""

# From following the link to the first paint with every point in the plot.
TIME_PLOT = """const [run, points, done] = arguments, start = performance.now();
    location.hash = `#/runs/${run}`;
    const look = () => requestAnimationFrame(document.querySelector('.plot')?.dataset.points == points ?
        () => done((performance.now() - start) / 1000) : look);
    look()"""


def live(lab, browser):
    lab.start_daemon(ideal(lab, camera={"pixels": SIXTEEN_MEGAPIXELS}))
    link = open_console(lab)
    tab, count, start = Tab(link), 60, time.perf_counter()
    for _ in range(count):
        tab.call("Live/View", side=700)
    print(f"16 MP, with no browser: {count / (time.perf_counter() - start):.0f} frames a second")
    browser.open(link, "live").shows("fps", ".camera")
    for zoom in (1, 8):
        print(f"16 MP, zoom {zoom}: {browser.driver.execute_async_script(COUNT_FRAMES, 4):.1f} frames a second")
        browser.find("body").send_keys(Keys.ADD * 3)


def plot(lab, browser):
    lab.start_daemon(ideal(lab))
    raster = line(1000)
    raster["sweep"].insert(0, {"y.position": {"from": "0 um", "to": "999 um", "points": 1000}})
    for plan in (line(1_000_000), raster):
        lab.cli("run", lab.write("plan.yaml", plan))
    browser.open(open_console(lab), "runs")
    for run, name in ((1, "curve"), (2, "map")):
        times = []
        for _ in range(5):
            times.append(browser.driver.execute_async_script(TIME_PLOT, run, 1_000_000))
            browser.go("runs")
        start = time.perf_counter()
        lab.column(run, "meter.power")
        print(
            f"a million points as a {name}: first {times[0]:.2f} s, median {statistics.median(times):.2f} s, "
            f"worst {max(times):.2f} s; one column through Python's sqlite3: {time.perf_counter() - start:.2f} s"
        )


def stall(lab, browser):
    lab.start_daemon(ideal(lab, camera={"pixels": [1024, 1024], "exposure": "5 ms"}))
    link = open_console(lab)
    plan = lab.write("plan.yaml", line(300, "camera"))

    def timed():
        start = time.perf_counter()
        lab.cli("run", plan)
        return time.perf_counter() - start

    times = {"no tab": [], "a watching tab": [], "stalled tabs": []}
    for _ in range(3):
        browser.driver.get("about:blank")
        times["no tab"].append(timed())
        browser.open(link, "live").shows("fps", ".camera")
        times["a watching tab"].append(timed())
        # One is held by a dialog. The other has asked for 40 MB, and reads none of it.
        browser.driver.execute_script("setTimeout(alert, 100)")
        time.sleep(0.3)
        deaf = Tab(link)
        for _ in range(20):
            deaf.send("Live/View")
        times["stalled tabs"].append(timed())
        deaf.socket.shutdown()
        browser.driver.switch_to.alert.accept()
    for name, each in times.items():
        ratio = statistics.median(each) / statistics.median(times["no tab"])
        print(f"300 frames with {name}: {statistics.median(each):.2f} s, {ratio:.2f} times as long")


if __name__ == "__main__":
    for measure in (live, plot, stall):
        if measure.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with (
                tempfile.TemporaryDirectory() as folder,
                contextlib.closing(Lab(folder)) as lab,
                contextlib.closing(Browser()) as browser,
            ):
                measure(lab, browser)
