"""Drafts, saving and the states of runs, through the server's routes."""

import mimetypes
import sys
from threading import Event

import numpy as np
import pytest
from fastapi.testclient import TestClient
from helpers import landscape, make_symlink, write_raster

import toolbox as tb
from toolbox.editor import server
from toolbox.editor.workspace import Workspace
from toolbox.io import saving
from toolbox.io.staging import Staging

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

MAPS = """\
format: 1
inputs:
  drivers: {stack: drivers.tif}
nodes:
  high: {tool: raster.calc, inputs: {layers: drivers}, settings: {expression: height * 100}}
  none: {tool: raster.calc, inputs: {layers: drivers}, settings: {expression: height > 1000}}
  far: {tool: raster.distance, inputs: {map: none}}
  farther: {tool: raster.calc, inputs: {layers: {far: far}}, settings: {expression: far + 1}}
outputs:
  high.tif: high
"""


def start_server(project):
    app = server.make_application(Workspace(project), "token")
    return TestClient(app, base_url="http://127.0.0.1/api", headers={"authorization": "Bearer token"})


@pytest.fixture
def api(project):
    (project / "maps.yaml").write_text(MAPS)
    return start_server(project)


class Tab:
    """Holds a graph's text, as the page does."""

    def __init__(self, api, path="soil.yaml"):
        self.api, self.path, self.now = api, path, api.get("/graph", params={"path": path}).json()
        self.refresh()

    def post(self, route, **more):
        held = {"path": self.path, "text": self.now["text"], "version": self.now["version"]}
        return self.api.post(route, json=held | more)

    def refresh(self):
        self.type(self.now["text"])

    def type(self, text):
        self.now = self.post("/edit", text=text, before=self.now["text"]).json()

    def settle(self):
        """Looks again until the server has no news. A file that was just written counts as news."""
        assert any(self.refresh() or not self.status()["isOutdated"] for _ in range(100))

    def status(self, **more):
        return self.api.get("/status", params={"path": self.path, "stamp": self.now["stamp"], **more}).json()

    def wait(self):
        while (status := self.status(wait=1))["state"] == "running":
            pass
        return status

    def run(self, **target):
        self.post("/run", **target).raise_for_status()
        return self.wait()

    def states(self):
        self.refresh()
        run, stored = self.status()["parts"], self.now["stored"]
        return {
            part["name"]: run.get(part["key"], {}).get("state") or stored.get(part["key"], "stale")
            for part in self.now["view"]["parts"]
        }


def drafts_of(api):
    return sorted((draft["path"], draft["text"]) for draft in api.get("/drafts").json())


def test_a_draft_exists_only_after_an_edit_and_none_replaces_another(api, project, tmp_path):
    first, second, idle, new = Tab(api), Tab(api), Tab(api), Tab(api, "new/one.yaml")
    text = first.now["text"]
    assert drafts_of(api) == []

    first.type(text + "# a")
    first.type(text + "# aa")
    second.type(text + "# b")
    idle.refresh()
    new.type("format: 1\n# c")

    expected = [("new/one.yaml", "format: 1\n# c"), ("soil.yaml", text + "# aa"), ("soil.yaml", text + "# b")]
    assert drafts_of(start_server(project)) == expected
    (tmp_path / "other").mkdir()
    assert drafts_of(start_server(tmp_path / "other")) == []
    second.type(text)
    new.post("/save")
    assert drafts_of(api) == expected[1:2]


def test_only_an_unedited_graph_follows_its_file(api, project):
    idle, busy = Tab(api), Tab(api)
    mine, theirs = (idle.now["text"] + comment for comment in ("# mine", "# theirs"))
    busy.type(mine)
    idle.settle()

    (project / "soil.yaml").write_text(theirs)

    assert idle.status()["isOutdated"]
    idle.refresh()
    busy.refresh()
    assert (idle.now["text"], busy.now["text"]) == (theirs, mine)
    assert drafts_of(api) == [("soil.yaml", mine)]
    assert busy.post("/save").status_code == 409


def test_an_edit_is_made_with_a_warning_if_no_draft_can_be_kept(api, cache):
    (cache / "drafts").write_text("not a folder")
    tab = Tab(api)
    tab.type("format: 1\n# a")
    assert tab.now["text"].endswith("# a") and "No draft" in tab.now["warning"]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs permission bits and symlinks")
@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        ("# é\nformat: 1\nnote: {}\n", "utf-8"),
        ("\ufeff# é\r\nformat: 1\r\nnote: {}\r\n", "utf-8"),
        ("# é\nformat: 1\r\nnote: {}\r\n# end", "cp1252"),
        ("\ufeff# é\r\nformat: 1\r\nnote: {}\r\n", "utf-16-le"),
    ],
)
def test_saving_changes_only_the_text(api, project, form, encoding):
    file = project / "real.yaml"
    file.write_bytes(form.format("old").encode(encoding))
    file.chmod(0o640)
    make_symlink(project / "link.yaml", file)
    tab = Tab(api, "link.yaml")

    tab.post("/save", text=tab.now["text"].replace("old", "new")).raise_for_status()

    assert file.read_bytes() == form.format("new").encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o640 and (project / "link.yaml").is_symlink()


@pytest.mark.parametrize("path", ["~no-such-user.tif", "a\\0b", "x" * 300, "\\ud800.tif", "drivers.tif/a"])
def test_any_path_is_a_problem_of_its_input_and_the_graph_opens_again(api, project, path):
    (project / "odd.yaml").write_text(MAPS.replace("drivers.tif", f'"{path}"'))
    tab = Tab(api, "odd.yaml")
    assert [part["name"] for part in tab.now["view"]["parts"] if part["problems"]] == ["drivers"]
    assert tab.post("/run").status_code == 400


def test_a_tilde_can_begin_the_name_of_a_file(api, project):
    (project / "drivers.tif").rename(project / "~drivers.tif")
    tab = Tab(api, "maps.yaml")
    tab.type(MAPS.replace("drivers.tif", "~drivers.tif"))
    assert tab.run()["state"] == "done"


@pytest.mark.parametrize("text", ["a: !!bool x", "%YAML 1.7\n---\n", "a: [", 'a: "\\U99999999"'])
def test_any_text_is_kept_and_explained(api, text):
    tab = Tab(api)
    tab.type(text)
    assert "not valid YAML" in tab.now["faults"][0]["text"] and drafts_of(api) == [("soil.yaml", text)]


def test_run_all_runs_what_the_outputs_need_or_all_if_there_are_none(api, project):
    tab = Tab(api, "maps.yaml")
    summary = tab.run()["summary"]
    assert summary["files"] == ["results/high.tif"] and summary["unneeded"] == ["none", "far", "farther"]
    assert tab.states().items() >= {"high": "done", "far": "stale", "high.tif": "saved"}.items()
    assert Tab(api).status()["state"] == "idle"

    tab = Tab(api)
    tab.type(tab.now["text"].partition("outputs:")[0])
    assert tab.run()["summary"]["main"] == {"id": "predict", "port": "map"}
    assert set(tab.states().values()) <= {"done", "cached"}


def test_the_summary_is_that_of_the_command_line_and_the_main_map_is_the_prediction(api, project):
    with (project / "plots.csv").open("a") as plots:
        plots.write("1,1,3,,500100,4598100\n")  # A record without a target gives a warning.
    tab = Tab(api)
    tab.type(tab.now["text"].replace("outputs:", "outputs:\n  copy.tif: drivers\n  scores.csv: fit.scores"))
    tab.post("/save")
    printed = str(tb.run(project / "soil.yaml", out=project / "cli", cache=False)).partition("Written in")[0]
    assert "Warning" in printed

    for each in (tab, tab, Tab(start_server(project))):
        summary = each.run()["summary"]
        lines = [
            line
            for topic in summary["topics"]
            for line in [topic["topic"] + ":"]
            + [("  Warning: " if note["warning"] else "  ") + note["text"] for note in topic["notes"]]
        ]
        assert lines == printed.splitlines()
        assert summary["main"] == {"id": "predict", "port": "map"}


def test_stores_and_archives_are_saved_and_a_prediction_in_netcdf_is_the_main_map(api, project):
    tab = Tab(api)
    graph = tab.now["text"].partition("outputs:")[0].rstrip()
    archive = "cells: {tool: raster.healpix, inputs: {stack: predict.map}, settings: {depth: 2}}"
    tab.type(f"{graph}\n  {archive}\noutputs: {{copy.zarr: drivers, a.nc: predict.map, b.zarr: cells}}\n")
    summary = tab.run()["summary"]

    assert summary["files"] == ["results/copy.zarr", "results/a.nc", "results/b.zarr"]
    assert summary["main"] == {"id": "predict", "port": "map"}
    assert {tab.states()[name] for name in ("copy.zarr", "a.nc", "b.zarr")} == {"saved"}


def test_states_follow_the_disk_also_after_a_restart(api, project):
    Tab(api).run()
    made = (project / "results/carbon.tif").stat().st_mtime_ns
    tab = Tab(start_server(project))
    known = {"blocks": "cached", "fit": "cached", "predict": "cached", "carbon.tif": "saved"}
    assert tab.states().items() >= known.items()
    tab.run()
    assert tab.states().items() >= known.items()
    assert (project / "results/carbon.tif").stat().st_mtime_ns == made

    tab.settle()
    (project / "results/carbon.support.tif").unlink()
    assert tab.status()["isOutdated"] and tab.states()["carbon.tif"] == "stale"
    tab.settle()
    write_raster(project / "drivers.tif", landscape(5))
    assert (
        tab.status()["isOutdated"] and tab.states().items() >= {"fit": "cached", "predict": "stale"}.items()
    )


def test_a_failure_in_writing_belongs_to_the_part_that_caused_it(api, project):
    tab = Tab(api, "maps.yaml")

    def find_failed():
        assert tab.run()["state"] == "failed"
        return [name for name, state in tab.states().items() if state == "failed"]

    tab.type(MAPS + "  far.tif: farther\n")
    assert find_failed() == ["far"]
    assert 'node "far"' in tab.status()["message"] and tab.states()["farther"] == "stale"
    tab.type(MAPS + "  low-high.tif: {from: high, dtype: uint8}\n")
    assert find_failed() == ["low-high.tif"]

    heights = np.random.default_rng(0).random((600, 600), "float32")
    file = write_raster(project / "drivers.tif", {"height": heights}, tiled=True, compress="deflate")
    with file.open("r+b") as damaged:
        damaged.seek(file.stat().st_size // 2)
        damaged.write(bytes(300_000))
    tab.type(MAPS)
    assert find_failed() == ["drivers"]


@pytest.mark.parametrize(
    ("owner", "step"), [(Staging, "place"), (saving, "write_together"), (Staging, "commit")]
)
def test_a_cancel_leaves_the_files_alone_or_else_the_run_is_done(api, project, monkeypatch, owner, step):
    tab = Tab(api, "maps.yaml")
    tab.run()
    before, work = (project / "results/high.tif").read_bytes(), getattr(owner, step)
    has_arrived, may_go_on = Event(), Event()

    def pause(*given, **named):
        found = work(*given, **named)
        has_arrived.set()
        may_go_on.wait()
        return found

    monkeypatch.setattr(owner, step, pause)
    tab.type(MAPS.replace("100}", "200}"))
    tab.post("/run")
    assert has_arrived.wait(60)
    other = Tab(api)
    assert other.status()["state"] == "idle"
    other.post("/run", target="blocks")
    assert other.status(wait=0.05)["state"] == "running"  # It waits for its turn.
    at_once = tab.post("/cancel").json()["state"]
    may_go_on.set()

    outcome, is_untouched = tab.wait()["state"], (project / "results/high.tif").read_bytes() == before
    assert (at_once, outcome) == ("running", "cancelled" if is_untouched else "done")
    assert is_untouched == (step != "commit")
    assert other.wait()["state"] == "done"


def test_a_new_graph_reaches_data_from_a_folder_that_did_not_exist(api):
    tab = Tab(api, "graphs/new/g.yaml")
    tab.type(MAPS.replace("drivers.tif", "../../drivers.tif"))
    assert tab.now["faults"] == []


def test_the_project_is_the_current_folder_if_the_graph_lies_in_it(launch_command, project, monkeypatch):
    (project / "graphs").mkdir()
    (project / "graphs/g.yaml").write_text(MAPS.replace("drivers.tif", "../drivers.tif"))
    monkeypatch.chdir(project)
    api = launch_command("graphs/g.yaml").api
    assert Tab(api, api.get("/start").json()["graph"]).now["faults"] == []


def test_the_page_has_its_media_types_whatever_the_system_says(project, tmp_path, monkeypatch):
    kinds = {"index.html": "text/html", "a.js": "text/javascript", "a.css": "text/css"}
    mimetypes.init()
    for name in kinds:
        (tmp_path / name).write_text("")
        monkeypatch.setitem(mimetypes.types_map, "." + name.partition(".")[2], "text/plain")
    monkeypatch.setattr(server, "PAGE", tmp_path)
    assert mimetypes.guess_type("a.js")[0] == "text/plain"

    for name, kind in (kinds | {"": "text/html"}).items():
        assert start_server(project).get(f"http://127.0.0.1/{name}").headers["content-type"].startswith(kind)


def test_a_cached_node_has_its_warnings_after_a_restart(api, project):
    with (project / "plots.csv").open("a") as plots:
        plots.write("1,1,3,,500100,4598100\n")
    Tab(api).run()

    parts = Tab(start_server(project)).status()["parts"].values()

    warnings = [note["text"] for part in parts for note in part["notes"] if note["warning"]]
    assert len(warnings) == 1 and "Left out 1 of 401" in warnings[0]


def test_coordinates_without_a_crs_are_a_problem_that_stops_no_run(api, project):
    tab = Tab(api)
    text = (project / "soil.yaml").read_text().replace(', crs: "EPSG:32618"', "")
    plots = api.post("/edit", json={"path": "soil.yaml", "text": text}).json()["view"]["parts"][0]
    tab.type(text)

    assert "no CRS" in plots["problems"][0]
    assert tab.run()["state"] == "done"
