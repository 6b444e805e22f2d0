"""What the report says about a map's accuracy and areas, from the outputs of ml.assess."""

from typing import Any

import pandas as pd

from toolbox.tools import ml
from toolbox.tools.methods.disclosure import FEW_RECORDS
from toolbox.tools.report.documents import Picture, Section, draw_panel_picture
from toolbox.tools.report.settings import Applicability
from toolbox.values import Table
from toolbox.values.table.charts import chart_of, get_chart_labels, has_chart


def find_overall(accuracy: Table | None) -> Any:
    """Find the row of the whole map's accuracy, or None."""
    rows = (
        () if accuracy is None else accuracy.query("measure == 'overall' and support == 'all'").itertuples()
    )
    return next(iter(rows), None)


def state_accuracy(accuracy: Table | None) -> list[str]:
    if accuracy is None or not (row := find_overall(accuracy)):
        return []
    return [
        f"On a reference sample of {row.n:,} points, the map's overall accuracy is {row.estimate:.3f} "
        f"({_name_interval(accuracy)} {row.lower:.3f} to {row.upper:.3f})."
    ]


def build_assessment_sections(args: Applicability) -> list[Section]:
    """Unless the locations are exact, figures of few points are left out, as in the rest of the report."""
    is_exact, sections = args.locations == "exact", []
    if args.accuracy is not None:
        shown = args.accuracy if is_exact else args.accuracy[~args.accuracy["n"].between(1, FEW_RECORDS - 1)]
        sections.append(Section("Accuracy of the map", _describe_accuracy(shown)))
    if args.areas is not None:
        sections.append(Section("Areas of the classes", _describe_areas(args.areas)))
    if args.matrix is not None:
        sections.append(Section("Error matrix", _describe_matrix(args.matrix, is_exact)))
    return sections


def _name_interval(table: Table) -> str:
    confidence = get_chart_labels(table).get("confidence")
    return f"{100 * confidence:g}% confidence interval" if confidence else "confidence interval"


def _draw(table: Table, description: str) -> list[Picture]:
    panels = chart_of(table).panels if has_chart(table) and len(table) else []
    return [draw_panel_picture(panel, description.format(panel.title.lower())) for panel in panels]


def _describe_accuracy(accuracy: Table) -> list[Any]:
    texts = [
        f"{r.estimate:.2f} ({r.lower:.2f} to {r.upper:.2f})" if r.n else None for r in accuracy.itertuples()
    ]
    rows = accuracy.assign(text=texts)
    overall, own = rows[rows["measure"] == "overall"], rows[rows["measure"] != "overall"]
    by_state = overall[["support", "n", "text"]].set_axis(["support", "points", "overall accuracy"], axis=1)
    by_class = own.pivot_table("text", "class", "measure", "first", sort=False).rename(columns=ml.MEASURES)
    text = (
        f"Each figure has its {_name_interval(accuracy)}. The user's accuracy is the share of a mapped class "
        "that is right. The producer's accuracy is the share of a true class that the map finds."
    )
    return [text, by_state, by_class.reset_index(), *_draw(accuracy, "Accuracy {}.")]


def _describe_areas(areas: Table) -> list[Any]:
    unit, size = ml.choose_area_unit(areas["area"].sum())
    figures = areas[["mapped_area", "area", "se", "lower", "upper"]] / size
    headings = [f"{name} ({unit})" for name in ("mapped", "estimated", "standard error", "lower", "upper")]
    text = (
        f"Quote the estimated areas with their {_name_interval(areas)}s, from lower to upper. The mapped "
        "areas include the map's errors."
    )
    table = pd.concat([areas["class"].astype(str), figures.set_axis(headings, axis=1)], axis=1)
    return [text, table, *_draw(areas, "The estimated and the mapped area of each class.")]


def _describe_matrix(matrix: Table, is_exact: bool) -> list[Any]:
    def select(prefix: str) -> Table:
        cells = matrix.set_index(matrix["mapped"].astype(str)).filter(regex=f"^{prefix}")
        return cells.rename(columns=lambda name: name.removeprefix(prefix))

    text = "A row is a mapped class, and a column a reference class. In percent of the area:"
    parts = [text, (100 * select("share_")).reset_index(allow_duplicates=True)]
    if is_exact:
        parts += ["As numbers of points:", select("count_").reset_index(allow_duplicates=True)]
    return parts
