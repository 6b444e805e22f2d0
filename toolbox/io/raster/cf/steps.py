"""Labels for the layers that lie along the other dimensions of an xarray variable: dates, levels or bands."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from toolbox.io.raster.cf.time_axes import read_times
from toolbox.io.raster.options import StackOptions

if TYPE_CHECKING:
    import xarray as xr


class Step(NamedTuple):
    """One layer of a variable."""

    position: tuple[int, ...]
    """Along each dimension that is not spatial."""
    labels: tuple[Any, ...]
    """Along those of them that have several steps."""
    when: Mapping[str, Any]
    """The facts of its time, if it has one."""
    band: Any
    """Its number or name among bands, if it is one."""

    @property
    def time(self) -> str | None:
        return self.when.get("time")


def steps_of(
    array: "xr.DataArray", spatial: tuple[Any, Any], beside: Mapping[Any, Any], options: StackOptions
) -> Iterator[Step]:
    """List the selected steps. `beside` has the data set's variables, such as the bounds of its times."""
    others = [name for name in array.dims if name not in spatial]
    times = {name: found for name in others if (found := read_times(array[name], beside))}
    labels = {
        name: [when["time"] for when in times[name]] if name in times else _list_labels(array, name)
        for name in others
    }
    along = "time" if "time" in times else next(iter(times), None)
    chosen = {
        name: range(array.sizes[name])
        if name == along
        else options.contents.choose_along(str(name), labels[name], options.select)
        for name in others
    }
    lone = {name: axis for name, axis in array.coords.items() if axis.ndim == 0}
    lone_time = next((found[0] for axis in lone.values() if (found := read_times(axis, beside))), {})
    band = next((lone[name].item() for name in ("band", "class") if name in lone), None)
    for position in product(*chosen.values()):
        own = {name: labels[name][at] for name, at in zip(others, position, strict=True)}
        shown = {name: label for name, label in own.items() if len(chosen[name]) > 1}
        when = times[along][position[others.index(along)]] if times else lone_time
        level = "_".join(str(label) for name, label in shown.items() if name != along)
        yield Step(
            position,
            tuple(shown.values()),
            when and when | {"level": level or None},
            next((label for name, label in own.items() if name not in times), band),
        )


def name_layer(array: "xr.DataArray", step: Step, long_name: Any, variables: int | None) -> str:
    """`variables` is how many the data set has, or None for an array on its own."""
    label = "_".join(map(str, step.labels))
    if variables:
        # A date or a text says enough, but a bare number does not.
        is_plain = variables == 1 and step.labels and isinstance(step.labels[0], str)
        return label if is_plain else "_".join(filter(None, [str(array.name), label]))
    if step.labels:
        is_listed = isinstance(array.attrs.get("long_name"), tuple | list)
        return str(long_name) if is_listed and long_name else label
    is_band = array.ndim > 2 and step.band is not None
    texts = (text for text in (step.band, array.name, long_name) if isinstance(text, str))
    return next(texts, str(step.band) if is_band else step.time or "map")


def _list_labels(array: "xr.DataArray", dimension: Any) -> list[Any]:
    """The values of a dimension's coordinate, or else numbers from 1."""
    if dimension not in array.coords:
        return list(range(1, array.sizes[dimension] + 1))
    values = array[dimension].to_numpy()
    if values.dtype.kind == "f":
        return [int(value) if value % 1 == 0 else float(str(value)) for value in values]
    return [value.decode() if isinstance(value, bytes) else value for value in values.tolist()]
