"""Model files and rule files."""

import contextlib
import io
import json
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, TASKS, estimator, few_trees, plots_of, rows_of
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, cross_val_predict

import toolbox as tb
from toolbox.tools import cv, ml


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", TASKS)
def test_a_model_comes_back_whole_with_its_heldout_predictions(tmp_path, layers, method, task):
    plots = plots_of(layers, task)
    model = ml.fit(table=plots, method=method, categorical="soil", cv=KFold(3), **few_trees(method)).model

    tb.save({tmp_path / "a.model": model})
    read = tb.read_model(tmp_path / "a.model")

    tables = [ml.predict(model=m, table=rows_of(layers)).table for m in (model, read, tmp_path / "a.model")]
    pd.testing.assert_frame_equal(tables[0], tables[1], check_exact=True)
    pd.testing.assert_frame_equal(tables[0], tables[2], check_exact=True)
    reference, how = estimator(method, task, [2], **few_trees(method)), "predict_proba"
    expected = cross_val_predict(
        reference,
        plots.to_numpy()[:, :3],
        plots.target,
        cv=KFold(3),
        method="predict" if task == "values" else how,
    )
    assert_allclose(read.heldout.get().T.squeeze(), expected, rtol=0, atol=1e-12)
    tb.save({tmp_path / "b.model": read})
    assert (tmp_path / "a.model").read_bytes() == (tmp_path / "b.model").read_bytes()


def test_a_saved_model_keeps_its_locations(tmp_path, drivers, layers):
    model = ml.fit(predictors=drivers, target=layers["rain"], sample=500, n_estimators=1).model
    tb.save({tmp_path / "a.model": model})

    a, b = (ml.aoa(model=m, cv=cv.blocks(size=400)).training for m in (model, tmp_path / "a.model"))

    pd.testing.assert_frame_equal(a, b)


def test_a_model_file_holds_only_json_and_plain_arrays(tmp_path, model):
    tb.save({tmp_path / "a.model": model})
    with np.load(tmp_path / "a.model", allow_pickle=False) as archive:
        assert json.loads(archive["model.json"])["format"] == 2
        assert {archive[name].dtype.kind for name in archive if name != "model.json"} <= set("fiub")


def rewrite(path, name, change):
    with ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: rewrite(path, "model.json", lambda data: data.replace(b'"rain"', b'"snow"')),
        lambda path: rewrite(path, "model.json", lambda data: b"[]"),
        lambda path: rewrite(path, "0/nodes_number.npy", lambda data: npy(np.load(io.BytesIO(data)) + 1)),
        lambda path: rewrite(path, "0/roots.npy", lambda data: npy(np.array([print], object))),
    ],
)
def test_a_damaged_or_tampered_model_is_refused(tmp_path, model, damage):
    tb.save({tmp_path / "a.model": model})
    damage(tmp_path / "a.model")
    with pytest.raises(tb.ToolboxError, match="a.model: .*damaged or was tampered with.*Restore"):
        tb.read_model(tmp_path / "a.model")


def test_a_flipped_byte_is_refused_or_harmless(tmp_path, model, plots):
    tb.save({tmp_path / "a.model": model})
    whole, expected = (tmp_path / "a.model").read_bytes(), ml.predict(model=model, table=plots).table
    rng = np.random.default_rng(0)
    for position in [*rng.integers(len(whole), size=60), *rng.integers(-800, 200, size=120)]:
        data = bytearray(whole)
        data[position] ^= 1 << rng.integers(8)
        (tmp_path / "b.model").write_bytes(data)
        with contextlib.suppress(tb.ToolboxError):
            pd.testing.assert_frame_equal(ml.predict(model=tmp_path / "b.model", table=plots).table, expected)


@pytest.mark.parametrize(
    ("field", "node", "value"),
    [
        ("next", 0, 10**6),
        ("next", 1, 1),
        ("next", 0, -1),
        ("predictor", 0, 3),
        ("output", -1, 1),
        ("number", 0, np.nan),
    ],
)
def test_bounds_are_checked_even_with_a_valid_checksum(tmp_path, model, field, node, value):
    nodes = model.trees.nodes.copy()
    nodes[field][node] = value
    tb.save({tmp_path / "a.model": replace(model, trees=replace(model.trees, nodes=nodes))})
    with pytest.raises(tb.ToolboxError, match="damaged"):
        tb.read_model(tmp_path / "a.model")


def test_a_newer_format_asks_for_an_upgrade(tmp_path, model):
    tb.save({tmp_path / "a.model": model})
    rewrite(tmp_path / "a.model", "model.json", lambda data: data.replace(b'"format": 2', b'"format": 9'))
    with pytest.raises(tb.ToolboxError, match="format 9.*Upgrade"):
        tb.read_model(tmp_path / "a.model")


@pytest.mark.parametrize("distance", ["euclidean", "mahalanobis"])
def test_a_saved_rule_gives_the_same_verdicts(tmp_path, plots, layers, distance):
    def with_text(table):
        return table.assign(
            soil="type " + table.soil.astype(int).astype(str).map({"3": "a", "7": "é"}).fillna("c")
        )

    made = ml.aoa(training=with_text(plots[list(layers)]), cv=KFold(4), distance=distance)
    tb.save({tmp_path / "rule.json": made.rule})

    a, b = (
        ml.aoa(rule=r, table=with_text(rows_of(layers)), lpd=True)
        for r in (made.rule, tmp_path / "rule.json")
    )

    pd.testing.assert_frame_equal(a.table, b.table, check_exact=True)
    pd.testing.assert_frame_equal(a.training, b.training, check_exact=True)
    assert json.loads((tmp_path / "rule.json").read_bytes())["threshold"] == made.rule.threshold


@pytest.mark.parametrize(("key", "value"), [("folds_barred", 10**6), ("folds_fold", -1), ("records", None)])
def test_a_damaged_rule_is_refused(tmp_path, model, key, value):
    tb.save({tmp_path / "rule.json": ml.aoa(model=model).rule})
    content = json.loads((tmp_path / "rule.json").read_text())
    content["arrays"][key][0] = value
    (tmp_path / "rule.json").write_text(json.dumps(content))
    with pytest.raises(tb.ToolboxError, match="rule.json: .*damaged"):
        ml.aoa(rule=tmp_path / "rule.json")


@pytest.mark.parametrize(("name", "size"), [("model.json", 2**29), ("0/roots.npy", 2**35)])
def test_a_model_that_would_unpack_past_the_limit_is_refused(tmp_path, model, name, size):
    tb.save({tmp_path / "a.model": model})
    with ZipFile(tmp_path / "a.model", "a") as archive:
        archive.getinfo(name).file_size = size
        archive.comment = b"makes it write its directory again"
    with pytest.raises(tb.ToolboxError, match="a.model: a model file holds at most 16 GiB"):
        tb.read_model(tmp_path / "a.model")
