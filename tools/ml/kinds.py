"""Registers the kinds of value `model` and `rule`. Tools import the two types from here."""

from toolbox.registry import Kind, register_kind
from toolbox.tools.ml.model import Model
from toolbox.tools.ml.model_file import model_outline, read_model, write_model
from toolbox.tools.ml.model_tables import model_charts
from toolbox.tools.ml.rule import Rule
from toolbox.tools.ml.rule_file import read_rule, write_rule

__all__ = ["Model", "Rule"]

register_kind(
    Kind(
        "model",
        Model,
        read=read_model,
        outline=model_outline,
        writers={".model": write_model},
        charts=model_charts,
    )
)
register_kind(Kind("rule", Rule, read=read_rule, writers={".json": write_rule}))
