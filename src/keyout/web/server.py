"""Listen at an address, say which, and answer until interrupted."""

import os
import secrets
import socket
from contextlib import suppress

import uvicorn
from fastapi import APIRouter

from keyout.errors import KeyoutError
from keyout.options import ServeOptions
from keyout.progress import say
from keyout.web.app import make_app
from keyout.web.guard import is_loopback
from keyout.web.service import Service


def run_server(
    listener: socket.socket,
    serving: ServeOptions,
    service: Service | None,
    review: APIRouter | None,
) -> None:
    """With a token, unless the server is for this machine alone."""
    token = serving.token or os.environ.get("KEYOUT_TOKEN")
    if not token and not is_loopback(serving.host):
        token = secrets.token_urlsafe(16)
    host = socket.gethostname() if serving.host in ("0.0.0.0", "::") else serving.host
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    say(f"Open {address}{'review' if review else ''}{f'?token={token}' if token else ''}")
    app = make_app(service, review, token)
    config = uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def listening(serving: ServeOptions) -> socket.socket:
    """A socket, which is taken before any slow work so that a busy port shows at once."""
    family = socket.AF_INET6 if ":" in serving.host else socket.AF_INET
    try:
        listener = socket.create_server((serving.host, serving.port), family=family)
    except OSError as error:
        raise KeyoutError(
            f"Can't listen at {serving.host}, port {serving.port}: {error.strerror or error}. "
            "Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
