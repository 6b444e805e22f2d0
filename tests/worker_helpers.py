"""What worker processes do in tests. They cannot import a test's own module."""

from typing import NamedTuple

import pandas as pd
from helpers import landscape, rows_of

from toolbox.tools import ml


class Results(NamedTuple):
    table: pd.DataFrame
    heldout: list


def use_model(model):
    table = ml.predict(model=model, table=rows_of(landscape(1))).table
    return Results(table, [member.heldout.get() for member in model.members.values() if member.heldout])


def use_models(models):
    return [use_model(model) for model in models]
