import os
import shutil
import socket
import subprocess
import sys
from threading import Thread
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import uvicorn
from fastapi.testclient import TestClient
from helpers import landscape, plots_of, write_raster

from toolbox.editor.server import PAGE, make_application
from toolbox.editor.workspace import Workspace

PATIENCE_MS = 120_000  # On a busy machine, drawing a report can take a minute.

GRAPH = """\
# Soil carbon, first try
format: 1
inputs:
  plots: {table: plots.csv, x: x, y: y, crs: "EPSG:32618"}  # from the field
  drivers: {stack: drivers.tif}
nodes:
  # Predict comes first on purpose.
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: drivers}
  fit:
    tool: ml.fit
    inputs: {table: plots, cv: blocks}
    settings:
      n_estimators: 5  # quick
  blocks:
    tool: cv.blocks
    settings: {size: 5e2}
outputs:
  carbon.tif: predict.map
"""


@pytest.fixture
def project(tmp_path):
    """In the top third of the map, height is far above that of any plot."""
    folder, layers = tmp_path / "project", landscape()
    folder.mkdir()
    x, y = np.random.default_rng(0).uniform(0, 2000, (2, 400)).round() + np.array([[500_000], [4_598_000]])
    plots_of(layers, "values").assign(x=x, y=y).to_csv(folder / "plots.csv", index=False)
    layers["height"][:15] += 30
    write_raster(folder / "drivers.tif", layers)
    (folder / "soil.yaml").write_text(GRAPH)
    return folder


@pytest.fixture
def api(project):
    """The routes, without a server process."""
    app = make_application(Workspace(project), "key")
    return TestClient(app, base_url="http://127.0.0.1/api", headers={"authorization": "Bearer key"})


def describe_server(url):
    origin, _, token = url.partition("/?token=")
    headers = {"authorization": f"Bearer {token}"}
    api = httpx.Client(base_url=f"{origin}/api", headers=headers, trust_env=False, timeout=PATIENCE_MS / 1000)
    return SimpleNamespace(url=url, origin=origin, token=token, api=api)


@pytest.fixture
def built_page():
    if not (PAGE / "index.html").exists():
        missing("the editor's page is not built, as npm is missing")


@pytest.fixture
def launch(built_page):
    """Serves a folder or a graph from a thread, as a new process would spend seconds on its imports."""
    servers = {}

    def start(given):
        folder, graph = (given, None) if given.is_dir() else (given.parent, given.name)
        app = make_application(Workspace(folder), "key", graph)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        servers[server] = Thread(target=server.run, args=([listener],), daemon=True)
        servers[server].start()
        return describe_server(f"http://127.0.0.1:{listener.getsockname()[1]}/?token=key")

    yield start
    for server, thread in servers.items():
        server.should_exit = True
        thread.join()


@pytest.fixture
def launch_command(built_page):
    """Starts `toolbox edit` as a user would."""
    processes = []

    def start(*words):
        command = [sys.executable, "-m", "toolbox", "edit", "--no-browser", *map(str, words)]
        processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        server = describe_server(process.stdout.readline().split()[-1])
        server.process = process
        return server

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def missing(reason):
    (pytest.fail if os.environ.get("TOOLBOX_NEEDS_BROWSER") else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    # The headless shell is the same engine without the cost of the windows around a page.
    found = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    program = found or missing("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A test fails if the page throws, or asks for anything that is not on its own server."""
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MS)
    context, faults = browser.new_context(viewport={"width": 1600, "height": 1000}), []
    page = context.new_page()
    context.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda found: faults.append(found))
    page.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(r.url))
    yield page
    context.close()
    assert not faults
