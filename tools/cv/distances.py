import numpy as np

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Outputs, tool
from toolbox.spatial.places import Places
from toolbox.tools.cv.domain import Domain
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.neighbours import Neighbours
from toolbox.tools.cv.recipe import Seeded
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.cv.split import Targeted
from toolbox.tools.methods.knndm import compute_w_statistic
from toolbox.values import Table
from toolbox.values.table.chart_columns import (
    group_rows,
    make_series,
    require_labels,
    require_numbers,
)
from toolbox.values.table.charts import Panel, Series, declare_chart

PREDICTION = "prediction_to_sample"
_STEPS_DRAWN = 300


class Distances(Seeded, Targeted):
    table: Table
    """The records that the folds divide. They need locations."""
    domain: Domain
    """The places where the model will predict, as points, polygons, or the cells with data of a map or
    stack."""
    cv: Scheme | None = None
    """The folds whose distances are compared with those of the predictions."""


class Compared(Outputs):
    distances: Table
    """A table of the distances to the nearest record, in metres, with the columns kind and distance. The
    kinds are sample_to_sample, prediction_to_sample and between_folds. Its picture shows their distribution
    functions."""
    summary: Table
    """A row for each kind of distance, with its count n, its median, and w, which is the area between its
    curve and that of the predictions."""


@tool("cv.distances", Distances, keywords=["cross-validation", "geodist"])
def distances(args: Distances) -> Compared:
    """Compare how far held-out records and the places to predict lie from the training records.

    Each distance is to the nearest training record. Folds with a low w resemble prediction on the map. If the
    distances between folds are shorter than those of the predictions, the scores are optimistic.
    """
    if len(args.table) < 2:
        raise ToolboxError("distances need at least two records. Add more.")
    origin = args.origin_of(args.table, args.cv)
    records, folds = origin.require_places(), args.folds_of(origin, args.cv) if args.cv else None
    return compare(records, args.domain.places(records, args.seed), folds)


def compare(records: Places, places: Places, folds: Folds | None) -> Compared:
    import pandas as pd

    neighbours = Neighbours(records, places)
    found = {
        "sample_to_sample": neighbours.measure_among_records(),
        PREDICTION: neighbours.from_places(places),
    }
    if folds:
        found["between_folds"] = neighbours.measure_across(folds)[np.argsort(folds.held, kind="stable")]
    w = {kind: compute_w_statistic(metres, found[PREDICTION]) for kind, metres in found.items()}
    if folds:
        feedback.note(
            f"W between the folds and the predictions: {names.format_number(w['between_folds'])} m."
        )
    kinds = np.repeat(list(found), [len(metres) for metres in found.values()])
    rows = [{"kind": kind, "n": len(m), "median": np.median(m), "w": w[kind]} for kind, m in found.items()]
    each = pd.DataFrame({"kind": kinds, "distance": np.concatenate([*found.values()])})
    return Compared(
        distances=_chart_distributions.attach(each), summary=_chart_medians.attach(pd.DataFrame(rows))
    )


@declare_chart("cv.distances")
def _chart_distributions(table: Table) -> list[Panel]:
    found = {kind: require_numbers(rows, "distance") for kind, rows in group_rows(table, "kind").items()}
    found = {kind: metres[np.isfinite(metres)] for kind, metres in found.items() if np.isfinite(metres).any()}
    unit, scale = ("km", 1000) if np.median(found.get(PREDICTION, [0])) > 2000 else ("m", 1)
    compared = "between_folds" if "between_folds" in found else "sample_to_sample"
    shares, curves = np.linspace(0, 1, _STEPS_DRAWN), []
    for kind, metres in found.items():
        name = kind.replace("_", " ")
        if kind == compared and PREDICTION in found:
            name += (
                f" (W = {names.format_number(compute_w_statistic(metres, found[PREDICTION]) / scale)} {unit})"
            )
        x = np.quantile(metres, shares, method="inverted_cdf") / scale
        curves.append(Series(x=x.tolist(), y=shares.tolist(), name=name))
    return [
        Panel(style="steps", series=curves, x_label=f"{unit} to the nearest record", y_label="share within")
    ]


@declare_chart("cv.median_distances")
def _chart_medians(table: Table) -> list[Panel]:
    kinds = [kind.replace("_", " ") for kind in require_labels(table, "kind")]
    series = make_series(table, kinds, {"median": ""})
    return [Panel(style="ranked", series=series, x_label="median metres to the nearest record")]
