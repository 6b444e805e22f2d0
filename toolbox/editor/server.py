"""Serves the editor on the loopback address, to whoever has its token."""

import re
import secrets
import socket
import warnings
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Timer
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolbox.base.confinement import confine_to
from toolbox.base.paths import require_existing
from toolbox.editor.answers import make_response
from toolbox.editor.api import make_graph_routes
from toolbox.editor.data_files import make_file_routes
from toolbox.editor.offers import make_offer_routes
from toolbox.editor.preview_routes import make_preview_routes
from toolbox.editor.runs.runner import Runner
from toolbox.editor.starter_routes import make_starter_routes
from toolbox.editor.workspace import Conflict, Workspace
from toolbox.errors import ToolboxError, ToolboxWarning

PAGE = Path(__file__).with_name("page")

_HOSTS = ("127.0.0.1", "localhost")
_PORTS = range(20_000, 30_000)  # Systems give out higher ones to outgoing connections.
_MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".svg": "image/svg+xml",
    ".png": "image/png",
}
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; frame-ancestors "
        "'none'"
    ),
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class PageFiles(StaticFiles):
    """On Windows `mimetypes` asks the registry, which may call a script plain text. No browser runs that."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        if isinstance(response, FileResponse) and (known := _MEDIA_TYPES.get(Path(response.path).suffix)):
            response.headers["content-type"] = known
        return response


class Guard:
    """Checks every request before any route sees it, and confines the files that the route may touch."""

    def __init__(self, app: ASGIApp, token: str, folders: Sequence[Path]) -> None:
        self.app, self.token, self.folders = app, token, folders

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    *message["headers"],
                    *((k.encode(), v.encode()) for k, v in _HEADERS.items()),
                ]
            await send(message)

        refusal = self._find_refusal(Request(scope)) if scope["type"] == "http" else None
        with confine_to(self.folders):
            await (refusal or self.app)(scope, receive, send_with_headers)

    def _find_refusal(self, request: Request) -> JSONResponse | None:
        host = request.headers.get("host", "")
        if (
            re.sub(r":\d+$", "", host) not in _HOSTS
            or request.headers.get("origin", f"http://{host}") != f"http://{host}"
        ):
            return JSONResponse({"detail": "The editor answers only its own page, on this computer."}, 403)
        given = request.headers.get("authorization", "").rpartition(" ")[2] or request.query_params.get(
            "token", ""
        )
        if request.scope["path"].startswith("/api") and not secrets.compare_digest(
            given.encode(), self.token.encode()
        ):
            return JSONResponse(
                {"detail": "The token is missing or wrong. Open the address that toolbox edit printed."}, 401
            )
        return None


def make_application(workspace: Workspace, token: str, graph: str | None = None) -> ASGIApp:
    app, runner = FastAPI(openapi_url=None), Runner()
    app.include_router(make_graph_routes(workspace, runner, graph), prefix="/api")
    app.include_router(make_offer_routes(workspace, runner), prefix="/api")
    app.include_router(make_file_routes(workspace), prefix="/api")
    app.include_router(make_starter_routes(workspace), prefix="/api")
    app.include_router(make_preview_routes(runner), prefix="/api")
    app.mount("/", PageFiles(directory=PAGE, html=True, check_dir=False))

    @app.exception_handler(ToolboxError)
    def mistake(_: Request, error: ToolboxError) -> Any:
        return make_response({"detail": str(error)}, 409 if isinstance(error, Conflict) else 400)

    @app.exception_handler(OSError)
    def refused_path(_: Request, error: OSError) -> Any:
        return make_response(
            {"detail": f"{error.filename or 'A file'} cannot be used: {error.strerror or error}."}, 400
        )

    return Guard(app, token, workspace.folders)


def _find_project(given: Path) -> tuple[Path, str | None]:
    """The project's folder, and the graph to open. One outside the current folder brings its own folder."""
    if given.is_dir():
        return given, None
    folder, current = given.parent.resolve(), Path.cwd().resolve()
    root = (
        current if folder.is_relative_to(current) and current != current.parent else require_existing(folder)
    )
    return root, (folder / given.name).relative_to(root).as_posix()


def _listen(port: int, workspace: Workspace) -> socket.socket:
    """By default a project gets the same port each time, because a browser remembers things by port."""
    if not port:
        with suppress(OSError):
            return socket.create_server((_HOSTS[0], _PORTS[int(workspace.key, 16) % len(_PORTS)]))
    try:
        return socket.create_server((_HOSTS[0], port))
    except OSError as error:
        raise ToolboxError(
            f"port {port} cannot be used: {error.strerror}. Choose another with --port."
        ) from None


def serve(graph: Path | None, port: int, others: Sequence[Path], in_browser: bool) -> None:
    if not (PAGE / "index.html").exists():
        raise ToolboxError(
            "the editor's page is not in this installation, because npm was missing when it was built. "
            "Install a wheel of the toolbox, or install Node.js and then the toolbox again."
        )
    root, first = _find_project(graph or Path())
    workspace, token = (
        Workspace(root, [require_existing(folder) for folder in others]),
        secrets.token_urlsafe(32),
    )
    listener = _listen(port, workspace)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each answer waits 40 ms for an ACK
    address = f"http://{_HOSTS[0]}:{listener.getsockname()[1]}/?token={token}"
    print(f"The editor is at {address}\nStop it with Ctrl-C.", flush=True)
    if in_browser:
        Timer(0.2, webbrowser.open, [address]).start()
    warnings.simplefilter("ignore", ToolboxWarning)  # the page shows them
    app = make_application(workspace, token, first)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1)).run(
        [listener]
    )
