"""One photo, or one part of a photo, on its way through the pipeline."""

from dataclasses import dataclass

from keyout.media.sources import Box, Crop, File, Frame, Source

BLANK_FRAME, HUMAN, VEHICLE = "blank", "human", "vehicle"


@dataclass(frozen=True, slots=True)
class Region:
    """The part of a frame to look at.

    Attributes:
        box: None for the whole frame.
        detected: What a detector saw here, if that was no animal: a blank, a human or a vehicle.
        presence: Where the finder drew the box, the probability that the subject is in it.
    """

    box: Box | None = None
    detected: str = ""
    presence: float | None = None


WHOLE_FRAME = Region()


@dataclass(frozen=True, slots=True)
class Sample:
    """What is known of a photo beside its labels. An empty text means that the input has none.

    Attributes:
        file: Where the photo is.
        image: Its name, as the input gave it.
        input, row: The table or folder that lists it, and its row there; 0 if it has none.
        part: That input's place among several. Each numbers its own observations.
        second: Of a video, the time of the frame.
        observation: Shared by the photos of one specimen or event.
        occasion: Shared by those of one site, video or day, which folds keep together.
        split: Train, validation or test; or how a review came to label it.
        mixed: Whether its observation may hold several species.
        event: What it shares with the other species, once such an observation has been divided.
        annotation: Whether it is one of the photo's labels or boxes, of which there may be several.
    """

    file: File
    image: str
    input: str = ""
    row: int = 0
    part: int = 0
    second: float | None = None
    region: Region = WHOLE_FRAME
    observation: str = ""
    occasion: str = ""
    split: str = ""
    mixed: bool = False
    event: str = ""
    annotation: bool = False

    @property
    def source(self) -> Source:
        """Its pixels: the photo, cut to its region."""
        box, found = self.region.box, self.region.presence is not None
        return Crop(self.file, box, found) if box else self.file

    @property
    def is_liveliest(self) -> bool:
        """Whether it is the frame of its video in which most moves."""
        return isinstance(self.file, Frame) and self.file.is_liveliest

    @property
    def where(self) -> str:
        """How a message points to it."""
        return f"{self.input}, row {self.row}" if self.row else self.image
