"""A second run gives what a fresh one would, and computes only what has changed."""

import hashlib
import json
import os
import time

import numpy as np
import pandas as pd
import pytest
import rasterio
import sklearn
from helpers import landscape, located, run_toolbox, write_raster

import toolbox as tb
from toolbox.tools.methods.forests.growing import Grower
from toolbox.tools.methods.nearest import Index
from toolbox.tools.methods.trees import Trees
from toolbox.values.table.packing import pack_table, unpack_table

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


def computed(record):
    return {name for name, node in record["nodes"].items() if node["state"] == "computed"}


@pytest.fixture
def forbid(monkeypatch):
    def forbid(*steps):
        for step in steps:
            owner, name = {"fit": (Grower, "grow"), "predict": (Trees, "sums"), "di": (Index, "nearest")}[
                step
            ]
            monkeypatch.setattr(owner, name, lambda *_, step=step: pytest.fail(f"the {step} ran again"))

    return forbid


def test_an_unchanged_graph_computes_nothing_and_says_the_same(study):
    study.add(outputs="scores.csv: fit.scores")
    plots = pd.read_csv(study.folder / "plots.csv")
    plots.assign(carbon=plots.carbon.mask(plots.index < 3)).to_csv(study.folder / "plots.csv", index=False)
    first, before = tb.run(study.graph), (study.out / "carbon.tif").stat()

    with pytest.warns(tb.ToolboxWarning, match="Left out 3 of 300"):
        second = tb.run(study.graph)

    assert set(second.notes) == set(first.notes) and second.files == first.files
    assert (study.out / "carbon.tif").stat().st_ino == before.st_ino
    assert computed(study.run()) == computed(study.run(study.folder / "elsewhere")) == set()
    assert study.contents(study.folder / "elsewhere") == study.contents() == study.fresh_contents()


def test_renaming_or_moving_a_node_costs_nothing(study):
    study.run()
    study.edit("fit:", "learn:")
    study.edit("fit.model", "learn.model")
    study.edit("outputs:", "layout: {learn: [10, 20]}\noutputs:")
    assert set(study.run()["outputs"].values()) == {"cached"}


def test_only_what_lies_downstream_of_a_change_is_computed(study):
    study.run()
    assert computed(study.run(set={"predict.support": "mask"})) == {"predict"}
    assert computed(study.run(set={"fit.n_estimators": 11})) == {"folds", "fit", "predict"}
    study.edit("n_estimators: 10", "n_estimators: 11")
    assert study.contents() == study.fresh_contents()


def test_a_step_after_a_prediction_reads_its_cells_from_the_cache(study, forbid, monkeypatch):
    study.run()
    study.add(
        "smooth: {tool: raster.focal, inputs: {map: predict.map}, settings: {radius: 90}}", "a.tif: smooth"
    )
    expected = study.fresh_contents()
    forbid("fit", "predict", "di")
    study.run()
    assert study.contents() == expected


def test_more_outputs_of_a_fit_fit_nothing_again(study, forbid):
    study.add(outputs="scores.csv: fit.scores")
    study.run()
    study.add(outputs="heldout.csv: fit.heldout\n  importance.csv: fit.importance\n  a.model: fit.model")
    expected = study.fresh_contents()
    forbid("fit")
    study.run()
    assert study.contents() == expected


def test_a_cached_model_and_rule_still_know_the_columns_of_their_table(study):
    study.add("aoa: {tool: ml.aoa, inputs: {model: fit.model}}", "rule.json: aoa.rule")
    study.run()
    study.add(
        "sites: {tool: cv.column, settings: {column: site}}\n"
        "  other: {tool: ml.aoa, inputs: {model: fit.model, cv: sites}}\n"
        "  again: {tool: ml.aoa, inputs: {rule: aoa.rule, table: records}, settings: {site: site}}",
        "other.json: other.rule\n  again.csv: again.table",
    )
    assert computed(study.run()) == {"sites", "other", "again"}
    assert study.contents() == study.fresh_contents()


def test_a_large_quick_table_is_kept_only_if_a_node_takes_it(tmp_path, cache):
    rows = pd.DataFrame(np.random.default_rng(0).random((500_000, 4)), columns=list("abcd"))
    rows.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "g.yaml").write_text(
        "format: 1\ninputs: {t: {table: t.parquet}}\nnodes:\n"
        "  more: {tool: table.calc, inputs: {table: t}, settings: {columns: {e: '1'}}}\n"
        "  most: {tool: table.calc, inputs: {table: more}, settings: {columns: {f: '2'}}}\n"
        "outputs: {out.parquet: most}"
    )
    tb.run(tmp_path / "g.yaml")
    assert sum(file.stat().st_size > 1e6 for file in cache.glob("entries/*/value")) == 1

    tb.run(tmp_path / "g.yaml", set={"most.columns": {"f": "3"}})
    assert computed(json.loads((tmp_path / "results/run.json").read_text())) == {"most"}


def rewrite(path, change):
    """With the same size and time, as a restore from a backup may leave it."""
    before = path.stat()
    change()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def vrt(source, side):
    return (
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><VRTRasterBand dataType="Float32" band="1">'
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename><SourceBand>1</SourceBand>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )


@pytest.mark.parametrize("source", ["deep/a.tif", "deep", "one.vrt", "two.vrt"])
@pytest.mark.parametrize("side", [20, 1100])  # the larger is not hashed
def test_a_changed_file_is_noticed_though_its_size_and_time_are_not(tmp_path, source, side):
    (tmp_path / "deep").mkdir()
    path = write_raster(tmp_path / "deep/a.tif", {"a": np.ones((side, side), "float32")})
    (tmp_path / "one.vrt").write_text(vrt("deep/a.tif", side))
    (tmp_path / "two.vrt").write_text(vrt("one.vrt", side))
    (tmp_path / "g.yaml").write_text(f"format: 1\ninputs: {{a: {{map: {source}}}}}\noutputs: {{b.tif: a}}")
    tb.run(tmp_path / "g.yaml")

    rewrite(path, lambda: write_raster(path, {"a": np.full((side, side), 2, "float32")}))

    assert (tb.read_map(tb.run(tmp_path / "g.yaml").files[0]).read() == 2).all()


def test_a_new_or_changed_sidecar_is_noticed(tmp_path):
    write_raster(tmp_path / "a.tif", {"a": np.ones((5, 5), "float32")})
    located([1, 2], [3, 4], 32618).to_file(tmp_path / "p.shp")
    inputs = "{a: {map: a.tif}, p: {table: p.shp}}"
    (tmp_path / "g.yaml").write_text(f"format: 1\ninputs: {inputs}\noutputs: {{b.tif: a, p.gpkg: p}}")
    tb.run(tmp_path / "g.yaml")

    scaled = '<PAMDataset><PAMRasterBand band="1"><Scale>3</Scale></PAMRasterBand></PAMDataset>'
    (tmp_path / "a.tif.aux.xml").write_text(scaled)
    (tmp_path / "p.prj").write_text(rasterio.CRS.from_epsg(32617).to_wkt())
    map, table = tb.run(tmp_path / "g.yaml").files

    assert (tb.read_map(map).read() == 3).all()
    assert tb.read_table(table).crs.to_epsg() == 32617


def test_an_input_that_changes_during_a_run_saves_nothing(study, monkeypatch):
    grow = Grower.grow
    monkeypatch.setattr(Grower, "grow", lambda *given: (study.folder / "plots.csv").touch() or grow(*given))
    with pytest.raises(tb.ToolboxError, match="plots.csv changed during the run"):
        study.run()
    assert not study.out.exists()


def test_a_value_in_memory_is_never_taken_for_an_earlier_one(study):
    layers = landscape(shape=(300, 520))
    study.edit("predictors: drivers", "predictors: new")
    study.edit("inputs:\n", "inputs:\n  new: {stack: drivers.tif}\n")
    study.run(set={"new": layers})
    before = study.contents()["carbon.tif"]
    layers["rain"] += 1
    assert computed(study.run(set={"new": layers})) == {"predict"}
    assert study.contents()["carbon.tif"] != before


@pytest.mark.parametrize("seed", range(4))
def test_damaged_entries_and_outputs_are_made_again(study, cache, seed):
    study.add(outputs="scores.csv: fit.scores")
    study.run()
    expected, rng = study.contents(), np.random.default_rng(seed)
    for file in [*cache.glob("entries/*/*"), study.out / "carbon.tif", study.out / "scores.csv"]:
        content = bytearray(file.read_bytes())
        at = rng.integers(len(content))
        content[at] ^= 1
        file.write_bytes([content, content[:at], b"", content][seed])
    study.run()
    assert study.contents() == expected


def test_the_cache_keeps_to_its_cap_and_can_be_cleared(study, cache, monkeypatch):
    def command(*words):
        return run_toolbox("cache", *words, check=True).stdout

    def size():
        return sum(file.stat().st_size for file in cache.glob("entries/*/*"))

    monkeypatch.setenv("TOOLBOX_CACHE_GB", "0.003")
    for trees in range(2, 8):
        study.run(set={"fit.n_estimators": trees})
        assert 0 < size() <= 3e6
    assert computed(study.run(set={"fit.n_estimators": 7})) == set()
    assert f"{size() / 1e6:.1f} MB" in command("size")
    (cache / "entries/mine.txt").write_text("kept")
    assert "0.0 MB in 0 results" in command("clear")
    assert size() == 0 and (cache / "entries/mine.txt").exists()


def test_a_cache_that_cannot_be_written_stops_no_run(study, monkeypatch):
    monkeypatch.setenv("TOOLBOX_CACHE", str(study.graph / "under a file"))
    study.run()
    assert study.contents() == study.fresh_contents()


@pytest.mark.parametrize("caches", [["graph.yaml/unwritable"] * 2, ["one", "another"]])
def test_two_runs_into_a_folder_take_turns_whatever_their_caches(large_study, monkeypatch, caches):
    large_study.edit("n_estimators: 150", "n_estimators: 30")
    monkeypatch.setenv("TOOLBOX_CACHE", str(large_study.folder / caches[0]))
    first = large_study.start("--threads", "1")
    while not any(large_study.out.glob(".unfinished-*/carbon.tif")):
        assert first.poll() is None
        time.sleep(0.002)

    monkeypatch.setenv("TOOLBOX_CACHE", str(large_study.folder / caches[1]))
    large_study.run(set={"fit.n_estimators": 2})

    assert first.communicate() and first.returncode == 0
    large_study.edit("n_estimators: 30", "n_estimators: 2")
    assert large_study.contents() == large_study.fresh_contents()
    assert not list(large_study.out.glob(".*"))


def test_runs_at_once_share_the_cache_and_a_folder(study):
    runs = [study.start(), study.start(), study.start("--out", study.folder / "other")]
    assert [run.communicate() and run.returncode for run in runs] == [0, 0, 0]
    assert study.contents() == study.contents(study.folder / "other") == study.fresh_contents()
    assert not list(study.out.glob(".*"))


def test_a_table_comes_back_from_the_cache_as_it_was():
    table = located([1.5, 2, 3], [3, 4, 5], 3035).assign(
        text=["NA", None, "007"],
        whole=pd.array([1, None, 3]),
        level=pd.Categorical([3, 1, 3], [3, 1, 2]),
        day=pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
    )[1:]
    table.attrs = {"a": "b"}
    for each in (table, pd.DataFrame(table.drop(columns="geometry"))):
        pd.testing.assert_frame_equal(back := unpack_table(pack_table(each)), each)
        assert back.attrs == each.attrs
    with pytest.raises(TypeError):
        pack_table(table.assign(mixed=[1, "a"]))


def test_the_record_of_a_run_holds_a_graph_that_repeats_it(study):
    record = study.run(set={"fit.max_depth": 3})
    plots = study.folder / "plots.csv"
    (study.folder / "again.yaml").write_text(json.dumps(record["graph"]))
    tb.run(study.folder / "again.yaml", study.folder / "again", cache=False)

    assert study.contents(study.folder / "again") == study.contents()
    assert (
        record["inputs"]["plots"]["fingerprints"][str(plots)]["sha256"]
        == hashlib.sha256(plots.read_bytes()).hexdigest()
    )
    assert record["versions"]["scikit-learn"] == sklearn.__version__
    assert (record["nodes"]["fit"]["settings"]["max_depth"], record["nodes"]["fit"]["settings"]["seed"]) == (
        3,
        1,
    )
    assert record["nodes"]["fit"]["seconds"] > 0 and record["nodes"]["predict"]["block_seconds"] > 0
