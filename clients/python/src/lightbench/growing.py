"""A plot that is drawn again as its run grows."""

import io
import sys
import time
from collections.abc import Callable
from typing import Any

from .errors import BadInput, NotFound

_SHORTEST_PAUSE = 0.5
#: Drawing takes at most this share of the time, however long the run becomes.
_SHARE_FOR_DRAWING = 0.2


class GrowingPlot:
    """In a notebook it replaces its own output, and elsewhere it has a window."""

    def __init__(self, draw: Callable[[Any], Any]) -> None:
        """`draw` fills a figure, and returns its axes."""
        from matplotlib import pyplot

        self._draw = draw
        self._figure = pyplot.figure(layout="constrained")
        self._due = 0.0
        self._output = None
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if hasattr(shell, "kernel"):
            # Otherwise the notebook would show it once more at the end of the cell.
            pyplot.close(self._figure)
            self._output = sys.modules["IPython"].display.display({"text/plain": ""}, raw=True, display_id=True)
        elif self._figure.canvas.required_interactive_framework:
            self._figure.show()

    def update(self) -> None:
        """Unless it was drawn a moment ago, or the run has nothing to show yet."""
        began = time.monotonic()
        if began < self._due:
            return
        try:
            self.finish()
        except (BadInput, NotFound):
            return
        self._due = began + max(_SHORTEST_PAUSE, (time.monotonic() - began) / _SHARE_FOR_DRAWING)

    def finish(self) -> Any:
        self._figure.clear()
        axes = self._draw(self._figure)
        if self._output is not None:
            # A notebook knows how to show a figure only under some of Matplotlib's backends.
            picture = io.BytesIO()
            self._figure.savefig(picture, format="png")
            self._output.update(sys.modules["IPython"].display.Image(picture.getvalue()))
        else:
            self._figure.canvas.draw_idle()
            self._figure.canvas.flush_events()
        return axes
