"""Gathers all that the applicability report says, in the pass that writes its rasters."""

import re
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from toolbox.plotting.cartography.design import Design
from toolbox.plotting.maps import make_figure
from toolbox.spatial.cell_picking import locate_centres
from toolbox.tools import ml
from toolbox.tools.cv.folds import Folds
from toolbox.tools.methods.disclosure import shorten
from toolbox.tools.methods.support import Reason, State
from toolbox.tools.report import hiding
from toolbox.tools.report.settings import Applicability
from toolbox.tools.report.thinned import gather_thinned
from toolbox.values import Block, Cells, Deferred, Grid, Support, Table, Tally
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.thinning import thin

CORRELATED = 0.8
_FIGURE = Design(support="both", width=260, dpi=200, font_size=10)
_WIDE = 2.2  # The two panels of a map that is so much wider than high stand one above the other.
_SAMPLED = ("support", "flags", "di", "analogue", "limiting")


def name_of(folds: Folds) -> str:
    """Describe the folds without the W of kNNDM's search, as the report measures W against its own map."""
    return re.sub(r"; W = [^)]*", "", folds.description)


def assign_compass_zones(grid: Grid, rows: Any, columns: Any) -> Any:
    """Find the ninth of the map in which each position lies, counted row by row from the north-west."""
    (west, south, east, north), (x, y) = grid.bounds, grid.coordinates(rows, columns)
    down = north - y if grid.is_placed else y
    return 3 * (3 * down / (north - south)).astype(int) + (3 * (x - west) / (east - west)).astype(int)


def _raise_to(floor: float, di: Cells) -> Cells:
    return np.ma.MaskedArray(np.maximum(di.data, floor), di.mask)


class ReportEvidence:
    def __init__(self, args: Applicability, label: Any, model: ml.SingleModel, rule: ml.Rule) -> None:
        self.args, self.label, self.model, self.rule = args, label, model, rule
        self.grid = grid = args.check()
        self.origin = rule.measure.records.origin
        predicting, self.assessing = args.map_member(label, model, rule, grid)
        self.cells = predicting.reader.cells
        if title := args.model.make_title(label):
            self.subject = f"the potential of {title}"
            self.prediction = replace(predicting.probabilities()[1], name=self.subject)
        elif model.needs_cutoff:
            self.subject = "relative suitability"
            self.prediction = replace(predicting.probabilities()[model.target.presence], name=self.subject)
        else:
            self.subject, self.prediction = model.target.name, predicting.map()
        self.title = args.title or f"Domain of applicability: {self.subject}"
        states, di = self.assessing.map("support"), self.assessing.map("di")
        self.is_exact = args.locations == "exact"
        self.described = rule.description() if self.is_exact else rule.describe_publicly()
        self.floor = 0.0 if self.is_exact else hiding.choose_floor(rule, args.predictors, grid, self.cells)
        self.di = di.remake(PerCell(partial(_raise_to, self.floor), di), name="dissimilarity index")

        self.step = 1
        while -(-grid.height // self.step) * -(-grid.width // self.step) > args.max_rows:
            self.step += 1
        self.coverage = self.assessing.tally(lambda found: found, by_predictor=True)
        self.thinned_states = gather_thinned(states)
        design = replace(_FIGURE, panels_across=2 if grid.width < _WIDE * grid.height else 1)
        figure = make_figure(self.prediction.with_support(Support(states)), design)
        self.zones = Tally([states], self._count_zones, lambda parts: np.sum(parts, axis=0))
        self.analogues = Tally([states], self._sample, self._tabulate_analogues)
        self.sites = (
            self.rule.analogues.tally_sites(self.assessing.map("analogue"))
            if "site" in self.origin.tags
            else None
        )
        self.picture = Deferred(lambda: figure.get().encode("png"))
        self.assessing.tallies = [
            *self.assessing.tallies,
            self.coverage,
            self.thinned_states,
            figure,
            self.zones,
            *filter(None, [self.sites]),
        ]

    def find_correlated_groups(self) -> list[list[str]]:
        """Find the groups of strongly correlated predictors, among the numeric ones in the distance."""
        from scipy.sparse.csgraph import connected_components

        numbers, records = self.rule.measure.space.numbers, self.rule.measure.records
        if len(numbers) < 2:
            return []
        count, group = connected_components(np.abs(np.corrcoef(records.values[numbers])) >= CORRELATED)
        groups = [
            [records.names[j] for j, g in zip(numbers, group, strict=True) if g == i] for i in range(count)
        ]
        return [names for names in groups if len(names) > 1]

    def as_json(self) -> dict[str, Any]:
        measure, quantiles = self.rule.measure, [0, 0.05, 0.25, 0.5, 0.75, 0.9, 0.95, 1]
        schema = [
            {
                "name": p.name,
                "type": "categorical" if p.levels else "number",
                "units": p.units,
                "levels": p.list_level_names() or None,
            }
            for p in measure.records.predictors
        ]
        found = np.quantile(self.rule.training_di, quantiles).tolist()
        sizes = {
            "held_out": np.bincount(measure.folds.fold),
            "trained_on": len(measure.records) - np.diff(measure.folds.starts),
        }
        folds = self.described["folds"] | {
            name: {"least": int(n.min()), "most": int(n.max())} for name, n in sizes.items()
        }
        return {
            "target": asdict(self.model.target),
            "predictors": schema,
            **self.described,
            "folds": folds,
            "locations": self.args.locations,
            "di_floor": self.floor,
            "threshold_method": "min(Q3 + 1.5 IQR, maximum) of the training DI across folds",
            "training_di_quantiles": dict(
                zip(map(str, quantiles), found if self.is_exact else map(shorten, found), strict=True)
            ),
            "correlated_groups": self.find_correlated_groups(),
            "coverage": self.coverage.get().as_json(),
            "nearest_analogue_step": self.step,
            "model": self.model.settings,
            "versions": self.model.versions,
        }

    def _count_zones(self, block: Block) -> Any:
        """Count the cells that are outside, in each ninth of the map."""
        rows, columns = np.nonzero(block.read(self.assessing.map("support")).data == State.outside)
        zones = assign_compass_zones(
            self.grid, rows + block.window.top + 0.5, columns + block.window.left + 0.5
        )
        return np.bincount(zones, minlength=9)

    def _sample(self, block: Block) -> list[Any]:
        rows, columns = np.ogrid[block.window.slices]
        layers: list[Any] = [
            rows * self.grid.width + columns,
            *(block.read(self.assessing.map(n)).data for n in _SAMPLED),
        ]
        kept = [thin(layer, block.window, self.step) for layer in layers]
        has_data = kept[1] != State.no_data
        return [layer[has_data] for layer in kept]

    def _tabulate_analogues(self, parts: list[list[Any]]) -> Table:
        order = np.argsort(np.concatenate([part[0] for part in parts]))
        cell, state, flags, di, analogue, limiting = (
            np.concatenate(layer)[order] for layer in zip(*parts, strict=True)
        )
        places = locate_centres(self.grid, cell)
        reasons = {
            bits: " ".join(r.name for r in Reason if r.bit & bits) or "none" for bits in np.unique(flags)
        }
        di, measured = np.maximum(di, self.floor), places if self.is_exact and self.grid.is_placed else None
        rows = pd.DataFrame(
            {
                "unit": cell,
                "x": places.xy[0],
                "y": places.xy[1],
                "support": pd.Series(state).map({int(s): s.name for s in State}),
                "di": di,
                "distance": di * self.described["mean_distance"],
                "analogue": analogue,
                **self.rule.analogues.make_columns(np.ma.MaskedArray(analogue), measured),
                "limiting": np.array([*self.rule.names, None], object)[limiting],
                "reasons": pd.Series(flags).map(reasons),
            }
        )
        return rows if self.is_exact else hiding.hide_nearest(rows, self.floor)
