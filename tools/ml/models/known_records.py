"""Records with a known target, on which a model is judged or explained."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.parallel.rows import run_over_rows
from toolbox.registry import Args, Name, NamesOf
from toolbox.spatial.places import Places
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.methods import scores
from toolbox.tools.methods.uncertainty.quantile_scores import LEVELS
from toolbox.tools.ml.models.cutoff import Cutoff
from toolbox.tools.ml.models.design_weights import weigh_by_design
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.models.validation import HeldOutPredictions
from toolbox.tools.ml.records.cases import RowReader
from toolbox.tools.ml.records.target import Target
from toolbox.values import Deferred, Table
from toolbox.values.table.columns import Label, as_labels, as_numbers
from toolbox.values.table.geometry import list_attribute_names


class LabelledRecords(NamedTuple):
    """The complete records for one member of a model."""

    label: Any
    """The member's label."""
    model: SingleModel
    values: Floats
    observed: Floats
    """A value, or a position among `classes`."""
    classes: Sequence[Label]
    """The model's classes, then any others that were observed."""
    rows: Ints
    missing: int
    """How many more have a target but lack a predictor."""
    column: str = ""
    """The table's target column."""

    def count_learnt_from(self) -> int:
        """Count those that are training records, if that is more than a coincidence."""
        model = self.model
        from pandas import DataFrame, Index, util

        ours, theirs = (
            Index(util.hash_pandas_object(DataFrame(values.T, copy=False), index=False))
            for values in (self.values, model.records.values)
        )
        # With few distinct rows, as of categories alone, new records equal old ones by chance.
        is_chance = 2 * theirs.nunique() < len(theirs) and not np.array_equal(ours, theirs)
        shared = int(ours.isin(theirs).sum())
        return shared if not is_chance and (2 * shared > len(ours) or shared >= len(theirs)) else 0

    def refuse_if_learnt_from(self, consequence: str) -> None:
        if shared := self.count_learnt_from():
            raise ToolboxError(
                f'{shared:,} records of the "table" are ones that the model learnt from, which would '
                f"{consequence}. Give other records, or leave the table out and fit with a cv."
            )

    def warn_if_learnt_from(self, consequence: str) -> None:
        if shared := self.count_learnt_from():
            feedback.warn(
                f"{shared:,} of the {len(self.observed):,} records are training records that the model "
                f"learnt from, so {consequence}. Hold some out before the fit, with cv.split."
            )


class ScoringArgs(Args):
    """What the tools that need a known target share."""

    model: Model
    """The fitted model."""
    table: Table | None = None
    """The records to score on, with the predictors and the target. Use ones that the model did not learn
    from."""
    column: Annotated[Name | None, NamesOf("table")] = None
    """The target column of the table. The default is the model's target. For a model per class, it holds the
    classes."""
    before: Annotated[Name | None, NamesOf("table")] = None
    """The column of earlier classes, for a model of expansion. Each class is then scored only where it was
    lacking. The default is the column that is named like the earlier map."""

    def foresee_columns(self) -> None:
        if self.table is not None and self.table.names:
            find_predictors(self.model.names or (), self.table.names, "table")
            if self.column:
                names.find(self.column, self.table.names, "target column")

    def read_labelled(self, only: Sequence[Any] = ()) -> Iterator[LabelledRecords]:
        """Read the records for each member, or for `only` some. Without a table they are its own."""
        if self.table is None:
            for label, member in self.model.members.items():
                if member.observed is None:
                    raise ToolboxError('the model was imported without its target. Give the input "table".')
                yield LabelledRecords(
                    label,
                    member,
                    member.records.values,
                    member.observed,
                    member.classes,
                    member.records.origin.rows,
                    0,
                )
            return
        model, table = self.model, self.table
        with locate_errors('setting "column"'):
            name = names.find(self.column or model.target.name, list_attribute_names(table), "target column")
        observed, classes = read_observed(table[name], model.target)
        earlier = self._read_earlier_classes(table, name)
        cases = RowReader(model.predictors, table, None).read(slice(None))
        for position, (label, member) in enumerate(model.members.items()):
            if only and label not in only:
                continue
            is_known = np.isfinite(observed)
            if earlier is not None:
                is_known &= np.isfinite(earlier) & (earlier != position)
            kept = is_known[cases.positions]
            rows = cases.positions[kept]
            if not len(rows):
                raise ToolboxError(f'no record has both "{name}" and all predictors. Fill the gaps.')
            yield LabelledRecords(
                label,
                member,
                cases.values[:, kept],
                *model.convert_observed(label, observed[rows], classes),
                rows,
                int(is_known.sum()) - len(rows),
                name,
            )
        if left_out := int((cases.is_gap | ~np.isfinite(observed)).sum()):
            feedback.warn(
                f"Left out {left_out:,} of {len(table):,} records with a missing predictor or target."
            )

    def predict_labelled(self, data: LabelledRecords, cutoff: Cutoff | None = None) -> HeldOutPredictions:
        """Predict for records that `read_labelled` took from the table."""
        assert self.table is not None
        data.warn_if_learnt_from("the errors are too low")
        model, places = data.model, Places.of(self.table)
        design = self.model.read_design(self.table, data.column, data.classes)
        sums = np.hstack(
            run_over_rows(len(data.rows), lambda rows: model.sums(data.values[:, rows]), "Predicting")
        )
        response, weights = model.response(sums), None
        winner = cutoff.pick_winner(response) if cutoff else model.pick_winner(sums)
        if not design.true_shares:
            mapped = [str(model.target.name_class(label)) for label in model.classes]
            weights = weigh_by_design(self.table, data.column, data.rows, mapped, winner)
        return HeldOutPredictions(
            model,
            data.classes,
            data.observed,
            response,
            winner,
            data.rows,
            places and places[data.rows],
            missing=data.missing,
            prevalence=design.true_shares,
            design_weights=weights,
            quantiles=Deferred(partial(_predict_quantiles, model, data.values))
            if model.has_quantiles
            else None,
        ).cut(cutoff)

    def _read_earlier_classes(self, table: Table, target: str) -> Floats | None:
        before = self.model.before
        if before is None:
            if self.before:
                raise ToolboxError('"before" applies only to a model of expansion. Remove it.')
            return None
        name = (
            names.find(self.before, table.columns, "column")
            if self.before
            else names.match(before, table.columns)
        )
        if name is None or name == target:
            raise ToolboxError(
                "a model of expansion needs each record's earlier class, or else a class that was always "
                "there counts as a gain. Add that column with sample.points, and name it with the setting "
                "before."
            )
        return read_observed(table[name], self.model.target)[0]


def _predict_quantiles(model: SingleModel, values: Floats) -> Floats:
    forest = model.quantile_forest
    return np.hstack(
        run_over_rows(
            values.shape[1], lambda rows: forest.predict(values[:, rows], LEVELS).quantiles, "Predicting"
        )
    )


def read_observed(column: Any, target: Target) -> tuple[Floats, list[Label]]:
    """Read a column as values or as positions of classes, with NaN for a gap.

    The classes that it also returns are those of the target, then any others.
    """
    if not target.classes:
        numbers = as_numbers(column)
        if numbers is None:
            raise ToolboxError(f'the model predicts values, but "{column.name}" holds text. Correct it.')
        return numbers, []
    positions, found = as_labels(column)
    spellings = target.codes, target.labels, target.class_names, target.classes
    known = {key: i for keys in spellings for i, key in enumerate(keys)}
    if found and not any(label in known or str(label) in known for label in found):
        raise ToolboxError(
            f'"{column.name}" holds {names.format_list(found, 4)}, none of which is a class of the model '
            f"({names.format_list(target.classes)}). Name the target with the setting column."
        )
    others = [label for label in found if label not in known and str(label) not in known]
    known |= {label: len(target.classes) + i for i, label in enumerate(others)}
    codes = [known[label if label in known else str(label)] for label in found]
    return np.array([*codes, np.nan])[positions], [*target.classes, *others]


def check_scoring(scoring: str | None, has_classes: bool, for_classes: str, for_values: str) -> str:
    fitting = scores.FOR_CLASSES if has_classes else scores.FOR_VALUES
    if scoring and scoring not in fitting:
        kind = "classes" if has_classes else "values"
        raise ToolboxError(f"{scoring} cannot score a model of {kind}. Choose from: {', '.join(fitting)}.")
    return scoring or (for_classes if has_classes else for_values)
