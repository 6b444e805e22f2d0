"""Files as users have them read as their clean twins, and near misses are refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ordinary_inputs import CLEAN, FORMS, LAEA, NEAR_MISSES, TOLERANCES

import toolbox as tb
from toolbox.tools import ml


@pytest.fixture
def folder(tmp_path):
    for name, write in CLEAN.items():
        write(tmp_path / name)
    return tmp_path


def read_contents(path):
    """The labels and the numbers. A cell that any layer lacks is missing in all."""
    if path.name.startswith("points"):
        table = tb.read_table(path, x="x", y="y", crs=LAEA.to_string()).rename(columns=str.lower)
        numbers = table.select_dtypes("number").assign(x=table.geometry.x, y=table.geometry.y)
        return (list(numbers), table.cover.tolist()), numbers.to_numpy()
    stack = tb.read_stack(path)
    assert not stack.grid.list_differences(tb.read_map(path.parent / "classes.tif").grid)
    cells = np.ma.stack([stack[name].read() for name in sorted(stack.names, key=str.lower)]).astype(float)
    names = sorted(map(str.lower, stack.names)) if path.name.startswith("stack") else None
    return names, np.where(cells.mask.any(axis=0), np.nan, cells.data)


@pytest.mark.parametrize("name", FORMS)
def test_an_ordinary_file_reads_as_its_clean_twin(folder, name):
    FORMS[name](folder / name)
    (twin,) = (clean for clean in CLEAN if clean.startswith(name.partition("_")[0]))

    (labels, values), expected = read_contents(folder / name), read_contents(folder / twin)

    assert labels == expected[0]
    assert_allclose(values, expected[1], rtol=0, atol=TOLERANCES.get(name, 0))


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_refused_with_the_reason(folder, name):
    NEAR_MISSES[name].write(path := folder / name)
    model = ml.fit(predictors=folder / "stack.tif", target=folder / "classes.tif", n_estimators=1).model

    def use():
        if name.startswith("points"):
            return tb.read_table(path)
        return ml.predict(model=model, predictors=path, cells=folder / "classes.tif").map.read()

    with pytest.raises(tb.ToolboxError, match=NEAR_MISSES[name].reason):
        use()
