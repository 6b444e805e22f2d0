"""The predictions of a model per class: a layer for each class, and the winner's."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from toolbox.tools.ml.applicability.new_data import SUPPORT_OUTPUTS, AssessmentOperation, assess_rows
from toolbox.tools.ml.applicability.rule import Rule
from toolbox.tools.ml.applicability.support_layer import make_support, make_support_per_class
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.per_class import ModelPerClass
from toolbox.tools.ml.models.prediction import (
    FLOAT,
    PredictionOperation,
    mask_layer,
    mask_outside,
    predict_rows,
)
from toolbox.tools.ml.records.cases import CellReader, RowReader
from toolbox.values import Cells, Map, Prepared, Stack
from toolbox.values.per_cell import PerCell
from toolbox.values.table.columns import as_column, make_label_column


def _report_rule(label: Any, member: SingleModel) -> Rule:
    return member.rule.report_choices(f"Class {label}. ")


PreparedRules = Mapping[Any, Prepared[Rule]]


def prepare_rules(model: ModelPerClass) -> PreparedRules:
    """Each class's rule is made and reported once, when a block first needs it."""
    return {c: Prepared(partial(_report_rule, c, m)) for c, m in model.members.items()}


class ClassMaps:
    """The maps of a model per class.

    `rule_readers` has, for each class, the cells whose support is wanted.
    """

    def __init__(
        self,
        model: ModelPerClass,
        reader: CellReader,
        rule_readers: Mapping[Any, CellReader],
        policy: str,
        rules: PreparedRules | None = None,
    ) -> None:
        self.model, self.policy = model, policy
        rules = rules or prepare_rules(model)
        labels = model.target.labels_of_codes
        self.layers = [
            Map(
                PredictionOperation(m, reader),
                1,
                str(c),
                FLOAT,
                holds="values",
                units=m.output,
                label=labels.get(str(c)),
            )
            for c, m in model.members.items()
        ]
        self.assessing = {
            str(c): AssessmentOperation(rule_readers[c], rules[c].get, f"Class {c}. Support")
            for c in model.members
            if policy != "none"
        }

    def states(self) -> Stack | None:
        layers = [replace(each.map("support"), name=name) for name, each in self.assessing.items()]
        return Stack(layers, dimension="class") if layers else None

    def probability(self) -> Stack:
        states = self.states()
        if states is None:
            return Stack(self.layers, dimension="class")
        layers = [
            self._mask_layer(layer, each.map("support")).with_support(
                make_support(each, self.policy, layer.units)
            )
            for layer, each in zip(self.layers, self.assessing.values(), strict=True)
        ]
        return Stack(
            layers,
            make_support_per_class(states, self.assessing, self.policy, self.layers[0].units),
            dimension="class",
        )

    def map_winner(self) -> dict[str, Map]:
        """Map the most probable class, and that class's support."""
        target = self.model.target
        codes, nodata = target.assign_map_codes()
        won = Map(
            PerCell(partial(_pick_winning, codes), *self.layers),
            None,
            target.name if self.model.before is None else "likeliest gain",  # It is no map of classes.
            codes.dtype,
            nodata,
            categories=target.categories(),
        )
        if not self.assessing:
            return {"map": won}
        maps = {}
        for name in SUPPORT_OUTPUTS:
            options = [each.map(name) for each in self.assessing.values()]
            maps[name] = options[0].remake(PerCell(partial(_pick_by_class, codes), won, *options))
        support = make_support_per_class(maps["support"], self.assessing, self.policy, self.layers[0].units)
        return maps | {"map": self._mask_layer(won, maps["support"]).with_support(support)}

    def _mask_layer(self, layer: Map, states: Map) -> Map:
        return mask_layer(layer, states) if self.policy == "mask" else layer


def _pick_winning(codes: Any, *layers: Cells) -> Cells:
    return np.ma.MaskedArray(codes[np.argmax([cells.data for cells in layers], axis=0)], layers[0].mask)


def _pick_by_class(codes: Any, classes: Cells, *options: Cells) -> Cells:
    """Pick in each cell the option that belongs to the class there."""
    chosen = options[0].data.copy()
    for code, option in zip(codes, options, strict=True):
        np.copyto(chosen, option.data, where=classes.data == code)
    return np.ma.MaskedArray(chosen, options[0].mask)


def predict_class_rows(model: ModelPerClass, reader: RowReader, policy: str) -> dict[str, Any]:
    """Make columns for the winner with its support, and for each class's probability and state."""
    import pandas as pd

    members = model.members
    scores = np.array([predict_rows(member, reader, None)["p_1"] for member in members.values()])
    winner = np.ma.MaskedArray(np.nan_to_num(scores).argmax(axis=0), np.isnan(scores[0]))
    verdicts = {
        c: assess_rows(_report_rule(c, member), reader, SUPPORT_OUTPUTS, subject=f"Class {c}. Support")[0]
        for c, member in members.items()
        if policy != "none"
    }
    picks = winner.data * len(winner) + np.arange(len(winner))
    support = {
        name: pd.concat([pd.Series(verdict[name]) for verdict in verdicts.values()]).array.take(picks)
        for name in (SUPPORT_OUTPUTS if verdicts else ())
    }
    is_masked = policy == "mask"
    won = mask_outside(winner, np.asarray(support["support"]) if is_masked else None)
    probabilities = {
        f"p_{c}": as_column(
            mask_outside(np.ma.MaskedArray(row), verdicts[c]["support"] if is_masked else None)
        )
        for c, row in zip(members, scores, strict=True)
    }
    states = {f"support_{c}": verdict["support"] for c, verdict in verdicts.items()}
    return {"prediction": make_label_column(model.classes, won), **probabilities, **support, **states}
