"""Model files of format 1 open whole, and are saved again in today's format."""

import hashlib
import json
from zipfile import ZipFile

import numpy as np
import pytest
from helpers import ROOT
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier

import toolbox as tb
from toolbox.tools import ml
from toolbox.tools.ml.files.migration import FORMAT


def take_apart(path):
    with np.load(path) as archive:
        return json.loads(archive["model.json"]), {n: archive[n] for n in archive if n != "model.json"}


def write_with_header(path, header, arrays):
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    with ZipFile(path, "w") as archive:
        for name, values in sorted(arrays.items()):
            digest.update(f"{name} {values.dtype.str} {values.shape}".encode() + values.tobytes())
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, values)
        archive.writestr("model.json", json.dumps(header | {"sha256": digest.hexdigest()}))


def is_within(old, new):
    if isinstance(old, dict):
        return all(is_within(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/stored/*/*.model")), ids=lambda path: path.stem)
def test_nothing_is_lost_when_a_stored_model_is_saved_again(tmp_path, path):
    (again,) = tb.save({tmp_path / "a.model": tb.read_model(path)})

    (old, old_arrays), (new, new_arrays) = take_apart(path), take_apart(again)

    assert new["format"] == FORMAT
    assert is_within(old["members"], new["members"])
    for name, values in old_arrays.items():
        assert_array_equal(new_arrays[name], values, strict=True)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_class_weights_are_found_in_the_printed_estimator_of_format_1(tmp_path, plots, class_weight):
    x, y = plots.drop(columns="target"), plots.target > 2
    forest = RandomForestClassifier(2, class_weight=class_weight, random_state=0).fit(x, y)
    (path,) = tb.save({tmp_path / "a.model": ml.from_sklearn(forest, x.assign(target=y))})
    header, arrays = take_apart(path)
    del header["sha256"], header["members"][0]["settings"]["weighs_classes"]

    write_with_header(path, header | {"format": 1}, arrays)

    assert tb.read_model(path).has_class_weights == bool(class_weight)


@pytest.mark.parametrize(("version", "weight"), [(0, 1.0), ("1", 1.0), (2, 0.0), (2, np.nan)])
def test_an_impossible_version_or_weight_is_damage(tmp_path, model, version, weight):
    (path,) = tb.save({tmp_path / "a.model": model})
    header, arrays = take_apart(path)
    del header["sha256"]
    arrays["0/weights"] = np.full(len(model.records), weight)

    write_with_header(path, header | {"format": version}, arrays)

    with pytest.raises(tb.ToolboxError, match=r"damaged.*invalid (format|weights)"):
        tb.read_model(path)
