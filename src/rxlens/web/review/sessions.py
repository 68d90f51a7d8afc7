"""Who is reviewing. A sign-in lasts until the server stops."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from rxlens.analyses.episodes.learning.workshop import Workshop
from rxlens.errors import InputError
from rxlens.web.site import form_of, render


class Sessions:
    def __init__(self, port: int) -> None:
        self.cookie = f"rxlens-reviewer-{port}"
        self.reviewers: dict[str, str] = {}


@dataclass(frozen=True)
class Call:
    request: Request
    workshop: Workshop
    sessions: Sessions
    reviewer: str
    form: dict[str, str]

    @property
    def seat(self) -> str:
        """Names this sign-in, so that a page left open from another can decide nothing."""
        return hashlib.sha256(self.request.cookies[self.sessions.cookie].encode()).hexdigest()[:16]

    def render(self, template: str, **context: Any) -> Response:
        return render(self.request, f"review/{template}", reviewer=self.reviewer, **context)


def page(
    handle: Callable[[Call], Response], *, needs_reviewer: bool = True
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        sessions: Sessions = request.app.state.sessions
        reviewer = sessions.reviewers.get(request.cookies.get(sessions.cookie, ""), "")
        if needs_reviewer and not reviewer:
            return RedirectResponse("/sign-in", 303)
        call = Call(request, request.app.state.workshop, sessions, reviewer, await form_of(request))
        return await run_in_threadpool(handle, call)

    return endpoint


def sign_in(call: Call) -> Response:
    if call.request.method == "GET":
        return call.render("sign_in.html", fault="")
    try:
        name = call.workshop.store.sign_in(call.form.get("name", ""), call.form.get("password", ""))
    except InputError as fault:
        return call.render("sign_in.html", fault=str(fault))
    call.sessions.reviewers[secret := secrets.token_urlsafe(24)] = name
    response = RedirectResponse("/", 303)
    response.set_cookie(call.sessions.cookie, secret, httponly=True, samesite="strict")
    return response


def sign_out(call: Call) -> Response:
    call.sessions.reviewers.pop(call.request.cookies[call.sessions.cookie], None)
    return RedirectResponse("/sign-in", 303)
