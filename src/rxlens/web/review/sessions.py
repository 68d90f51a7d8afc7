"""Who is reviewing. A sign-in lasts until the server stops."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from rxlens.analyses.episodes.learning.workshop import Workshop
from rxlens.errors import InputError
from rxlens.labels import VERDICTS
from rxlens.web.frame import form_of, render


class Sessions:
    def __init__(self, port: int) -> None:
        self.cookie = f"rxlens-reviewer-{port}"
        self.reviewers: dict[str, str] = {}


@dataclass(frozen=True)
class Call:
    request: Request
    sessions: Sessions
    reviewer: str
    form: dict[str, str]

    @property
    def workshop(self) -> Workshop:
        return self.request.app.state.workshop

    @property
    def seat(self) -> str:
        """Names this sign-in, so that a page left open from another can decide nothing."""
        return hashlib.sha256(self.request.cookies[self.sessions.cookie].encode()).hexdigest()[:16]

    def decision(self, items: int) -> tuple[int, int, str]:
        """The number of the item judged, the verdict, and what to say once it is saved."""
        self._check_seat()
        verdict, item = self.form.get("verdict", ""), self.form.get("item", "")
        if verdict not in VERDICTS or not (item.isascii() and item.isdigit() and len(item) < 12):
            raise HTTPException(400, "A decision names an item, and is yes, no or skip.")
        if int(item) >= items:
            raise HTTPException(404, "There is no such item.")
        return int(item), VERDICTS[verdict], f"Saved: {verdict}."

    def undoing(self, undo: Callable[[str], object]) -> str:
        """Call `undo` with the reviewer, and say what came of it."""
        self._check_seat()
        return "Your last decision is taken back." if undo(self.reviewer) else "There is nothing to undo."

    def _check_seat(self) -> None:
        if self.form.get("seat") != self.seat:
            raise HTTPException(409, "This page is from an earlier sign-in. Reload it.")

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
        call = Call(request, sessions, reviewer, await form_of(request))
        return await run_in_threadpool(handle, call)

    return endpoint


def sign_in(call: Call) -> Response:
    if call.request.method == "GET":
        return call.render("sign_in.html", fault="")
    try:
        name = call.request.app.state.store.sign_in(call.form.get("name", ""), call.form.get("password", ""))
    except InputError as fault:
        return call.render("sign_in.html", fault=str(fault))
    call.sessions.reviewers[secret := secrets.token_urlsafe(24)] = name
    response = RedirectResponse("/", 303)
    response.set_cookie(call.sessions.cookie, secret, httponly=True, samesite="strict")
    return response


def sign_out(call: Call) -> Response:
    call.sessions.reviewers.pop(call.request.cookies[call.sessions.cookie], None)
    return RedirectResponse("/sign-in", 303)
