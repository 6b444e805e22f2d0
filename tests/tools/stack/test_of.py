import numpy as np
import pytest
from helpers import filled
from numpy.testing import assert_array_equal

import toolbox as tb
from toolbox.tools import stack


def test_a_list_keeps_names_and_a_mapping_gives_them(drivers, layers):
    whole = tb.read_stack(drivers)

    listed = stack.of(layers=[whole["soil"], whole["rain"]])
    named = stack.of(layers={"now": drivers, "wet": layers["rain"] > 1})

    assert listed.names == ("soil", "rain")
    assert named.names == ("now_height", "now_rain", "now_soil", "wet")
    assert named.grid == whole.grid
    assert_array_equal(filled(named["wet"]), layers["rain"] > 1)


def test_mistakes_are_named(drivers):
    with pytest.raises(tb.ToolboxError, match='more than one layer is named "height"'):
        stack.of(layers=[drivers, drivers])
    with pytest.raises(tb.ToolboxError, match='layer "b" is not on the grid of layer "a"'):
        stack.of(layers={"a": np.ones((2, 4)), "b": np.ones((4, 2))})
