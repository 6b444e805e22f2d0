"""The variables of an archive: their names, their CF attributes, and which sums each comes from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from toolbox.values import Map
from toolbox.values.raster.cf_names import VariableNames
from toolbox.values.raster.palette import assign_colours
from toolbox.values.raster.units import is_unit

DIMENSION, CELL_IDS, MAPPING = "cells", "cell_ids", "crs"
_SUMMED = {"cell_methods": "area: sum"}


class Column(NamedTuple):
    name: str
    attributes: dict[str, Any]
    row: int
    """Where its figures lie among the sums."""
    divisor: int | None = None
    """For a mean: where its area lies among the sums."""


class Columns:
    """The sums start with the area and the total of each measured layer. Those of classes follow."""

    def __init__(self, layers: Sequence[Map], codes: Mapping[Map, Sequence[int]]) -> None:
        """`codes` has those of each layer of classes or of support states."""
        self._names = VariableNames([DIMENSION, CELL_IDS, MAPPING])
        self.columns: list[Column] = []
        self.class_rows: dict[Map, list[int]] = {}
        """For each of a layer's codes, the row of the sums to which its area is added."""
        self.area_rows: dict[Map, int] = {}
        """For a layer of classes, the row to which all its areas are added."""
        measured = {layer: 2 * i for i, layer in enumerate(x for x in layers if not x.is_categorical)}
        self.rows = 2 * len(measured)
        supports: dict[Map, str] = {}
        for layer in layers:
            first = len(self.columns)
            if layer in measured:
                self._add_measured(layer, measured[layer])
            else:
                self.area_rows[layer] = self._add_area(layer, "area", "area that has data").row
                self._add_classes(layer, layer, codes[layer], "")
            own = self.columns[first:]
            if (states := layer.states) is not None:
                if states not in supports:
                    supports[states] = " ".join(self._add_classes(layer, states, codes[states], "support_"))
                for column in own:
                    column.attributes["ancillary_variables"] = supports[states]

    def _add_measured(self, layer: Map, row: int) -> None:
        unit = layer.units or ("1" if layer.holds == "truth" else None)
        of_total = {"units": "m2" if unit == "1" else f"({unit}) m2" if is_unit(unit) else f"{unit} m2"}
        total, mean = (of_total, {"units": unit}) if unit else ({}, {})
        self._add(layer, "total", "sum of value times area", _SUMMED | total, row + 1)
        self._add(layer, "mean", "mean by area", {"cell_methods": "area: mean"} | mean, row + 1, row)
        self._add(layer, "area", "area that has data", _SUMMED | {"units": "m2"}, row)

    def _add_classes(self, layer: Map, classes: Map, codes: Sequence[int], prefix: str) -> list[str]:
        """Codes that share a name share a variable, as they share a column in `raster.zonal`."""
        by_name: dict[str, Column] = {}
        colours = assign_colours(classes, codes)
        for code in codes:
            if (name := classes.class_name(code)) not in by_name:
                title = f"area of {prefix.replace('_', ' state ')}{name}"
                by_name[name] = self._add_area(layer, f"{prefix}{name}_area", title)
                by_name[name].attributes.update(class_name=name, class_codes=[], class_colour=colours[code])
            by_name[name].attributes["class_codes"].append(code)
        self.class_rows[classes] = [by_name[classes.class_name(code)].row for code in codes]
        return [column.name for column in by_name.values()]

    def _add_area(self, layer: Map, ending: str, title: str) -> Column:
        self.rows += 1
        return self._add(layer, ending, title, _SUMMED | {"units": "m2"}, self.rows - 1)

    def _add(
        self,
        layer: Map,
        ending: str,
        title: str,
        attributes: dict[str, Any],
        row: int,
        divisor: int | None = None,
    ) -> Column:
        about = {"long_name": f"{layer.label or layer.name}: {title}", "layer": layer.name}
        step = {f"layer_{fact}": value for fact, value in layer.step_facts().items() if value}
        place = {"grid_mapping": MAPPING, "coordinates": f"{CELL_IDS} {MAPPING}"}
        name = self._names.take(f"{layer.name}_{ending}")
        self.columns.append(Column(name, about | attributes | step | place, row, divisor))
        return self.columns[-1]
