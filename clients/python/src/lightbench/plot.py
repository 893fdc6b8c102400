"""A quick look at one result of a run."""

from typing import Any

import xarray as xr

from .errors import BadInput, NotFound

_READINGS = (".power", ".rate", ".mean")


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


def _labelled(values: xr.DataArray, dimension: str) -> xr.DataArray:
    """Matplotlib needs distinct labels, which the parameters of one sweep entry give together."""
    along = [coordinate.values for coordinate in values.coords.values() if coordinate.dims == (dimension,)]
    if not along or values[dimension].dtype != object:
        return values
    return values.assign_coords({dimension: [", ".join(map(str, each)) for each in zip(*along, strict=True)]})


def plot(data: xr.Dataset, name: str | None, **options: Any) -> Any:
    name = name or _default_result(data)
    if name not in data:
        raise NotFound(f"the run has no result '{name}'. It has {', '.join(map(str, data))}.")
    values: Any = data[name].drop_vars("time", errors="ignore")
    if values.ndim == 0:
        raise BadInput(f"{name} is one value for the whole run. to_xarray()['{name}'] has it.")
    own_axis = _own_axis(data, name)
    values = values.mean("repeat", keep_attrs=True) if "repeat" in values.dims else values
    values = values.squeeze(drop=True) if values.size > 1 else values
    for dimension in values.dims:
        values = _labelled(values, dimension)
    if values.ndim > 2:
        raise BadInput(f"{name} varies along {values.ndim} axes. Choose a slice with to_xarray()['{name}'].sel().")
    numeric = [dimension for dimension in values.dims if values[dimension].dtype.kind in "fi"]
    if len(numeric) == 2 and min(values.shape) > 5:
        drawn = values.sortby(numeric).plot.pcolormesh(**options)
    else:
        x = own_axis or max(numeric or values.dims, key=values.sizes.get)
        drawn = (values.sortby(x) if numeric else values).plot.line(x=x, **{"marker": ".", **options})[0]
    title = f"Run {data.attrs['run']}: {data.attrs.get('name', '')}"
    drawn.axes.set_title(title + (" (virtual)" if data.attrs["is_virtual"] else ""), parse_math=False)
    return drawn.axes
