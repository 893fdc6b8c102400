"""The report serves any run."""

import re
from html.parser import HTMLParser

from imager import LIGHT, Imager

BENCH = {
    "devices": {
        "x": {"driver": "ideal-axis"},
        "y": {"driver": "ideal-axis"},
        "meter": {"driver": "ideal-meter"},
        "camera": {"driver": "ideal-camera"},
    }
}


class Page(HTMLParser):
    def __init__(self, lab, *runs):
        super().__init__()
        self.tags, self.text = [], ""
        lab.cli("report", *runs, "--out", lab.folder / "report.html")
        self.source = (lab.folder / "report.html").read_text()
        self.feed(self.source)

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data + "\n"


def span(points):
    return {"from": "0 um", "to": f"{points - 1} um", "points": points}


def test_a_large_raster_is_a_map_of_bounded_size(lab):
    lab.start_daemon(lab.write("bench.yaml", BENCH))
    lab.cli(
        "run",
        lab.write("plan.yaml", {"sweep": [{"y.position": span(350)}, {"x.position": span(400)}], "measure": ["meter"]}),
    )
    page = Page(lab, 1)
    assert "A map of meter." in page.source
    assert "399 um" in page.text
    assert len(page.source) < 200_000


def test_users_text_stays_text(lab):
    lab.start_daemon(lab.write("bench.yaml", BENCH))
    text = "</title><script>alert('x')</script> & \"more\""
    lab.run({"name": text, "note": text, "sweep": [{"x.position": span(3)}], "measure": ["meter", "camera"]})
    page = Page(lab, 1)
    assert "script" not in page.tags
    assert page.text.count(text) == 3
    assert "camera, point 2" in page.text
    assert "Simulated." in page.text


def test_points_with_no_scores_and_a_failed_run_are_explained(lab):
    Imager(lab, {}).start().calibrate("dark", "colour", "registration")
    plan = {"set": {**LIGHT, "object": "two"}, "sweep": [{"camera.exposure": ["0.3 ms", "100 ms"]}], "compare": True}
    lab.run({**plan, "results": {"flatness": "camera.mean / camera.peak"}})
    page = Page(lab, 4)
    assert any("flatness" in plot for plot in re.findall("<svg.*?</svg>", page.source, re.DOTALL))
    assert "1 of 2 points have no scores" in page.text
    assert "of the pixels clip" in page.text
    assert not re.search(r"\b(nan|inf)\b", page.text)

    lab.virtual.command("set laser interlock open")
    lab.refusal("run", lab.folder / "plan.yaml")
    assert re.search("It stopped short: .*interlock", Page(lab, 5).text)
