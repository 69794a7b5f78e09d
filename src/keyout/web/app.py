"""The routes. They parse, call the service, and send what that returns."""

import mimetypes
import threading
from collections.abc import Callable
from importlib.metadata import version
from importlib.resources import files
from typing import Annotated, Any

from fastapi import (
    APIRouter,
    FastAPI,
    File,
    Form,
    HTTPException,
    Request,
    Response,
    UploadFile,
)
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from keyout.errors import KeyoutError, listing
from keyout.inputs.tables.sheets import heading
from keyout.media.videos import is_video
from keyout.pipeline.model_card import describe
from keyout.web import guard
from keyout.web.service import Service, Upload, preview

STATIC = files("keyout.web") / "static"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
"""Python takes these from Windows's registry, where an editor may have made them plain text."""
_CONTEXT = TypeAdapter(dict[str, str | float | None])
Context = Annotated[
    str,
    Form(
        max_length=10_000,
        description='A JSON object, such as {"date": "2024-03-31", "depth": 12}.',
    ),
]


class Alternative(BaseModel):
    """A class of the deepest rank, and its probability supposing a known one."""

    name: str
    p: float


class Answer(BaseModel):
    """The columns of `keyout identify`, which depend on the model, and these."""

    model_config = ConfigDict(extra="allow")
    problem: str | None
    alternatives: list[Alternative]
    photos: list[dict[str, Any]]


class Answers(BaseModel):
    answers: list[Answer]


def make_app(
    service: Service | None, review: APIRouter | None = None, token: str | None = None
) -> FastAPI:
    """The whole server: a model's routes, those of a review, or both."""
    app = FastAPI(
        title="Keyout",
        version=version("keyout"),
        docs_url=None,  # these two pages load their scripts from other hosts
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @app.exception_handler(KeyoutError)
    def refused(_: Request, error: KeyoutError) -> Response:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]!a}: {first['msg']!a}"}, 422)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers at once, however busy the server is."""
        return {"status": "ok"}

    if service:
        app.include_router(_model_routes(service, has_review=review is not None))
    else:
        app.add_api_route("/", lambda: RedirectResponse("review"), include_in_schema=False)
    if review:
        app.include_router(review, prefix="/review")
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=str(STATIC), html=True))
    app.add_middleware(guard.Guard, token=token)
    return app


def _model_routes(service: Service, has_review: bool) -> APIRouter:
    router = APIRouter()
    card = describe(service.predictor) | {"review": has_review}
    card["limits"] = {"photos": guard.MAX_PHOTOS, "bytes": guard.MAX_REQUEST_BYTES}
    known = service.predictor.model.context
    names = [
        n
        for own in known
        for n in (("latitude", "longitude") if own.kind == "place" else (own.name,))
    ]
    names += [service.predictor.options.region] if service.predictor.options.region else []

    def parsed(context: str) -> dict[str, str]:
        try:
            given = _CONTEXT.validate_json(context or "{}")
        except ValidationError:
            raise KeyoutError("context must be a JSON object of texts and numbers.") from None
        if strange := [name for name in given if heading(name) not in map(heading, names)]:
            raise KeyoutError(
                f"The model takes no {listing(strange)}. It takes: "
                f"{listing(names) or 'no context'}."
            )
        return dict.fromkeys(names, "") | {
            next(n for n in names if heading(n) == heading(name)): str(value).strip()
            for name, value in given.items()
            if value is not None
        }

    @router.get("/model")
    async def model() -> dict[str, Any]:
        """The model's classes, context, thresholds and measured errors."""
        return card

    @router.post("/identify", response_model=Answers)
    def identify(
        photos: Annotated[list[UploadFile], File()],
        observation: Annotated[
            list[str] | None,
            Form(
                description=(
                    "One for each photo, or one for all. Photos that share one get one answer."
                )
            ),
        ] = None,
        context: Context = "",
    ) -> Any:
        """One answer a photo, or an observation. A photo that can't be read gets a `problem`."""
        return {"answers": service.identify(_uploads(photos, observation or [""]), parsed(context))}

    @router.post("/explain")
    def explain(
        photo: Annotated[list[UploadFile], File()], context: Context = ""
    ) -> dict[str, Any]:
        """Heat maps for a photo, or a specimen's. They take as long as a few hundred answers."""
        if not service.explaining.acquire(blocking=False):
            raise HTTPException(
                429, "Other heat maps are being made. Try again.", {"Retry-After": "10"}
            )
        try:
            return {"maps": service.explain(_uploads(photo, ["1"]), parsed(context))}
        finally:
            service.explaining.release()

    @router.post("/preview")
    def small_copy(photo: Annotated[UploadFile, File()]) -> dict[str, str]:
        """A small JPEG of any photo or video that Keyout can read, and else an empty text."""
        return {"image": preview(_uploads([photo], [""])[0])}

    return router


def _reader(photo: UploadFile) -> Callable[[], bytes]:
    """Several threads may each read all of one photo: once for each region."""
    lock = threading.Lock()

    def read() -> bytes:
        with lock:
            photo.file.seek(0)
            return photo.file.read()

    return read


def _uploads(photos: list[UploadFile], observations: list[str]) -> list[Upload]:
    if len(photos) > guard.MAX_PHOTOS:
        raise HTTPException(
            413, f"A request may hold {guard.MAX_PHOTOS} photos. Send fewer at once."
        )
    for photo in photos:
        if (photo.size or 0) > guard.MAX_PHOTO_BYTES and not is_video(photo.filename or ""):
            most = guard.MAX_PHOTO_BYTES // 10**6
            raise HTTPException(413, f"{photo.filename} is over {most} MB. Make a smaller copy.")
    if len(observations) not in (1, len(photos)):
        raise KeyoutError("Give one observation for each photo, or one for all of them.")
    return [
        Upload(
            photo.filename or str(number), observations[number % len(observations)], _reader(photo)
        )
        for number, photo in enumerate(photos)
    ]
