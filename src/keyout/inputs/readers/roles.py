"""Which column of a table does which job."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from keyout.errors import KeyoutError, listing
from keyout.inputs.licences import is_inaturalist
from keyout.inputs.tables.sheets import Sheet, heading
from keyout.inputs.taxa.names import LINNAEAN_RANKS, MAIN_RANKS
from keyout.options import InputOptions

IMAGE = (
    *("image", "image_path", "image_file", "file", "file_path", "file_name", "path", "photo"),
    *("image_name", "img", "picture", "filename_index", "image_url"),
)
OBSERVATION = ("observation", "observation_id", "specimen", "specimen_id", "event_id")
OCCASION = ("deployment", "deployment_id", "video", "video_id", "day", "occasion")
_SPECIES = ("scientific_name", "binomial", "species_name", "binomial_name")
_LABEL = ("label", "taxon", "category", "class_name", "taxonID_index")
USUAL = frozenset(
    map(heading, (*IMAGE, *OBSERVATION, *OCCASION, *_SPECIES, *_LABEL, *LINNAEAN_RANKS))
)
"""Every heading that gives a column a job."""


@dataclass(frozen=True)
class ColumnRoles:
    """Columns by job. A format knows its own; `of` finds those of any other table.

    Attributes:
        ranks: For each rank, highest first, its column.
        folder: A column that names each photo's folder.
        annotations: Whether a row is one label or box of a photo, so that a photo may have several.
        traits: The columns to predict if there is no name to learn.
    """

    image: str
    ranks: dict[str, str] = field(default_factory=dict)
    observation: str | None = None
    occasion: str | None = None
    folder: str | None = None
    annotations: bool = False
    traits: tuple[str, ...] = ()

    @classmethod
    def of(cls, sheet: Sheet, input_options: InputOptions) -> "ColumnRoles":
        """By the columns' names, which also give away the tables of some public sets."""
        image = (
            sheet.column(input_options.image, "image") if input_options.image else sheet.find(IMAGE)
        )
        if image is None:
            raise KeyoutError(
                f"{sheet.name} has no column called image, file or path. Name the one with the "
                f"photos with --image. Its columns are: {listing(sheet.cells.columns, 30)}."
            )
        usual = cls(
            image,
            {} if input_options.ranks else rank_columns(sheet),
            None if input_options.observation else sheet.find(OBSERVATION),
            None if input_options.group else sheet.find(OCCASION),
        )
        if sheet.has("SpecCode", "Folder"):  # FishNet, whose ranks in between are mostly blank
            return replace(
                usual, ranks=rank_columns(sheet, MAIN_RANKS), folder=sheet.find(["Folder"])
            )
        if is_inaturalist(sheet):
            return replace(usual, observation=usual.observation or sheet.find(["id"]))
        return usual

    def overridden(self, sheet: Sheet, input_options: InputOptions) -> "ColumnRoles":
        """With the columns that the user named."""
        named = [sheet.column(name, "ranks") for name in input_options.ranks]
        ranks = {heading(c) if heading(c) in LINNAEAN_RANKS else c: c for c in named}
        return replace(
            self,
            image=_named(sheet, input_options.image, "image") or self.image,
            ranks=ranks or self.ranks,
            observation=_named(sheet, input_options.observation, "observation") or self.observation,
            occasion=_named(sheet, input_options.group, "group") or self.occasion,
        )


def rank_columns(sheet: Sheet, wanted: Sequence[str] = LINNAEAN_RANKS) -> dict[str, str]:
    """For each of the `wanted` ranks that the table has, its column; then any flat label's."""
    found = {
        rank: sheet.find((rank, *(_SPECIES if rank == "species" else ()), f"taxon_{rank}_name"))
        for rank in wanted
    }
    ranks = {rank: column for rank, column in found.items() if column}
    if "species" not in ranks and (label := sheet.find(_LABEL)):
        ranks["label"] = label
    return ranks


def _named(sheet: Sheet, name: str | None, option: str) -> str | None:
    return sheet.column(name, option) if name else None
