"""The labelling page's routes."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from keyout.web.app import STATIC
from keyout.web.review import Review


class DecisionRequest(BaseModel):
    """A name for some items. `remove` leaves them out of training, and no name takes it back."""

    items: list[int] = Field(min_length=1, max_length=1000)
    name: str = Field(max_length=200)
    spot_check: bool = False


def review_routes(review: Review) -> APIRouter:
    """To be mounted at `/review`."""
    router = APIRouter(tags=["review"])

    @router.get("", include_in_schema=False)
    def page() -> Response:
        return FileResponse(str(STATIC / "review.html"))

    @router.get("/next")
    def upcoming(
        mode: Literal["doubt", "spot-check"] = "doubt", skip: Annotated[int, Query(ge=0)] = 0
    ) -> dict[str, Any]:
        """The next group to decide on, after `skip` groups, and how far the review has come."""
        return review.upcoming(mode == "spot-check", skip)

    @router.get("/photos/{number}")
    def photo(number: int, large: bool = False) -> Response:
        """A photo of the set under review, by its number. No path is ever taken from a request."""
        if not 0 <= number < len(review.dataset):
            raise HTTPException(404, "There is no such photo.")
        return Response(review.picture(number, 1600 if large else 480), media_type="image/jpeg")

    @router.post("/decisions")
    def decide(decision: DecisionRequest) -> dict[str, int]:
        """Answers once the decision is on disk."""
        return {"saved": review.decide(decision.items, decision.name, decision.spot_check)}

    return router
