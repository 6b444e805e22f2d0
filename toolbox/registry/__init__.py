"""Where tools and kinds of value are declared, once, for every interface."""

from toolbox.registry.args import Args, Name, Names, Needs, Number, Only, Outputs, Quantile, QuantileRange
from toolbox.registry.families import describe_family
from toolbox.registry.hints import SHEETS, Captions, ClassesOf, Crs, NamesOf, Suggests
from toolbox.registry.kinds import Kind, Outline, find_kind_for, find_kind_holding, register_kind
from toolbox.registry.tool import Tool, find_tool, load_kinds, load_tools, tool

__all__ = [
    "SHEETS",
    "Args",
    "Captions",
    "ClassesOf",
    "Crs",
    "Kind",
    "Name",
    "Names",
    "NamesOf",
    "Needs",
    "Number",
    "Only",
    "Outline",
    "Outputs",
    "Quantile",
    "QuantileRange",
    "Suggests",
    "Tool",
    "describe_family",
    "find_kind_for",
    "find_kind_holding",
    "find_tool",
    "load_kinds",
    "load_tools",
    "register_kind",
    "tool",
]
