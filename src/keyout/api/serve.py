"""`keyout.serve`"""

import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn

from keyout.api.load import load
from keyout.api.model import Model
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer
from keyout.inputs.readers import Inputs, flatten
from keyout.media.drawings import probe_photos
from keyout.options import InputOptions, PredictOptions, ServeOptions, take_all
from keyout.progress import say
from keyout.report.pictures import encoded
from keyout.web.app import make_app
from keyout.web.decisions import is_review
from keyout.web.guard import is_loopback
from keyout.web.queue import make_queue
from keyout.web.review import Review
from keyout.web.review_routes import review_routes
from keyout.web.service import Service, Upload


def serve(
    model: Model | StrPath,
    *,
    review: Inputs = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Serve a page to identify with, and an HTTP API, until interrupted.

    Args:
        model: A model, or the path of its file.
        review: Photos, or a table of answers or of an audit, to go through at `/review`.
        output: The table for the review's decisions; by default `reviewed.csv`.
        overwrite: Replace an `output` that is no review's table. One that is, is added to.
        **options: Any option of `keyout serve`.
    """
    serving, input_options, predict_options = take_all(
        options, ServeOptions, InputOptions, PredictOptions
    )
    predictor = load(model).predictor(predict_options)
    inputs, table = flatten(review), Path(output or "reviewed.csv")
    token = serving.token or os.environ.get("KEYOUT_TOKEN")
    if not token and not is_loopback(serving.host):
        token = secrets.token_urlsafe(16)
    with _listening(serving) as listener:
        under_review = None
        if inputs:
            if table.suffix.lower() != ".csv":
                raise KeyoutError(f"The decisions go to a CSV file. End {table} in .csv.")
            read_too = [model, predict_options.checklist, *input_options.files]
            file = Writer("serve", [*inputs, *read_too], overwrite).claim(table, is_review)
            under_review = review_routes(Review(make_queue(predictor, inputs, input_options), file))
        service = Service(predictor)
        # A first answer loads the graphs, and shows any fault in the options now.
        region = {predict_options.region: ""} if predict_options.region else {}
        service.identify([Upload("", "", lambda: encoded(probe_photos(64)[0]))], region)
        host = socket.gethostname() if serving.host in ("0.0.0.0", "::") else serving.host
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        say(f"Open {address}{'review' if inputs else ''}{f'?token={token}' if token else ''}")
        settings = {"log_level": "warning", "access_log": False, "proxy_headers": False}
        config = uvicorn.Config(make_app(service, under_review, token), **settings)  # type: ignore[arg-type]
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listening(serving: ServeOptions) -> socket.socket:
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
