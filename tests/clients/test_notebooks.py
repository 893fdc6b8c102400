"""What a notebook shows and completes, through a real kernel."""

import shutil
from pathlib import Path

import lightbench
import matplotlib
import nbclient
import nbformat
import numpy as np
import pytest
from benches import ideal, line
from lab import ROOT
from lightbench.growing import GrowingPlot

COMPLETIONS = """
from IPython.core.completer import provisionalcompleter

with provisionalcompleter():
    for text in ("bench.pol", "bench.polarizer.an", "bench['laser.em", "point['gre"):
        print(*(each.text for each in get_ipython().Completer.completions(text, len(text))))
"""


def test_the_example_runs(lab):
    for name in ("notebook", "spectrum"):
        shutil.copytree(ROOT / "examples" / name, lab.folder / name)
    notebook = nbformat.read(lab.folder / "notebook" / "first.ipynb", 4)
    notebook.cells.insert(-1, nbformat.v4.new_code_cell(COMPLETIONS))
    pictures = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *more):
            if message["msg_type"] == "update_display_data":
                pictures.append(message["content"]["data"]["image/png"])
            return super().process_message(message, *more)

    Client(notebook, timeout=300, resources={"metadata": {"path": lab.folder / "notebook"}}).execute()
    nbformat.write(notebook, lab.folder / "executed.ipynb")
    bench, _, plot, run, point, runs, completions, _ = (cell.outputs for cell in notebook.cells if "outputs" in cell)
    for (output,), text in [(bench, "0 to 360 deg"), (run, "0 to 180 deg"), (point, "45 deg"), (runs, "sample=film 1")]:
        assert text in output.data["text/html"]
    assert [list(output.data).count("image/png") for output in plot] == [1]
    assert "10 µs to 60 s" in bench[0].data["text/html"]
    assert pictures
    assert "".join(output.text for output in completions).split() == ["polarizer", "angle", "laser.emission", "green"]


def test_a_plot_grows_while_its_run_goes_on(bench, monkeypatch):
    """The run gets its last point only once the first two are drawn, so no speed of the machine matters."""
    drawn = []

    def draw_and_go_on(plot, draw=GrowingPlot.finish):
        axes = draw(plot)
        drawn.append(axes.lines[0].get_xdata().size)
        if len(drawn) == 1:
            run.measure({"x.position": "3 um"})
            run.finish()
        return axes

    # The first plot's imports could keep the script from renewing its lease on a busy machine.
    bench.run(line(2)).plot("meter.power").figure.canvas.draw()
    monkeypatch.setattr(GrowingPlot, "finish", draw_and_go_on)
    run = bench.adaptive({"measure": ["meter"]})
    run.measure_batch([{"x.position": "1 um"}, {"x.position": "2 um"}])
    run.plot("meter.power", live=True)
    assert (drawn[0], drawn[-1]) == (2, 3)


def test_users_text_stays_text(bench):
    text = "<script>alert(1)</script>"
    run = bench.run(line(2, name=text, tags=text), fields={"sample": text})
    for shown in (run, bench.runs()):
        assert "<script" not in shown._repr_html_()
        assert shown._repr_html_().count("&lt;script&gt;") == 3


def test_attributes_set_only_through_a_call(bench):
    assert bench.x.position.set("5 um") == bench["x.position"].get() == bench.get("x.position")
    for owner, name in [(bench.x, "position"), (bench, "x")]:
        with pytest.raises(AttributeError, match="sets nothing"):
            setattr(owner, name, "6 um")
    assert not hasattr(bench, "polariser")


def test_an_error_in_a_dict_cites_its_key(bench):
    for plan, place in [
        ({"sweep": [{"y.position": ["0 um"]}, {"x.position": ["0 um", "5"]}]}, "['sweep'][1]['x.position'][1]"),
        ({"set": {"x.position": "1 um", "laser.power": "200 %"}}, "['set']['laser.power']"),
        ({"note": "two\nlines", "mesure": ["meter"]}, "['mesure']"),
    ]:
        with pytest.raises(lightbench.LightbenchError) as failure:
            bench.check(plan)
        assert str(failure.value).startswith(f"the dict's {place}: ")
        assert "script.yaml" not in str(failure.value)
    with pytest.raises(lightbench.BadInput, match=r"^the dict's \['results'\]\['twice'\]: "):
        bench.reprocess(bench.run(line(1)).number, results={"twice": "2 * meter.powr"})


def test_a_plot_takes_no_label_for_a_formula(lab):
    prices = {"$5^{ to $6": {"set": {"y.position": "1 um"}}, "free": {"set": {"y.position": "2 um"}}}
    with lightbench.connect(lab.data, bench=ideal(lab, selectors={"price": prices})) as bench:
        run = bench.run({"sweep": [{"price": list(prices)}, *line(3)["sweep"]], "measure": ["meter"]})
        figure = run.plot("meter.power").figure
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig("plot.svg")
    assert ">$5^{ to $6<" in Path("plot.svg").read_text()


def test_a_plot_has_usual_units_and_takes_three_axes(bench):
    sweep = [{"laser.power": ["10 %", "20 %"]}, {"y.position": ["0 mm", "1 mm", "2 mm"]}, *line(4)["sweep"]]
    run = bench.run({"sweep": sweep, "results": {"far": "(x.position + y.position) * laser.power"}})
    panels = run.plot("far")
    assert [panel.get_title() for panel in panels] == ["laser.power = 10 %", "laser.power = 20 %"]
    assert (panels[1].get_xlabel(), panels[1].get_ylabel()) == ("x.position [µm]", "far [µm]")
    assert panels[1].lines[2].get_ydata() == pytest.approx(0.2 * (2000 + np.arange(4)))
    assert len(run.plot("far", col="y.position")) == 3
    assert run.to_xarray()["far"].max() == pytest.approx(0.2 * 2003e-6)
