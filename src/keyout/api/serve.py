"""`keyout.serve`"""

from contextlib import nullcontext
from typing import Any

from keyout.api.label import LabellingJob
from keyout.api.load import load
from keyout.api.model import Model
from keyout.files import StrPath
from keyout.inputs.readers import Inputs, flatten
from keyout.media.drawings import probe_photos
from keyout.options import InputOptions, PredictOptions, ServeOptions, take_all
from keyout.report.pictures import encoded
from keyout.web.server import listening, run_server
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
        review: Photos, or a table of answers or of an audit, to go through at `/review`, as in
            `label`.
        output: The table for the review's decisions; by default `reviewed.csv`.
        overwrite: Replace an `output` that is no review's table. One that is, is added to.
        **options: Any option of `keyout serve`.
    """
    serving, input_options, predict_options = take_all(
        options, ServeOptions, InputOptions, PredictOptions
    )
    reviewing = vars(input_options) | vars(predict_options)
    job = LabellingJob(flatten(review), model, output, overwrite, reviewing)
    with listening(serving) as listener, job.routes() if job.inputs else nullcontext() as routes:
        service = Service(load(model).predictor(predict_options))
        # A first answer loads the graphs, and shows any fault in the options now.
        region = {predict_options.region: ""} if predict_options.region else {}
        service.identify([Upload("", "", lambda: encoded(probe_photos(64)[0]))], region)
        run_server(listener, serving, service, routes)
