"""Runs on a real `dask scheduler` with `dask worker` processes, all on loopback."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client
from helpers import IS_WINE, write_raster

import toolbox as tb
from toolbox import gallery
from toolbox.parallel import cluster
from toolbox.tools import cv, ml, raster

pytestmark = [
    pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning"),
    pytest.mark.skipif(
        IS_WINE, reason="Dask waits for ever for Windows' coarse clock, which Wine does not have"
    ),
]
DASK = [sys.executable, "-m", "dask"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    file = ["--scheduler-file", folder / "scheduler.json"]
    processes = [subprocess.Popen([*DASK, "scheduler", *LOOPBACK, "--port", "0", *file], **QUIET)]

    def add_worker():
        words = [*DASK, "worker", *LOOPBACK, *file, "--nthreads", "1", "--no-nanny"]
        processes.append(subprocess.Popen(words, cwd=folder, **QUIET))

    try:
        add_worker()
        add_worker()
        with Client(scheduler_file=file[1], set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield SimpleNamespace(client=client, processes=processes, add_worker=add_worker)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def tasks_done(client):
    return np.array(list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))


def test_the_flag_gives_the_same_files_and_both_workers_work(dask, large_study):
    large_study.add(outputs="scores.csv: fit.scores\n  carbon.png: predict.map")
    before = tasks_done(dask.client)
    process = large_study.start("--scheduler", dask.client.scheduler.address)
    printed, errors = process.communicate()

    assert (process.returncode, errors) == (0, "")
    assert "Threshold" in printed and "Support of 2,250,000 cells" in printed
    assert (tasks_done(dask.client) - before > 2).all()
    assert large_study.contents() == large_study.fresh_contents()


@pytest.mark.parametrize("name", ["forest-regrowth", "urban-expansion", "plum-island"])
def test_an_example_gives_the_same_files_with_a_client(dask, tmp_path, name):
    graph = gallery.write(name, tmp_path)
    local = tb.run(graph, tmp_path / "local", cache=False)
    spread = tb.run(graph, tmp_path / "spread", scheduler=dask.client)
    assert [file.read_bytes() for file in spread.files] == [file.read_bytes() for file in local.files]
    assert set(spread.notes) == set(local.notes)


@pytest.mark.parametrize("method", ["random_forest", "gradient_boosting"])
def test_folds_run_on_the_workers(dask, plots, method):
    def heldout():
        return ml.fit(table=plots, cv=cv.random(k=4), method=method).heldout

    before = tasks_done(dask.client).sum()
    with tb.use_cluster(dask.client):
        found = heldout()
    assert tasks_done(dask.client).sum() - before == 4
    assert found.equals(heldout())


def test_a_mistake_on_a_worker_is_a_plain_error(dask, tmp_path):
    doubled = raster.calc(layers=write_raster(tmp_path / "a.tif", {"a": np.ones((9, 9))}), expression="2 * a")
    (tmp_path / "a.tif").unlink()
    with (
        tb.use_cluster(dask.client),
        pytest.raises(tb.ToolboxError, match="on the Dask worker.*every worker needs"),
    ):
        tb.save({tmp_path / "b.tif": doubled})


def test_a_worker_dies_another_joins_and_each_gets_the_model_once(dask, large_study, monkeypatch):
    deliveries, run = [], dask.client.run

    def counted(function, *given, workers=None, **options):
        deliveries.extend((given[0], worker) for worker in workers or ())
        return run(function, *given, workers=workers, **options)

    monkeypatch.setattr(dask.client, "run", counted)
    large_study.edit("n_estimators: 150", "n_estimators: 1500")
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(large_study.run, scheduler=dask.client)
        large_study.wait_for_blocks(SimpleNamespace(poll=lambda: job.done() or None, communicate=job.result))
        dask.processes[1].kill()
        time.sleep(0.2)
        dask.processes[2].kill()
        dask.add_worker()
        record = job.result()

    assert record["dask"] and json.dumps(record["blocks"]) == '{"computed": 36, "resumed": 0}'
    assert len(deliveries) == len(set(deliveries)) == 3
    assert large_study.contents() == large_study.fresh_contents()


def test_an_address_without_a_scheduler_is_a_plain_error(study, monkeypatch):
    import socket

    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(tb.ToolboxError, match="no Dask scheduler answers"):
            study.run(scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
