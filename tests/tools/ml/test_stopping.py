"""A cancel and Ctrl-C end work in progress, and a forked child does not wait for its parent's threads."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import psutil
import pytest

import toolbox as tb
from toolbox.base import feedback
from toolbox.parallel import processes, threads
from toolbox.tools import ml
from toolbox.tools.methods.forests.growing import Grower
from toolbox.tools.methods.forests.ranks import Ranks
from toolbox.tools.methods.forests.recipe import Recipe

PATIENCE = 120  # seconds, after which a test that would hang fails


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("way", [feedback.Cancelled, KeyboardInterrupt])
def test_a_forest_stops_within_its_first_trees(monkeypatch, way, count, exact):
    if way is KeyboardInterrupt and sys.platform == "win32":
        pytest.skip("Windows sends no Ctrl-C to one process")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Importing dask_jobqueue replaces it.
    watcher, stopped, sizes = feedback.Watcher(), Event(), []
    grow, stop, first = Grower._grow_tree, Grower.stop, iter([True])

    def grow_once_stopped(grower, *given):
        if next(first, False):
            watcher.is_cancelled = way is feedback.Cancelled
            if way is KeyboardInterrupt:
                os.kill(os.getpid(), signal.SIGINT)
        stopped.wait(PATIENCE)
        tree = grow(grower, *given)
        sizes.append(tree.node_count if exact else tree or 1)
        return tree

    monkeypatch.setattr(Grower, "_grow_tree", grow_once_stopped)
    monkeypatch.setattr(Grower, "stop", lambda grower: (stop(grower), stopped.set()))
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60_000, 3)), columns=["a", "b", "y"])
    with feedback.report_to(watcher), tb.use_threads(count), pytest.raises(way):
        ml.fit(table=table, column="y", exact=exact)
    assert 0 < len(sizes) <= count
    assert set(sizes) == {1}


@pytest.mark.parametrize("exact", [True, False])
def test_a_tree_that_is_growing_is_cut_short(exact):
    ml.fit(table=pd.DataFrame({"a": [1.0, 2.0], "target": [0.1, 0.2]}), exact=False)  # compiles the kernel
    values = np.random.default_rng(0).normal(size=(20, 400_000))
    ranks = Ranks.allocate(*values.shape)
    ranks.fill(values, slice(None))
    recipe = Recipe(values, values.sum(axis=0), classes=0, tried=20, bootstrap=False, is_exact=exact)
    grower = Grower(recipe, None if exact else ranks)
    with ThreadPoolExecutor(1) as pool:
        grown = pool.submit(grower.grow, [0])
        while exact and not grower._sklearn._splitters and not grown.done():
            time.sleep(0.01)
        time.sleep(0.05)
        grower.stop()
    assert len(grown.result().nodes) < values.shape[1]  # a whole tree has twice as many


def test_an_error_ends_the_work_on_other_threads():
    has_begun, ends = Event(), []

    def work(item):
        if item == 0:
            has_begun.wait(PATIENCE)
            raise tb.ToolboxError("a mistake")
        has_begun.set()
        try:
            for _ in range(100 * PATIENCE):
                feedback.check_cancelled()
                time.sleep(0.01)
        except feedback.Cancelled:
            ends.append(item)

    with tb.use_threads(2), pytest.raises(tb.ToolboxError):
        list(threads.map_in_threads(work, [0, 1]))
    assert ends == [1]


def test_a_cancel_ends_the_workers_of_folds(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "_START_SECONDS", -1.0)

    def wait(folder, item):
        Path(folder, str(os.getpid())).touch()
        time.sleep(PATIENCE)

    class OnceBegun(feedback.Watcher):
        is_cancelled = property(lambda self: any(tmp_path.iterdir()), lambda self, value: None)

    with feedback.report_to(OnceBegun()), tb.use_threads(2), pytest.raises(feedback.Cancelled):
        list(processes.map_in_processes(partial(wait, tmp_path), range(6)))
    assert not any(psutil.pid_exists(int(file.name)) for file in tmp_path.iterdir())


IN_PARENT_AND_CHILD = """
import multiprocessing, numpy as np, pandas as pd, toolbox as tb
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from toolbox.parallel import processes
from toolbox.tools import cv, ml

rng = np.random.default_rng(0)
table = pd.DataFrame(rng.normal(size=(30_000, 5)), columns=[*"abcdy"])
layers = tb.read_stack({name: rng.normal(size=(300, 300)) for name in "abcd"})
own = make_pipeline(StandardScaler(), HistGradientBoostingRegressor(max_iter=2))
own.fit(table[[*"abcd"]], table["y"])
own = ml.from_sklearn(estimator=own, table=table[:200], column="y")
processes._START_SECONDS = 0

def work(name):
    with tb.use_threads(2):
        fitted = ml.fit(table=table, column="y", method="gradient_boosting", max_iter=2, cv=cv.random(k=3))
        tb.save({name: {"from": layers, "cog": True}})
        few = tb.read_stack({name: layers[name].read()[:9, :9] for name in layers})
        maps = [ml.predict(model=model, predictors=few).map for model in (fitted.model, own)]
        return fitted.scores.to_csv(), [each.read().tolist() for each in maps]

expected = work("parent.tif")
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(work, ["child.tif"]).get(%d) == expected
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_a_forked_child_gives_what_its_parent_gave(tmp_path):
    subprocess.run([sys.executable, "-c", IN_PARENT_AND_CHILD % PATIENCE], cwd=tmp_path, check=True)
