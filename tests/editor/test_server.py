"""The editor's server, through its routes."""

import io
import shutil
import subprocess
import sys

import httpx
import numpy as np
import pytest
import rasterio.shutil
from helpers import filled, landscape, make_symlink, write_raster
from matplotlib import colormaps
from numpy.testing import assert_array_equal
from PIL import Image

import toolbox as tb
from toolbox import gallery
from toolbox.editor import server as serving
from toolbox.tools import ml


def edit(api, text, *edits, path="soil.yaml"):
    return api.post("/edit", json={"path": path, "text": text, "edits": edits}).json()


def run(api, text, **target):
    status = api.post("/run", json={"path": "soil.yaml", "text": text, **target}).json()
    while status.get("state") == "running":
        status = api.get("/status", params={"wait": 1}).json()
    return status


def part(api, text, name):
    return next(part for part in edit(api, text)["view"]["parts"] if part["id"] == name)


def test_every_route_needs_the_token_and_the_right_host_and_origin(launch_command, project):
    server = launch_command(project)
    routers = (
        serving.make_graph_routes(None, None, None),
        serving.make_file_routes(None),
        serving.make_preview_routes(None),
    )
    routers += (serving.make_offer_routes(None, None), serving.make_starter_routes(None))
    routes = [
        (method, route.path) for router in routers for route in router.routes for method in route.methods
    ]
    assert len(routes) > 15

    with httpx.Client(base_url=f"{server.origin}/api", trust_env=False, timeout=60) as stranger:
        for method, path in routes:
            for headers in ({}, {"authorization": "Bearer wrong"}):
                assert stranger.request(method, path, headers=headers).status_code == 401
            for headers in (
                {"host": "127.0.0.1.example"},
                {"origin": "http://localhost:1"},
                {"origin": "null"},
            ):
                assert server.api.request(method, path, headers=headers).status_code == 403
        assert stranger.get("/start", params={"token": server.token}).status_code == 200
    preflight = server.api.options(
        "/run", headers={"origin": server.origin, "access-control-request-method": "POST"}
    )
    assert "access-control-allow-origin" not in preflight.headers
    assert server.origin.startswith("http://127.0.0.1:")


def test_files_are_confined_also_behind_symlinks_and_vrts(launch, launch_command, project):
    outside = project.parent / "outside"
    shutil.copytree(project, outside)
    make_symlink(project / "link", outside)
    make_symlink(project / "results", outside)
    for name, source in [("far.vrt", outside / "drivers.tif"), ("near.vrt", project / "drivers.tif")]:
        rasterio.shutil.copy(source, project / name, driver="VRT")
    (project / "nested.tif").write_text((project / "near.vrt").read_text().replace("drivers.tif", "far.vrt"))
    (project / "layers").mkdir()
    make_symlink(project / "layers/a.tif", outside / "drivers.tif")
    (project / "wrapped.gpkg").write_text(
        f"<OGRVRTDataSource><OGRVRTLayer name='plots'><SrcDataSource>{outside}/plots.csv</SrcDataSource>"
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    api, text = launch(project).api, (project / "soil.yaml").read_text()

    for folder in ("../outside", "link", outside):
        for answer in (
            api.get("/files", params={"path": str(folder)}),
            api.get("/file", params={"path": f"{folder}/plots.csv", "graph": "a.yaml"}),
            api.get("/graph", params={"path": f"{folder}/soil.yaml"}),
            api.post("/save", json={"path": f"{folder}/new.yaml", "text": text}),
            api.post("/gallery", json={"name": str(folder)}),
        ):
            assert "outside the project folder" in answer.json()["detail"]
    for path in (
        "../outside/drivers.tif",
        "link/drivers.tif",
        outside / "drivers.tif",
        "far.vrt",
        "nested.tif",
        "layers",
    ):
        changed = text.replace("drivers.tif", str(path))
        assert "outside the project folder" in part(api, changed, "drivers")["problems"][0]
        assert "outside the project folder" in run(api, changed, target="predict")["detail"]
    assert "does not open" in run(api, text.replace("plots.csv", "wrapped.gpkg"), target="plots")["message"]
    assert "outside the project folder" in run(api, text)["message"]
    assert sorted(file.name for file in outside.iterdir()) == ["drivers.tif", "plots.csv", "soil.yaml"]
    assert not part(api, text.replace("drivers.tif", "near.vrt"), "drivers")["problems"]
    allowed = launch_command(project, "--allow", outside).api
    assert not part(allowed, text.replace("drivers.tif", "far.vrt"), "drivers")["problems"]


def test_edits_keep_comments_order_and_tools_that_are_not_installed(launch, project):
    unknown = "  odd:\n    tool: other.thing  # a plug-in\n    settings: &shared {level: 1.0, mode: 'no'}\n"
    alias = "  even:\n    tool: other.thing\n    settings: *shared\n"
    text = (project / "soil.yaml").read_text().replace("outputs:", f"{unknown}{alias}outputs:")
    api = launch(project).api

    found = edit(
        api,
        text,
        {"op": "set", "path": ["nodes", "fit", "settings", "n_estimators"], "yaml": "9"},
        {"op": "rename", "path": ["inputs", "plots"], "value": "field"},
    )
    apart = edit(api, text, {"op": "set", "path": ["nodes", "even", "settings", "level"], "yaml": "2"})[
        "text"
    ]

    assert found["text"] == text.replace("n_estimators: 5", "n_estimators: 9").replace(
        "  plots: {", "  field: {"
    )
    levels = [part(api, apart, name)["settings"]["level"]["yaml"] for name in ("odd", "even")]
    assert levels == ["1.0", "2"]
    assert run(api, text, target="fit")["state"] == "done"


def test_bands_in_any_order_give_one_map_from_python_yaml_and_the_editor(launch, project):
    bands = dict(zip(("B8", "B8A", "B12"), landscape().values(), strict=True))
    write_raster(project / "a.tif", bands)
    write_raster(project / "b.tif", dict(reversed(bands.items())))
    write_raster(project / "t.tif", {"t": bands["B8"] * bands["B8A"] + 0.01})
    text = (
        "format: 1\ninputs: {a: {stack: a.tif}, b: {stack: b.tif}, t: {map: t.tif}}\nnodes:\n"
        "  fit: {tool: ml.fit, inputs: {predictors: b, target: t}, settings: {n_estimators: 3, "
        "max_features: 1}}\n  p: {tool: ml.predict, inputs: {model: fit.model, predictors: a}}\noutputs: "
        "{p.tif: p.map}\n"
    )
    (project / "soil.yaml").write_text(text)

    run(launch(project).api, text)
    tb.run(project / "soil.yaml", out=project / "cli")

    model = ml.fit(
        predictors=project / "a.tif", target=project / "t.tif", n_estimators=3, max_features=1
    ).model
    expected = filled(ml.predict(model=model, predictors=project / "b.tif").map).astype("float32")
    for folder in ("results", "cli"):
        assert_array_equal(filled(tb.read_map(project / folder / "p.tif")), expected)


def test_a_changed_input_file_makes_its_nodes_stale(launch, project):
    api, text = launch(project).api, (project / "soil.yaml").read_text()
    before = {name: part(api, text, name)["key"] for name in ("fit", "predict")}

    write_raster(project / "drivers.tif", landscape(5))

    assert [part(api, text, name)["key"] == key for name, key in before.items()] == [True, False]


@pytest.mark.parametrize(("z", "x", "y"), [(0, 1, 1), (-2, 0, 0), (2, 3, 1)])
def test_a_tile_holds_the_cells_of_the_whole_map(launch, project, z, x, y):
    layers = landscape(shape=(500, 700))
    layers["height"][100:300] += 30
    layers["rain"][:, 200:280] = np.nan
    write_raster(project / "drivers.tif", layers, tiled=True)
    api, text = launch(project).api, (project / "soil.yaml").read_text()
    run(api, text)
    query = {
        "key": part(api, text, "predict")["key"],
        "output": "map",
        "z": z,
        "x": x,
        "y": y,
        "low": 0,
        "high": 4,
    }

    plain, hatched = (
        np.asarray(Image.open(io.BytesIO(api.get("/preview/tile", params=query | {"show": show}).content)))
        for show in ("value", "hatched")
    )

    rows, columns = (((at * 256 + np.arange(256)) * 2.0**-z).astype(int) for at in (y, x))
    at = np.ix_(rows[rows < 500], columns[columns < 700])
    values, states = (tb.read_map(project / f"results/carbon{e}.tif").read()[at] for e in ("", ".support"))
    shown = np.s_[: len(values), : values.shape[1]]
    expected = colormaps["viridis"]((np.clip(values.filled(0) / 4, 0, 1) * 255).astype(int), bytes=True)
    expected[values.mask] = 0
    assert np.abs(plain[shown].astype(int) - expected).max() <= 3  # the saved map is float32
    assert_array_equal((plain != hatched).any(axis=2)[shown], states.filled() == 3)


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize("name", ["coastal-meadow", "urban-expansion"])
def test_the_exported_script_writes_the_same_files(launch, project, name):
    graph = gallery.write(name, project / name)
    text = (
        graph.read_text().replace("blocks:", "for:").replace("cv: blocks", "cv: for").replace("matched", "cv")
    )
    script = (
        launch(project)
        .api.post("/script", json={"path": f"{name}/graph.yaml", "text": text})
        .json()["script"]
    )
    (project / name / "graph.py").write_text(script)

    subprocess.run([sys.executable, "-W", "ignore", project / name / "graph.py"], check=True)

    for file in tb.run(graph, out=project / "cli").files:
        assert (
            file.read_bytes() == (project / name / "results" / file.relative_to(project / "cli")).read_bytes()
        )
