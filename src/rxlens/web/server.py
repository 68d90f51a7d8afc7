"""The server: on loopback, behind a token that changes at every start."""

import os
import secrets
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.resources import files

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from rxlens.api import open_result
from rxlens.errors import InputError
from rxlens.results.report import asset
from rxlens.web.guard import Guard
from rxlens.web.routes import WORKLISTS, routes_of
from rxlens.web.site import Site

SHARED_ASSETS = ("plotly.js", "figures.js", "style.css")
OWN_ASSETS = ("leads.js", "pages.css", "review.js", "review.css", "worklist.js", "visualiser.js")


def serve(build: Callable[[int, str], Starlette], port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `build` takes the port and the token, and `on_ready` the link."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as fault:
        raise InputError(f"Cannot use port {port} ({fault.strerror}). Leave --port out.") from None
    with listener, suppress(KeyboardInterrupt):
        # Or else each answer's body would wait for its header to be acknowledged, which takes 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        config = uvicorn.Config(build(port, token), log_level="warning", access_log=False)
        on_ready(f"http://127.0.0.1:{port}/?token={token}")
        uvicorn.Server(config).run([listener])


def build_app(folder: str | os.PathLike[str], port: int, token: str) -> Starlette:
    """The pages of a result."""
    analysis = open_result(folder).record["analysis"]
    app = guarded_app(routes_of(analysis), port, token, analysis)
    app.state.site, app.state.worklists = Site(folder, analysis), WORKLISTS
    return app


def guarded_app(routes: Sequence[BaseRoute], port: int, token: str, analysis: str) -> Starlette:
    app = Starlette(
        routes=[*routes, *(Route(f"/static/{name}", _static) for name in SHARED_ASSETS + OWN_ASSETS)],
        middleware=[Middleware(Guard, port=port, token=token)],
        exception_handlers={InputError: lambda _, fault: PlainTextResponse(str(fault), 400)},
    )
    app.state.analysis, app.state.worklists = analysis, {}
    return app


def _static(request: Request) -> Response:
    name = request.url.path.removeprefix("/static/")
    text = asset(name) if name in SHARED_ASSETS else (files(__package__) / "static" / name).read_bytes()
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return Response(text, media_type=kind, headers={"Cache-Control": "private, max-age=3600"})
