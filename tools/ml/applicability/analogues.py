"""What more is known of a cell's nearest training record: its id, its site and how far away it lies."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from toolbox.array_types import Ints
from toolbox.base import feedback
from toolbox.spatial.distances import Metric, can_measure
from toolbox.spatial.places import Places
from toolbox.tools.cv.origin import Origin
from toolbox.values import Block, Category, Cells, Deferred, Map, Operation, Table, Tally
from toolbox.values.per_cell import PerCell
from toolbox.values.table.columns import make_label_column


@dataclass(frozen=True, eq=False)
class Analogues:
    """Looks up training records. An `analogue` is the row of one in the table as it was passed."""

    origin: Origin

    def make_columns(self, analogue: Cells, places: Places | None) -> dict[str, Any]:
        found = {
            f"analogue_{role}": make_label_column(tag.labels, _look_up_tag(self.origin, role, analogue))
            for role, tag in self.origin.tags.items()
            if role != "group"
        }
        if self.origin.places and places and can_measure(self.origin.places, places):
            metres = _measure_metres(Metric(self.origin.places, places), self.origin, analogue, places)
            found["analogue_distance"] = metres.filled(np.nan)
        return found

    def make_maps(self, analogue: Map) -> dict[str, Map]:
        found = {}
        if "site" in self.origin.tags:
            legend = {i: Category(str(label)) for i, label in enumerate(self.origin.tags["site"].labels)}
            sites = PerCell(partial(_look_up_tag, self.origin, "site"), analogue)
            found["analogue_site"] = Map(
                sites, None, "analogue_site", np.dtype(np.int32), -1, categories=legend
            )
        if self.origin.places and analogue.grid.is_placed:
            found["analogue_distance"] = Map(
                _AnalogueDistance(self.origin, analogue),
                None,
                "analogue_distance",
                np.dtype(float),
                units="m",
                holds="values",
            )
        return found

    def count_by_site(self, analogue: Cells) -> Ints:
        """Count the analogues of each site. The last count is of records without a site."""
        sites = self.origin.tags["site"]
        positions = sites.positions[_to_record_positions(self.origin, analogue).compressed()]
        return np.bincount(positions % (len(sites.labels) + 1), minlength=len(sites.labels) + 1)

    def tally_sites(self, analogue: Map) -> Tally[Table]:
        return Tally(
            [analogue],
            lambda block: self.count_by_site(block.read(analogue)),
            lambda parts: self.make_site_table(np.sum(parts, axis=0)),
        )

    def make_site_table(self, counts: Ints) -> Table:
        """Tabulate the sites. The one that supplies most analogues comes first."""
        import pandas as pd

        sites = self.origin.tags["site"]
        records = np.bincount(sites.positions[sites.positions >= 0], minlength=len(sites.labels))
        shares = counts[:-1] / max(1, counts.sum())
        table = pd.DataFrame(
            {"site": sites.labels, "records": records, "analogues": counts[:-1], "share": shares}
        )
        table = table.sort_values("analogues", ascending=False, kind="stable", ignore_index=True)
        if counts[:-1].any():
            (feedback.warn if shares.max() > 0.5 else feedback.note)(self.describe_sites(table))
        return table

    @staticmethod
    def describe_sites(table: Table) -> str:
        site, share = table["site"][0], table["share"][0]
        if share > 0.5:
            return (
                f'One site, "{site}", supplies most analogues ({share:.0%}), '
                "so the support rests largely on it."
            )
        return f'No site supplies most analogues: the first is "{site}" with {share:.0%}.'


class _AnalogueDistance(Operation):
    def __init__(self, origin: Origin, analogue: Map) -> None:
        assert origin.places
        self.origin, self.grid, self.parents = origin, analogue.grid, [analogue]
        self.crs = self.grid.wkt
        # Only if this map is used must the coordinates be known as metres.
        self.metric = Deferred(
            partial(Metric, origin.places, Places(np.array(self.grid.sample_lattice()), self.crs))
        )

    def compute(self, block: Block, output: None) -> Cells:
        places = Places(self.grid.centres(block.window), self.crs)
        return _measure_metres(self.metric.get(), self.origin, block.read(self.parents[0]), places)


def _to_record_positions(origin: Origin, analogue: Cells) -> Cells:
    """Convert rows of the table as it was passed to positions among the records."""
    return np.ma.MaskedArray(np.searchsorted(origin.rows, analogue.filled(0)), np.ma.getmaskarray(analogue))


def _look_up_tag(origin: Origin, role: str, analogue: Cells) -> Cells:
    records = _to_record_positions(origin, analogue)
    positions = origin.tags[role].positions[records.data].astype(np.int32)
    return np.ma.MaskedArray(positions, records.mask | (positions < 0))


def _measure_metres(metric: Metric, origin: Origin, analogue: Cells, places: Places) -> Cells:
    assert origin.places
    records = _to_record_positions(origin, analogue)
    metres = metric.between(origin.places[records.data.ravel()], places).reshape(analogue.shape)
    return np.ma.MaskedArray(metres, records.mask | np.isnan(metres))
