"""How many cells, and how much area, each state and reason covers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.base import feedback
from toolbox.base.names import format_percent
from toolbox.tools.methods.support import Range, Reason, State
from toolbox.tools.ml.applicability.assessment import Assessment
from toolbox.values import Table
from toolbox.values.raster.support import warn_if_mostly_outside

NO_AREA = np.full((1, 1), np.nan)
_GAPS = (State.no_data.name, Reason.missing_required_predictor.name, Reason.outside_mask.name)


def count(assessment: Assessment, areas: Floats, by_predictor: bool) -> Floats:
    """Count cells and area, as (entry, 2), for each state, each reason and each predictor out of range."""
    cases = assessment.cases

    def totals(codes: NDArray[Any], wanted: Sequence[int]) -> Floats:
        where = [codes == code for code in wanted]
        cells = np.array([np.count_nonzero(found) for found in where])
        if areas.size == 1:
            return np.column_stack([cells, cells * areas.item()])
        spread = np.broadcast_to(areas, codes.shape)
        return np.column_stack([cells, [spread.sum(where=found) for found in where]])

    entries = [
        totals(assessment.output("support").data, [int(state) for state in State]),
        totals(assessment.output("reason").data, [int(reason) for reason in Reason]),
    ]
    for codes in assessment.ranges if by_predictor else ():
        is_out = (codes == Range.below) | (codes == Range.above) | (codes == Range.unseen)
        entries.append(totals(cases.spread(is_out).data, [True]))
    return np.vstack(entries)


class Coverage:
    """Shares are of all that has data: of its area where that is known, else of its cells."""

    def __init__(self, parts: Sequence[Floats], predictors: Sequence[str] = ()) -> None:
        totals = np.sum(parts, axis=0)
        keys = [
            *(("state", state.name) for state in State),
            *(("reason", reason.name) for reason in Reason),
            *(("predictor", name) for name in predictors),
        ]
        self.has_area = bool(np.isfinite(totals[:, 1]).all())
        amounts = totals[:, int(self.has_area)]
        self.with_data = int(totals[:3, 0].sum())
        self.entries: list[dict[str, Any]] = [
            {
                "by": by,
                "name": name,
                "cells": int(cells),
                "area": float(area) if self.has_area else None,
                "share": float(amount / amounts[:3].sum())
                if self.with_data and (by == "predictor" or name not in _GAPS)
                else None,
            }
            for (by, name), (cells, area), amount in zip(keys, totals, amounts, strict=False)
        ]

    def report(self, unit: str, subject: str = "Support") -> "Coverage":
        missing = self.entries[3]["cells"]
        if self.with_data:
            shares = ", ".join(f"{format_percent(e['share'])} {e['name']}" for e in self.entries[:3])
            gaps = f"; {missing:,} more have no data" if missing else ""
            feedback.note(f"{subject} of {self.with_data:,} {unit}: {shares}{gaps}.")
            warn_if_mostly_outside(self.entries[2]["share"], subject)
        elif missing:
            feedback.warn(f"None of the {missing:,} {unit} has a value: see their reason.")
        return self

    def table(self) -> Table:
        import pandas as pd

        return pd.DataFrame(self.entries).astype({"area": float, "share": float})

    def as_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for entry in self.entries:
            figures = {key: entry[key] for key in ("cells", "area", "share")}
            found.setdefault(entry["by"], {})[entry["name"]] = figures
        return found
