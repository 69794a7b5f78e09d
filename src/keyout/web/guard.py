"""Who may ask, and for how much. Everything is refused here before it costs anything."""

import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_PHOTOS = 32
MAX_PHOTO_BYTES = 32_000_000
MAX_REQUEST_BYTES = 128_000_000
MAX_WAITING = 64
_COOKIE = "keyout_token"
_NO_TOKEN_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Keyout</title>
<h1>This address is not complete</h1>
<p>Open the whole address that <code>keyout serve</code> printed, with the part from
<code>?token=</code> on. That part may change when the server is started again.
"""
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def is_loopback(host: str | None) -> bool:
    """Whether only this machine can be meant."""
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


class Guard:
    """Without a `token` the server is for this machine, and so answers to its own names alone.

    A page on another site can point its own name at 127.0.0.1, but can't hide that name.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token, self._waiting = app, token, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_REQUEST_BYTES:
                raise HTTPException(413, _too_large())
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    *message["headers"],
                    *((k.encode(), v.encode()) for k, v in _HEADERS.items()),
                ]
            await send(message)

        request = Request(scope)
        handler, heavy = self._refusal(request) or self._app, request.method == "POST"
        self._waiting += heavy
        try:
            return await handler(scope, counted, hardened)
        finally:
            self._waiting -= heavy

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._token and not is_loopback(_hostname(host)):
            return _error(403, "This server answers at localhost only.")
        if origin is not None and origin.partition("://")[2] != host:
            return _error(403, "Requests from other sites are refused.")
        if self._token and request.scope["path"] != "/health":
            if self._is_token(request.query_params.get("token")) and request.method == "GET":
                # The token leaves the address bar, and so the history and any screenshot.
                page = RedirectResponse(
                    "/review" if request.scope["path"] == "/review" else "/", 303
                )
                page.set_cookie(_COOKIE, self._token, httponly=True, samesite="lax")
                return page
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            if not (self._is_token(bearer) or self._is_token(request.cookies.get(_COOKIE))):
                return _no_token(is_browser="text/html" in headers.get("accept", ""))
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > MAX_REQUEST_BYTES:
            return _error(413, _too_large())
        if request.method == "POST" and self._waiting >= MAX_WAITING:
            return _error(503, "The server is busy. Try again in a moment.", {"Retry-After": "2"})
        return None

    def _is_token(self, given: str | None) -> bool:
        return bool(
            given and self._token and secrets.compare_digest(given.encode(), self._token.encode())
        )


def _hostname(host: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname
    return None


def _no_token(is_browser: bool) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"}
    if is_browser:
        return HTMLResponse(_NO_TOKEN_PAGE, 401, challenge)
    return _error(401, "Open the address that keyout serve printed, or send its token.", challenge)


def _too_large() -> str:
    return f"A request may hold {MAX_REQUEST_BYTES // 10**6} MB. Send fewer photos at once."


def _error(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
