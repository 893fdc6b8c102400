"""Fields, searches that agree in every client, and a report of several runs."""

import base64
import csv
import datetime
import re
import statistics
import time
from pathlib import Path
from xml.etree import ElementTree

import lightbench
import pandas as pd
import pytest
from benches import ideal, line
from console import Browser, open_console
from lightbench.remote import Remote
from lightbench.run import Store
from lightbench.search import seconds_of
from selenium.webdriver.common.keys import Keys

TODAY = datetime.date.today()
DAY = datetime.timedelta(days=1)
SEARCHES = [
    ({"fields": {"sample": "W12"}}, [1]),
    ({"fields": {"sample": "w1?"}}, [1, 2]),
    ({"fields": {"sample": "W1*", "id": "a 7"}}, [2]),
    ({"fields": {"sample": "*"}}, [1, 2, 3]),
    ({"fields": {"sample": ""}}, [4]),
    ({"fields": {"sample": "W_2"}}, []),
    ({"fields": {"sample": "5%_?m"}}, [3]),
    ({"fields": {"sample": "old"}}, []),
    ({"name": "RASTER*"}, [1, 2]),
    ({"name": "raster"}, [1]),
    ({"text": "w13"}, [2]),
    ({"text": "du*ty"}, [4]),
    ({"text": "%"}, [3]),
    ({"text": "[a]"}, [3]),
    ({"tag": "night", "status": "completed"}, [2]),
    ({"since": str(TODAY - DAY), "until": str(TODAY + DAY)}, [1, 2, 3, 4]),
    ({"since": str(TODAY + 2 * DAY)}, []),
    ({"until": str(TODAY - DAY)}, []),
]


@pytest.fixture
def four_runs(bench, lab):
    bench.run(line(1, name="raster", fields={"sample": "old"}), fields={"sample": "W12"})
    lab.run(line(1, name="Raster 2", tags="night", fields={"sample": "W13"}), "--field", "id=a 7")
    bench.run(line(1, name="line [a]")).annotate(fields={"sample": "5%_µm"})
    bench.run(line(1, name="line", note="It was dusty", fields={"sample": "old"}))
    lab.cli("field", "4", "sample=")
    return bench


def test_every_client_finds_the_same_runs(four_runs, lab):
    browser = Browser()
    try:
        browser.open(open_console(lab), "runs")
        browser.shows("id=a 7", ".past")
        for search, wanted in SEARCHES:
            for store in (lightbench.open(lab.data), Store(Remote(four_runs._link))):
                assert [run.run for run in store.runs(**search)] == wanted, search

            text, fields = search.get("text", ""), search.get("fields", {})
            options = {key: value for key, value in search.items() if key not in ("text", "fields")}
            words = [f"--{key}={value}" for key, value in options.items()]
            words += [f"--field={key}={value}" for key, value in fields.items()]
            rows = lab.cli("runs", *words, *filter(None, [text])).splitlines()[1:]
            assert [int(row.split()[0]) for row in rows] == wanted, search

            dates = [options.pop(key, "") for key in ("since", "until")]
            typed = " ".join([text, *(f'{key}="{value}"' for key, value in (fields | options).items())])
            browser.script(
                "document.querySelectorAll('.title input').forEach((box, n) => box.value = arguments[n])", typed, *dates
            )
            listed = "return [...document.querySelectorAll('.past .number')].map((cell) => +cell.textContent).reverse()"
            browser.until(lambda wanted=wanted, listed=listed: browser.script(listed) == wanted)

        browser.go("runs/4")
        browser.until(lambda: not browser.find("[aria-label=Field]").send_keys("lot=9", Keys.ENTER))
        browser.shows("lot=9", ".headline")
        assert browser.errors() == []
    finally:
        browser.close()
    assert lab.sql("SELECT name, value FROM fields WHERE run IN (1, 4) ORDER BY run") == [
        ("sample", "W12"),
        ("lot", "9"),
    ]

    submitted = datetime.datetime.fromtimestamp(four_runs.attach(1).info.submitted)
    for moment in (f"{submitted:%Y-%m-%d}", f"{submitted:%Y-%m-%d %H:%M}", f"{submitted:%Y-%m-%dT%H:%M:%S}"):
        assert four_runs.runs(since=moment, until=moment)[0].run == 1
        assert lab.cli("runs", "--since", moment, "--until", moment).splitlines()[1].startswith("1 ")
    for wrong in ("2027-02-30", "04-01-27"):
        assert "not a date" in lab.refusal("runs", "--since", wrong)
    assert "cannot be the name" in lab.refusal("field", "1", "my sample=x")
    with pytest.raises(lightbench.BadInput, match="not a date"):
        four_runs.runs(since="yesterday")


def downloads(page, name):
    return [base64.b64decode(data).decode() for data in re.findall(f'download="{name}" href="[^,]*,([^"]*)"', page)]


def test_a_report_overlays_runs_with_their_spread_and_numbers(lab):
    with lightbench.connect(lab.data, bench=ideal(lab)) as bench:
        for sample, heights in {"<b>]]>": [1, 2, 4, 8], "W2": [3, 5, 9, 11]}.items():
            sweep = [{"y.position": [f"{height} um" for height in heights]}, *line(2)["sweep"]]
            plan = {"sweep": sweep, "measure": ["meter"], "results": {"far": "x.position + y.position"}}
            bench.run(plan, fields={"sample": sample, "lot": "7"})
        bench.run(line(2))
    lab.cli("report", "--field", "lot=7", "--out", "report.html")
    page = Path("report.html").read_text()
    assert "<b>]]>" not in page
    assert "Run 3" not in page

    numbers = downloads(page, "far.csv")[0]
    heading, *rows = csv.reader(numbers.splitlines())
    assert heading == ["series", "x.position (um)", "far (um)", "standard deviation"]
    assert [row[0] for row in rows] == ["1: <b>]]>"] * 2 + ["2: W2"] * 2
    assert list(map(float, rows[3][1:])) == pytest.approx([1, 8, statistics.stdev([3, 5, 9, 11])])
    drawing = ElementTree.fromstring(downloads(page, "far.svg")[0])
    assert drawing.find("{*}metadata").text == numbers
    assert "1: <b>]]>" in [label.text for label in drawing.findall("{*}text")]


def test_an_overlay_keeps_narrow_peaks_and_keeps_kinds_apart(lab):
    ways = {"forward": {"set": {"y.position": "1 um"}}, "backward": {"set": {"y.position": "2 um"}}}
    with lightbench.connect(lab.data, bench=ideal(lab, selectors={"way": ways})) as bench:
        sweep = [{"way": list(ways)}, {"repeat": 4}, *line(4000)["sweep"]]
        results = {"spike": "y.position * exp(-((x.position - 1234 um) / 0.1 um)^2)"}
        runs = [bench.run({"sweep": sweep, "results": results}, fields={"id": f"\x1b{n}"}) for n in (1, 2)]
        bench.report(runs, "report.html")
    page = Path("report.html").read_text()
    ElementTree.fromstring(downloads(page, "spike.svg")[0])
    _, *rows = csv.reader(downloads(page, "spike.csv")[0].splitlines())
    peaks = [(name.split(", ")[1], float(x), float(y)) for name, x, y, _ in rows if float(y) > 0.5]
    assert peaks == [("forward", 1.234, 1), ("backward", 1.234, 2)] * 2


def test_a_time_with_no_zone_is_local(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EAST-9")
        time.tzset()
        found = [seconds_of(moment, end=False) for moment in ("1970-01-02 09:00", pd.Timestamp("1970-01-02 09:00"))]
    time.tzset()
    assert found == [86400, 86400]


def test_a_report_overlays_spectra(lab):
    devices = {"spec": {"driver": "ideal-spectrometer", "pixels": 1500}}
    with lightbench.connect(lab.data, bench=lab.write("bench.yaml", {"devices": devices})) as bench:
        runs = [bench.run({"set": {"spec.exposure": time}, "measure": ["spec"]}) for time in ("1 ms", "2 ms")]
        bench.report(runs, "report.html")
        _, *rows = csv.reader(downloads(Path("report.html").read_text(), "spec-counts.csv")[0].splitlines())
        for run in runs:
            own = [float(row[2]) for row in rows if row[0].startswith(f"{run.number}:")]
            assert own == pytest.approx(run.to_xarray()["spec.counts"].values.ravel())


def test_a_map_downloads_with_its_numbers(bench):
    sweep = [{"y.position": {"from": "0 um", "to": "60 um", "points": 7}}, *line(2)["sweep"]]
    bench.run({"sweep": sweep, "results": {"far": "x.position + y.position"}}).report("report.html")
    page = Path("report.html").read_text()
    assert downloads(page, "far.csv")[0].splitlines()[-2:] == ["50,50,51", "60,60,61"]
    assert ElementTree.fromstring(downloads(page, "far.svg")[0]).find("{*}image") is not None
