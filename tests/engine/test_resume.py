"""A run that is stopped goes on from its finished blocks, and never leaves a mix of two runs."""

import json
import signal
import sys
from itertools import count
from pathlib import Path

import pytest

import toolbox as tb

pytestmark = [
    pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning"),
    pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals"),
]


def test_a_run_goes_on_after_kills_and_ctrl_c(large_study, monkeypatch):
    study = large_study
    monkeypatch.setenv("TOOLBOX_CACHE_GB", "0")  # so that only the finished blocks can help
    study.run(set={"fit.n_estimators": 2})
    earlier, size = study.contents(), 0

    for how in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        process = study.start(
            "--threads", "1", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        )
        size = study.wait_for_blocks(process, size + 600_000)
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1] and process.returncode
        assert study.contents() == earlier
    blocks = study.run()["blocks"]

    assert blocks["resumed"] >= 6 and blocks["resumed"] + blocks["computed"] == 9 * 4
    assert study.contents() == study.fresh_contents()
    assert not list(study.out.glob(".*"))


def test_a_run_goes_on_once_the_disk_has_room(large_study):
    import resource

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    process = large_study.start(preexec_fn=limit)
    assert "the disk has room" in process.communicate()[1] and process.returncode == 1
    assert large_study.contents() == {}

    assert large_study.run()["blocks"]["resumed"] > 2
    assert large_study.contents() == large_study.fresh_contents()


def test_blocks_of_another_version_of_the_graph_are_not_used(large_study):
    process = large_study.start("--threads", "1")
    large_study.wait_for_blocks(process)
    process.kill()
    process.communicate()
    large_study.edit("n_estimators: 150", "n_estimators: 3")

    assert large_study.run()["blocks"]["resumed"] == 0
    assert large_study.contents() == large_study.fresh_contents()
    assert not list(large_study.out.glob(".*"))


def test_at_every_step_of_the_last_moves_a_map_has_its_own_support(study, monkeypatch):
    study.run(set={"folds.k": 2, "fit.n_estimators": 2})
    old, new, replace, steps = study.contents(), study.fresh_contents(), Path.replace, count()
    assert old["carbon.support.tif"] != new["carbon.support.tif"]

    def watched(source, target):
        moved, found = replace(source, target), study.contents()
        assert found.items() <= old.items() or found.items() <= new.items()
        assert "carbon.tif" not in found or found in (old, new)
        next(steps)
        return moved

    monkeypatch.setattr(Path, "replace", watched)
    tb.run(study.graph)
    assert next(steps) > 8 and json.loads((study.out / "run.json").read_text())["outputs"]
