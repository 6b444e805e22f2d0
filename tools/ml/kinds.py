"""Registers the kinds of value `model` and `rule`. Tools import the two types from here."""

from toolbox.registry import Kind, register_kind
from toolbox.tools.ml.model import Model
from toolbox.tools.ml.model_file import read_model, read_model_outline, write_model
from toolbox.tools.ml.model_parts import pack_model, unpack_model
from toolbox.tools.ml.model_tables import make_model_charts
from toolbox.tools.ml.rule import Rule
from toolbox.tools.ml.rule_file import pack_rule, read_rule, unpack_rule, write_rule

__all__ = ["Model", "Rule"]

register_kind(
    Kind(
        "model",
        Model,
        read=read_model,
        outline=read_model_outline,
        writers={".model": write_model},
        charts=make_model_charts,
        pack=pack_model,
        unpack=unpack_model,
    )
)
register_kind(
    Kind("rule", Rule, read=read_rule, writers={".json": write_rule}, pack=pack_rule, unpack=unpack_rule)
)
