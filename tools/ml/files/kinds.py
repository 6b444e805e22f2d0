"""Registers the kinds of value `model` and `rule`. Tools import the two types from here."""

from toolbox.registry import Kind, register_kind
from toolbox.tools.ml.applicability.rule import Rule
from toolbox.tools.ml.files.model_file import read_model, read_model_outline, write_model
from toolbox.tools.ml.files.model_parts import pack_model, unpack_model
from toolbox.tools.ml.files.rule_file import pack_rule, read_rule, unpack_rule, write_rule
from toolbox.tools.ml.models.model import Model
from toolbox.tools.ml.models.tables import make_model_charts

__all__ = ["Model", "Rule"]

register_kind(
    Kind(
        "model",
        Model,
        read=read_model,
        reader_name="read_model",
        endings=(".model",),
        outline=read_model_outline,
        complete=Model.fit_folds,
        writers={".model": write_model},
        charts=make_model_charts,
        pack=pack_model,
        unpack=unpack_model,
    )
)
register_kind(
    Kind(
        "rule",
        Rule,
        read=read_rule,
        endings=(".json",),
        writers={".json": write_rule},
        pack=pack_rule,
        unpack=unpack_rule,
    )
)
