"""A quick look at one result of a run."""

from typing import Any

import numpy as np
import xarray as xr

from .display import unit_for
from .errors import BadInput, NotFound

_READINGS = (".power", ".rate", ".mean")
_MOST_PANELS = 12
_PANELS_A_ROW = 3


def _own_axis(data: xr.Dataset, name: str) -> str | None:
    """That of a spectrum or trace."""
    return next((str(dimension) for dimension in data[name].dims if dimension not in data["point"].dims), None)


def _rank(data: xr.Dataset, name: str) -> tuple[int, int]:
    """A comparison's score, the user's own results in their order, spectra, the usual readings, and fits last."""
    stem, order = name.partition("@")[0], list(data).index(name)
    if stem == "pcc_capture_twin":
        return 0, order
    if not set(data["point"].dims) <= set(data[name].dims):
        return 8, order
    # Every camera gets a few levels, which nobody asked for.
    if data[name].attrs.get("derived") and f"{stem.partition('.')[0]}.exposure" not in data.variables:
        return (2 if stem.endswith((".x", ".y")) else 1), order
    if _own_axis(data, name):
        return 3, order
    return next(((4 + place, order) for place, ending in enumerate(_READINGS) if stem.endswith(ending)), (7, -order))


def _default_result(data: xr.Dataset) -> str:
    names = [str(name) for name, values in data.items() if values.dtype.kind == "f" and values.ndim]
    if not names:
        raise NotFound("the run has no numbers to plot.")
    # A source's power is a setting, and stays the same.
    varying = [name for name in names if _own_axis(data, name) or data[name].max() > data[name].min()] or names
    return min(varying, key=lambda name: _rank(data, name))


def _in_usual_unit(name: str, values: xr.Variable) -> xr.Variable:
    if values.dtype.kind != "f" or "units" not in values.attrs:
        return values
    symbol, size = unit_for(name, values.values, values.attrs["units"])
    scaled = values.values / size
    # A legend shows a coordinate with all its digits.
    rounded = np.vectorize(lambda number: float(f"{number:.12g}"), [float])(scaled) if values.size < 1000 else scaled
    return xr.Variable(values.dims, rounded, {"units": symbol})


def _for_people(values: xr.DataArray) -> xr.DataArray:
    """In the usual units, with one coordinate for each dimension.

    Matplotlib needs distinct labels, which the parameters of one sweep entry give together.
    """
    coordinates = {}
    for dimension in (each for each in values.dims if each in values.coords):
        along = {str(name): each.variable for name, each in values.coords.items() if each.dims == (dimension,)}
        along = {
            name: _in_usual_unit(name, each) for name, each in along.items() if name != "point" or name == dimension
        }
        coordinates[dimension] = along[str(dimension)]
        if values[dimension].dtype == object:
            texts = [
                [f"{cell} {each.attrs.get('units', '')}".strip() for cell in each.values] for each in along.values()
            ]
            # Matplotlib would read what stands between two dollar signs as a formula.
            labels = [", ".join(parts).replace("$", r"\$") for parts in zip(*texts, strict=True)]
            coordinates[dimension] = xr.Variable(dimension, labels)
    return xr.DataArray(_in_usual_unit(str(values.name), values.variable), coordinates, name=values.name)


def _draw(values: Any, own_axis: str | None, options: dict[str, Any]) -> Any:
    numeric = [dimension for dimension in values.dims if values[dimension].dtype.kind in "fi"]
    if len(numeric) == 2 and min(values.shape) > 5:
        return values.sortby(numeric).plot.pcolormesh(**options).axes
    x = own_axis or max(numeric or reversed(values.dims), key=values.sizes.get)
    return (values.sortby(x) if numeric else values).plot.line(x=x, **{"marker": ".", **options})[0].axes


def _draw_panels(values: Any, own_axis: str | None, figure: Any, options: dict[str, Any]) -> Any:
    """One for each value of the shortest dimension, all on one scale."""
    across = options.pop("col", None) or min((each for each in values.dims if each != own_axis), key=values.sizes.get)
    if (count := values.sizes[across]) > _MOST_PANELS:
        raise BadInput(
            f"{values.name} would need {count} panels. Choose a slice with to_xarray()['{values.name}'].sel()."
        )
    rows, columns = -(-count // _PANELS_A_ROW), min(count, _PANELS_A_ROW)
    figure.set_size_inches(options.pop("figsize", (4.2 * columns, 3.4 * rows + 0.3)))
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for panel in panels[count:]:
        panel.remove()
    for place, panel in enumerate(panels[:count]):
        _draw(values.isel({across: place}, drop=True), own_axis, {**options, "ax": panel})
        for mesh in () if options.keys() & {"vmin", "vmax", "norm"} else panel.collections:
            mesh.set_clim(values.min().item(), values.max().item())
        level = values[across].values[place]
        level = f"{level:g} {values[across].attrs.get('units', '')}" if isinstance(level, float) else level
        panel.set_title(f"{across} = {level}", fontsize="medium")
    return panels[:count]


def plot(data: xr.Dataset, name: str | None, figure: Any, options: dict[str, Any]) -> Any:
    """Draws in `figure`, unless that is None."""
    name = name or _default_result(data)
    if name not in data:
        raise NotFound(f"the run has no result '{name}'. It has {', '.join(map(str, data))}.")
    values: Any = data[name].drop_vars("time", errors="ignore")
    if values.ndim == 0:
        raise BadInput(f"{name} is one value for the whole run. to_xarray()['{name}'] has it.")
    if values.size == 0:
        raise NotFound("the run has no points to plot.")
    own_axis = _own_axis(data, name)
    values = values.mean("repeat", keep_attrs=True) if "repeat" in values.dims else values
    # The steps that serve as references have no scores.
    if "device" in values.coords and values["device"].ndim == 1 and values.notnull().any():
        values = values.dropna(values["device"].dims[0], how="all")
    values = _for_people(
        values.squeeze(drop=True) if values.size > 1 else values.isel(dict.fromkeys(values.dims[:-1], 0))
    )
    if values.ndim > 3:
        raise BadInput(f"{name} varies along {values.ndim} axes. Choose a slice with to_xarray()['{name}'].sel().")
    title = f"Run {data.attrs['run']}: {data.attrs.get('name', '')}" + " (virtual)" * data.attrs["is_virtual"]
    if values.ndim == 3:
        from matplotlib import pyplot

        figure = figure or pyplot.figure(layout="constrained")
        figure.suptitle(title, parse_math=False)
        return _draw_panels(values, own_axis, figure, dict(options))
    axes = _draw(values, own_axis, {"ax": figure.subplots(), **options} if figure else options)
    axes.set_title(title, parse_math=False)
    return axes
