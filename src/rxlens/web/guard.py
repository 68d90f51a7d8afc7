"""Only the person who started the server may use it."""

import secrets

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from rxlens import progress
from rxlens.errors import without_cells

HEADERS = {
    # plotly.js styles its elements inline, and saves pictures through data and blob URLs.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under "no-referrer", a browser would not name the origin of our own forms either.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard(BaseHTTPMiddleware):
    """The token in the start-up link becomes a cookie, and leaves the address bar."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        super().__init__(app)
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._token = token
        self._cookie = f"rxlens-{port}"  # Cookies ignore ports, and two servers may be running.

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        try:
            response = self._intercept(request) or await call_next(request)
        except Exception as fault:  # noqa: BLE001
            progress.note(without_cells(fault))
            response = PlainTextResponse("This page met a fault in rxlens. The terminal says where.", 500)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _intercept(self, request: Request) -> Response | None:
        # A foreign Host is how another site would reach us, by pointing its own name at this machine.
        host = request.headers.get("host")
        if host not in self._hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This server answers only its own pages.", 403)
        if self._is_token(request.query_params.get("token")):
            response = RedirectResponse(request.url.remove_query_params("token"), 303)
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="strict")
            return response
        if not self._is_token(request.cookies.get(self._cookie)):
            return PlainTextResponse("Open the link that `rxlens serve` printed.", 403)
        return None

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), self._token.encode())
