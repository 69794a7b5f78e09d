"""The labelling page's routes. No path is ever taken from a request."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Query, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.routing import APIRoute

from keyout.active.names import UnclearName
from keyout.errors import KeyoutError
from keyout.web.app import STATIC
from keyout.web.decisions import Conflict
from keyout.web.findings import FindingsReview
from keyout.web.review import Review
from keyout.web.screens import Listing, Mode, Renaming, ReviewProgress, Saved, Verdict

_SMALL, _LARGE = 400, 1600


class _Route(APIRoute):
    """The page treats a question about a name, and being out of date, unlike other refusals."""

    def get_route_handler(self) -> Any:
        handler = super().get_route_handler()

        async def handle(request: Any) -> Response:
            try:
                return await handler(request)
            except UnclearName as unclear:
                choices = list(map(asdict, unclear.choices))
                return JSONResponse({"detail": str(unclear), "choices": choices}, 422)
            except Conflict as conflict:
                return JSONResponse({"detail": str(conflict)}, 409)

        return handle


def review_routes(review: Review | FindingsReview) -> APIRouter:
    """To be mounted at `/review`."""
    router = APIRouter(include_in_schema=False, route_class=_Route)

    @router.get("")
    def page() -> Response:
        return FileResponse(str(STATIC / "review.html"))

    @router.get("/next")
    def upcoming(mode: Mode = "label", bulk_of: str = "") -> dict[str, Any]:
        return {"screen": review.screen(mode, bulk_of), "progress": review.progress()}

    @router.get("/progress")
    def progress() -> ReviewProgress:
        return review.progress()

    @router.get("/names")
    def names() -> list[str]:
        return review.names()

    @router.get("/photos/{tile}/{frame}")
    def photo(tile: str, frame: int, large: bool = False, whole: bool = False) -> Response:
        try:
            picture = review.picture(tile, frame, _LARGE if large else _SMALL, whole)
        except (LookupError, KeyoutError) as error:
            raise HTTPException(404, "There is no such photo, or it can't be read.") from error
        return Response(picture, media_type="image/jpeg")

    @router.post("/decisions")
    def decide(decision: Verdict) -> Saved:
        return review.decide(decision)

    @router.post("/undo")
    def undo(token: Annotated[str, Body(embed=True, max_length=30_000)]) -> None:
        review.undo(token)

    @router.post("/show-skipped")
    def show_skipped() -> None:
        review.show_skipped()

    if isinstance(review, Review):
        _add_labelling_routes(router, review)
    return router


def _add_labelling_routes(router: APIRouter, review: Review) -> None:
    @router.get("/decisions")
    def decisions(search: str = "", start: Annotated[int, Query(ge=0)] = 0) -> Listing:
        return review.listing(search, start)

    @router.post("/rename")
    def rename(renaming: Renaming) -> Saved:
        return review.rename(renaming)

    @router.post("/finish")
    def finish() -> None:
        review.finish()
