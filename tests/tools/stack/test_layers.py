import numpy as np
import pytest
from helpers import filled, landscape, rows_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

import toolbox as tb
from toolbox.tools import stack


def test_layers_are_selected_renamed_and_replaced_by_name(layers):
    assert stack.select(stack=layers, keep=["soil", "Rain"]).names == ("soil", "rain")
    assert stack.select(stack=layers, drop="rain").names == ("height", "soil")
    assert stack.rename(stack=layers, names={"rain": "bio12"}).names == ("height", "bio12", "soil")
    assert stack.rename(stack=layers, names=["a", "b", "c"]).names == ("a", "b", "c")
    wetter = stack.replace(stack=layers, layers={"rain": layers["rain"] + 1})
    assert_array_equal(filled(wetter, 7), list((layers | {"rain": layers["rain"] + 1}).values()))
    with pytest.raises(tb.ToolboxError, match='Did you mean "rain"'):
        stack.replace(stack=layers, layers={"rian": layers["rain"]})


@pytest.mark.parametrize("statistic", ["mean", "sum", "min", "max", "sd", "median"])
@pytest.mark.parametrize("skip", [False, True])
def test_reduce_equals_numpy(layers, statistic, skip):
    layers["rain"][5:9] = np.nan
    expected = getattr(np, ("nan" if skip else "") + statistic.replace("sd", "std"))(
        list(layers.values()), axis=0
    )
    assert_allclose(
        stack.reduce(stack=layers, statistic=statistic, skip_missing=skip).read(7).filled(), expected
    )


@pytest.mark.parametrize("scale", [True, False])
def test_pca_equals_scikit_learn_and_is_reusable(tmp_path, scale):
    layers, later = landscape(shape=(300, 600)), landscape(1)
    layers["rain"][:280, :300] = np.nan
    known = rows_of(layers).dropna()
    spread = known.std() if scale else 1
    reference = PCA(2, svd_solver="full").fit(known / spread)

    found = stack.pca(stack=layers, components=2, scale=scale)

    tb.save({tmp_path / "axes.csv": found.loadings})
    again = stack.pca(stack=dict(reversed(later.items())), loadings=tmp_path / "axes.csv", components=2)
    assert_allclose(found.variance.variance[:2], reference.explained_variance_)
    assert_allclose(
        found.components["pc2"].read(77).compressed(), reference.transform(known / spread)[:, 1], atol=1e-8
    )
    assert_allclose(
        filled(again.components).reshape(2, -1).T, reference.transform(rows_of(later) / spread), atol=1e-8
    )


def test_persistence_finds_the_changes_that_last_and_their_year():
    histories = {  # 1 and 4 give way to 2; 0 is a gap
        "141222": (1, 2003, 0),
        "112211": (1, 2002, 0),
        "122222": (0, None, 0),
        "111112": (0, None, 0),
        "113222": (0, None, 0),
        "111414": (0, None, 1),
        "110222": (None, None, 0),
        "111101": (0, None, None),
        "011220": (1, 2003, 0),
    }
    years = {
        f"cover_{2000 + i}": np.ma.masked_equal([[int(h[i]) for h in histories]], 0)
        for i in reversed(range(6))
    }

    found = stack.persistence(stack=years, earlier=[1, 4], later=[2], years_before=2, years_after=2)

    columns = [layer.read(4)[0].tolist() for layer in (found.changed, found.year, found.stayed)]
    assert list(zip(*columns, strict=True)) == list(histories.values())
    with pytest.raises(tb.ToolboxError, match="without gaps"):
        stack.persistence(stack={k: v for k, v in years.items() if k != "cover_2002"}, earlier=[1], later=[2])
