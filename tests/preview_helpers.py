"""Asks the editor's server for previews, and stands in for a server of base maps."""

import io
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import numpy as np
from fastapi.testclient import TestClient
from PIL import Image

from toolbox.editor.server import make_application
from toolbox.editor.workspace import Workspace


class Previews:
    """Of one graph, whose text follows the line that gives its format."""

    def __init__(self, folder, text):
        app = make_application(Workspace(folder), "key")
        self.api = TestClient(app, base_url="http://127.0.0.1/api", headers={"authorization": "Bearer key"})
        self.graph = {"path": "graph.yaml", "text": f"format: 1\n{text}"}

    def compute(self, source):
        """The query that names its value."""
        name, _, output = source.partition(".")
        status = self.api.post("/run", json=self.graph | {"target": name, "output": output}).json()
        while status.get("state") == "running":
            status = self.api.get("/status", params={"wait": 1}).json()
        assert status.get("state") == "done", status
        parts = self.api.post("/edit", json=self.graph | {"edits": []}).json()["view"]["parts"]
        return {"key": next(part["key"] for part in parts if part["id"] == name), "output": output}

    def get(self, route, value, view=None, **query):
        """JSON, the pixels of a picture, or the text of a refusal."""
        query |= {f"view_{name}": part for name, part in (view or {}).items()}
        found = self.api.get(f"/preview{route}", params=value | query)
        if found.headers["content-type"] == "image/png":
            return np.asarray(Image.open(io.BytesIO(found.content))).astype(int)
        return found.json() if found.is_success else found.json()["detail"]


def colour_at(lon, lat, period):
    """Red and green that rise and fall with the longitude and the latitude."""
    return 128 + 100 * np.sin(2 * np.pi * np.array([lon, lat]) / period)


@contextmanager
def tile_server(period, deepest=20):
    """On the loopback address. Each pixel has the colour of its place."""
    asked = []

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            scheme, *numbers = self.path.partition("?")[0].split("/")[1:]
            z, x, y = map(int, numbers)
            if scheme not in ("xyz", "tms") or z > deepest or not (0 <= x < 2**z and 0 <= y < 2**z):
                return self.send_error(403 if scheme == "private" else 404)
            down, across = (np.indices((256, 256)) + 0.5) / 256
            north = np.pi * (1 - 2 * ((y if scheme == "xyz" else 2**z - 1 - y) + down) / 2**z)
            red, green = colour_at(
                (x + across) / 2**z * 360 - 180, np.degrees(np.arctan(np.sinh(north))), period
            )
            self.send_response(200)
            self.end_headers()
            pixels = np.dstack([red, green, 0 * red]).round().astype("uint8")
            return Image.fromarray(pixels).save(self.wfile, "PNG", compress_level=0)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        try:
            yield SimpleNamespace(origin=origin, address=origin + "/xyz/{z}/{x}/{y}", asked=asked)
        finally:
            server.shutdown()
