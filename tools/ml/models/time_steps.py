"""Predictions for each time step of the predictors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.values import Map, Stack, Support
from toolbox.values.blocks.in_turn import OneStep
from toolbox.values.raster.description import find_shared_time
from toolbox.values.raster.maps import states_of
from toolbox.values.raster.series import Dates, Series, note_single_steps, split_by_time

Rasters = Mapping[str, Map | Stack]
_RulesBySupport = dict[int, Sequence[Callable[[], dict[str, Any]]]]


class Timeline(NamedTuple):
    steps: list[Map]
    """A layer for each time to predict, which gives its facts."""
    stacks: list[Stack]
    """For each time, the predictors under their own names."""
    static: list[Map]
    """The predictors that serve all times."""


def find_timeline(stack: Stack, needed: Sequence[str]) -> Timeline:
    """Arrange the predictors by time. If none has several steps, there is one stack and no step.

    A predictor that is named like a layer is that layer, so a model can take single steps as its predictors.
    """
    own = {name: stack[found] for name in needed if (found := names.match(name, stack.names))}
    if len(own) == len(needed) or not any(layer.time for layer in stack.layers):
        return Timeline([], [stack], list(own.values()))
    available = split_by_time(stack.layers) | {layer.name: layer for layer in own.values()}
    parts = {name: available[name] for name in find_predictors(needed, available, "stack")}
    note_single_steps({name: part for name, part in parts.items() if name not in own})
    series = {name: part for name, part in parts.items() if isinstance(part, Series) and len(part) > 1}
    static = [
        replace(part if isinstance(part, Map) else part.layers[0], name=name)
        for name, part in parts.items()
        if name not in series
    ]
    if not series:
        return Timeline([], [Stack(static)], static)
    lead, positions = _match_steps(list(series.values()))
    stacks = [
        Stack(
            [
                *static,
                *(replace(series[name].layers[at], name=name) for name, at in zip(series, own, strict=True)),
            ]
        )
        for own in positions.values()
    ]
    return Timeline([lead.layers[at] for at in positions], stacks, static)


def _match_steps(series: Sequence[Series]) -> tuple[Series, dict[int, list[int]]]:
    """The variable with the shortest steps leads. For each of its steps, find those of all variables."""
    lead = min(series, key=lambda each: (each.spacing, -len(each)))
    dates, found = Dates.of(lead.times), []
    for each in series:
        each.refuse_repeats()
        is_same = each.calendar == lead.calendar and np.array_equal(each.seconds, lead.seconds)
        found.append(np.arange(len(lead)) if is_same else each.match(dates).steps)
        if not is_same:
            feedback.note(f'Of "{each.name}", each time of "{lead.name}" gets {each.describe_matching()}.')
    is_whole = np.min(found, axis=0) >= 0
    if not is_whole.all():
        lacking = [
            each.describe_range() for each, steps in zip(series, found, strict=True) if steps.min() < 0
        ]
        ranges = names.format_list([lead.describe_range(), *lacking])
        if not is_whole.any():
            raise ToolboxError(
                f"the predictors have no time in common: {ranges}. Give layers of the same times."
            )
        left = [lead.layers[at].time for at in np.flatnonzero(~is_whole)]
        feedback.warn(
            f"No map for {names.format_count(len(left), 'step')} that a predictor lacks "
            f"({names.format_list(left, 3)}): {ranges}."
        )
    return lead, {at: own for at, own in enumerate(np.transpose(found).tolist()) if is_whole[at]}


def predict_steps(timeline: Timeline, predict: Callable[[Stack], Rasters], masks: Sequence[Map]) -> Rasters:
    """Predict each step, and join the maps of each output in a stack. `masks` hold for all steps."""
    made = [predict(timeline.stacks[0])]
    if not timeline.steps:
        time = find_shared_time(timeline.static)
        return {name: _with_time(raster, time) if time else raster for name, raster in made[0].items()}
    with feedback.silence_notes():  # The first step has said it all.
        made += map(predict, timeline.stacks[1:])
    lasting = [*timeline.static, *states_of(timeline.static), *masks]
    layers: dict[str, list[Map]] = {name: [] for name in made[0]}
    rules: _RulesBySupport = {}
    for step, rasters in zip(timeline.steps, made, strict=True):
        for name, own in _detach_step(rasters, step, lasting, rules).items():
            layers[name] += own
    feedback.note(
        f"A map for each of {names.format_count(len(made), 'time step')}, from {timeline.steps[0].time} to "
        f"{timeline.steps[-1].time}."
    )
    return {
        name: Stack(own, dimension="time" if isinstance(made[0][name], Map) else "band")
        for name, own in layers.items()
    }


def _with_time(raster: Map | Stack, time: Mapping[str, Any]) -> Map | Stack:
    layers = [replace(layer, **time) for layer in raster.layers]
    return Stack(layers, raster.support, raster.dimension) if isinstance(raster, Stack) else layers[0]


def _detach_step(
    rasters: Rasters, step: Map, lasting: Sequence[Map], rules: _RulesBySupport
) -> dict[str, list[Map]]:
    """Give the maps of one step its time, and let blocks forget the work behind them.

    `rules` collects those of the first step's supports, so that a report lists each once.
    """
    layers = [layer for raster in rasters.values() for layer in raster.layers]
    inner = list(dict.fromkeys([*layers, *states_of(layers)]))
    operation, outputs = OneStep(inner, lasting), {layer: at for at, layer in enumerate(inner)}

    def detach(layer: Map, name: str) -> Map:
        return layer.remake(operation, outputs[layer], name=name, variable=layer.name, **step.time_facts())

    supports: dict[Support | None, Support | None] = {None: None}
    for layer in layers:
        if layer.support and layer.states is not None and layer.support not in supports:
            own = rules.setdefault(len(supports), layer.support.rules)
            supports[layer.support] = replace(
                layer.support, states=detach(layer.states, layer.states.name), rules=own
            )
    return {
        name: [
            detach(
                layer, str(step.time) if isinstance(raster, Map) else f"{layer.name}_{step.time}"
            ).with_support(supports[layer.support])
            for layer in raster.layers
        ]
        for name, raster in rasters.items()
    }
