"""Chains and diamonds of many steps take neither Python's stack, nor memory or time beyond their length."""

import json
from collections import Counter
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from helpers import filled, peak_megabytes, placed, write_band
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import maximum_filter

import toolbox as tb
from toolbox.tools import ml, raster
from toolbox.values import Map, Operation
from toolbox.values.blocks.chains import pickle_chains
from toolbox.values.blocks.fixed_tiles import FixedTiles
from toolbox.values.blocks.operations import parents_of
from toolbox.values.per_cell import make_values_map

pytestmark = pytest.mark.usefixtures("here")


def zeros(side):
    return placed({"v": np.zeros((side, side))})["v"]


def add_up(value, steps):
    for _ in range(steps):
        value = raster.calc(layers={"v": value}, expression="v + 1")
    return value


def test_a_chain_holds_only_its_latest_steps():
    value = add_up(zeros(128), 1000)  # all steps together take 150 MB
    with peak_megabytes() as peak:
        assert (filled(value) == 1000).all()
    assert peak() < 30


def test_the_steps_of_a_chain_do_not_each_list_all_before_them():
    steps = [tb.read_map(write_band("v.tif", np.zeros((2, 2))))]
    with peak_megabytes() as peak:
        for _ in range(1000):
            steps.append(add_up(steps[-1], 1))
    assert peak() < 15


def test_support_follows_a_long_chain_into_the_saved_files(model, drivers):
    predicted = ml.predict(model=model, predictors=drivers).map
    tb.save({"first.tif": predicted, "last.tif": add_up(predicted, 400)})
    assert_allclose(filled(tb.read_map("last.tif")), filled(predicted) + 400, rtol=1e-6)
    assert_array_equal(*(filled(tb.read_map(f"{name}.support.tif")) for name in ("first", "last")))


def test_a_chain_that_no_tool_has_seen_finds_its_support(model, drivers):
    value = predicted = ml.predict(model=model, predictors=drivers).map
    for _ in range(1200):
        value = make_values_map("v", np.negative, value)
    assert_array_equal(filled(value.states), filled(predicted.states))


def test_a_long_chain_travels_to_a_worker(model, drivers):
    value = add_up(ml.predict(model=model, predictors=drivers).map, 400)
    for sent in (value, value.states):
        content = pickle_chains(sent, Operation, parents_of)
        assert_array_equal(filled(cloudpickle.loads(content)), filled(sent))


def test_the_start_of_a_long_chain_is_not_replaced():
    value = add_up(tb.read_map(write_band("v.tif", np.zeros((2, 2)))), 300)
    with pytest.raises(tb.ToolboxError, match="is an input"):
        tb.save({"v.tif": value})


@pytest.mark.parametrize("seed", range(4))
def test_any_web_of_steps_computes_each_only_a_few_times(seed):
    rng, computed = np.random.default_rng(seed), Counter()
    maps, expected = [zeros(2)], [0.0]
    for i in range(1, 600):
        chosen = rng.permutation([i - 1, *rng.integers(max(0, i - 3 ** (seed + 3)), i, 2)])

        def mix(a, b, c, i=i):
            computed[i] += 1
            return (a + 2 * b + 3 * c + i) % 1009

        maps.append(make_values_map("v", mix, *(maps[j] for j in chosen)))
        expected.append((np.dot([1, 2, 3], [expected[j] for j in chosen]) + i) % 1009)
    assert (filled(maps[-1]) == expected[-1]).all()
    assert max(computed.values()) <= 5


class Spreading(FixedTiles):
    """The highest of each cell's neighbours, as a plug-in would write it."""

    side = 4

    def __init__(self, layer, halo, computed):
        self.grid, self.parents, self.halo, self.computed = layer.grid, [layer], halo, computed

    def compute_tile(self, block, output):
        around = block.read_around(self.parents[0], self.halo).filled(0)
        self.computed[self, block.window] += 1
        inner = slice(self.halo, -self.halo)
        return np.ma.MaskedArray(maximum_filter(around, 2 * self.halo + 1)[inner, inner] + 1, False)


def test_diamonds_of_neighbourhoods_compute_each_tile_once(monkeypatch):
    monkeypatch.setattr("toolbox.values.blocks.passes._LATEST_BYTES", 256)  # two tiles, as on a huge map
    expected, computed = np.random.default_rng(0).random((12, 12)), Counter()
    value = placed({"v": expected})["v"]
    for _ in range(30):
        sides = [Map(Spreading(value, halo, computed), None, "v", value.dtype) for halo in (1, 2)]
        value = make_values_map("v", lambda a, b: (a + b) / 2, *sides)
        expected = (maximum_filter(expected, 3) + maximum_filter(expected, 5)) / 2 + 1
    with tb.use_threads(1):
        assert_allclose(filled(value, block=4), expected)
    assert set(computed.values()) == {1}


def write_graph(source, step, count, output):
    nodes = "".join(f"  n{i + 1}: {step % f'n{i}'}\n" for i in range(count))
    Path("g.yaml").write_text(
        f"format: 1\ninputs:\n  n0: {source}\nnodes:\n{nodes}outputs:\n  {output}: n{count}"
    )


def test_a_long_graph_runs_and_is_cached():
    write_band("v.tif", np.full((3, 3), 0.5))
    step = "{tool: raster.calc, inputs: {layers: {v: %s}}, settings: {expression: v + 1}}"
    write_graph("{map: v.tif}", step, 400, "v.tif")
    for state in ("computed", "cached"):
        assert (filled(tb.read_map(tb.run("g.yaml").files[0])) == 400.5).all()
        assert json.loads(Path("results/run.json").read_text())["outputs"] == {"v.tif": state}


def test_the_cache_is_trimmed_once_for_all_scenarios(monkeypatch):
    trims = []
    monkeypatch.setattr("toolbox.cache.Cache.trim", lambda cache: trims.append(cache))
    for i in range(4):
        write_band(f"{i}.tif", np.full((2, 2), i + 0.5))
    step = "{tool: raster.calc, inputs: {layers: {v: %s}}, settings: {expression: v + 1}}"
    write_graph("{map: 0.tif}", step, 1, "v.tif")
    runs = tb.run_each("g.yaml", "n0", "*.tif")
    assert [tb.read_map(run.files[0]).read()[0, 0] for run in runs.values()] == [1.5, 2.5, 3.5, 4.5]
    assert len(trims) == 1
