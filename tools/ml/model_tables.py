"""Tables and charts about a model, with a part for each class where it is a model per class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from toolbox.tools.cv.split import fold_map
from toolbox.tools.ml.calibration import Calibration
from toolbox.tools.ml.model import Model
from toolbox.tools.ml.predictors import Floats
from toolbox.values import Table
from toolbox.values.charts import Panel, Series, charted


def by_class(tables: dict[Any, Table]) -> Table:
    """The members' tables under each other, with the class first; a single model's as it is."""
    import pandas as pd

    if None in tables:
        return tables[None]
    joined = pd.concat(tables.values(), ignore_index=True).rename(columns={"class": "class_input"})
    joined.insert(0, "class", np.repeat(list(tables), [len(table) for table in tables.values()]))
    return joined


def titled(model: Model, label: Any) -> str:
    """A member's name in a chart or a note."""
    if label is None:
        return ""
    return f"class {dict(zip(model.classes, model.target.labels, strict=False)).get(label, label)}"


def importance_table(
    model: Model,
    columns: list[str],
    values: dict[Any, Floats],
    label: str,
    spreads: Mapping[Any, Floats] = {},
) -> Table:
    import pandas as pd

    panels = [
        Panel(
            style="ranked",
            series=[Series(x=columns, y=row.tolist(), spread=spreads[c].tolist() if spreads else None)],
            x_label=label,
            title=titled(model, c),
        )
        for c, row in values.items()
    ]
    return charted(by_class({c: pd.DataFrame([row], columns=columns) for c, row in values.items()}), panels)


def learnt_importance(model: Model) -> Table:
    """What the learner itself reports."""
    members = model.members
    labels = {"random_forest": "share of the decrease in impurity", "gradient_boosting": "share of the gain"}
    label = labels.get(next(iter(members.values())).settings.get("method", ""), "share of the importance")
    return importance_table(model, list(model.names), {c: m.importance for c, m in members.items()}, label)


def _reliability(calibration: Calibration, title: str) -> Panel:
    stages = {"before": calibration.before, "after": calibration.after}
    return Panel(
        style="lines",
        series=[
            Series(
                x=list(found.predicted),
                y=list(found.observed),
                name=f"{stage}: Brier score {found.brier:.3g}",
            )
            for stage, found in stages.items()
            if found
        ],
        title=title,
        x_label="predicted probability",
        y_label="observed share, at the true prevalence",
        diagonal=[0, 0.001, 1],
        is_logarithmic=min(calibration.prevalence) < 0.1,
    )


def model_charts(model: Model) -> dict[str, Table]:
    importance = learnt_importance(model)
    members = model.members.values()
    maps = [
        fold_map(m.records.origin.places, m.folds) for m in members if m.folds and m.records.origin.places
    ]
    panels = [
        _reliability(m.calibration, titled(model, c)) for c, m in model.members.items() if m.calibration
    ]
    judged = {"Reliability": charted(importance.copy(), panels)} if panels and panels[0].series else {}
    return judged | {"Importance": importance} | ({"Folds": charted(importance.copy(), maps)} if maps else {})
