"""Decode a photo as a viewer shows it, no larger than needed."""

import hashlib
import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cache, cached_property, lru_cache
from typing import TypeVar

import numpy as np
from PIL import Image, ImageCms, UnidentifiedImageError

from keyout.errors import first_line
from keyout.media.metadata import Metadata, orientation
from keyout.media.repair import repaired
from keyout.media.sources import Crop, Source, UnreadablePhoto, read_content, whole

T = TypeVar("T")
Size = tuple[int, int]
"""Width and height in pixels."""

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".heic", ".heif", ".hif", ".avif", ".ppm", ".pgm", ".jp2"}
)
# Pillow knows many more formats, one of which (EPS) hands the file to another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF", "PPM", "JPEG2000")
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_CROP_MARGIN = 0.05
"""A box is widened by this on each side, as detectors cut off tails and ears."""


@dataclass(frozen=True, slots=True)
class Capture:
    """When, where and by which camera a photo was taken. `captures_of` has the last word on it.

    Attributes:
        time: What the clock showed, with no zone; None unless the time of day is known.
        zone: That clock's offset from UTC, such as `+02:00`, if it is known.
        stated_day: The input's date, if it gave one with no time of day. It outranks `time`.
        uncertainty: How far off the place may be, in metres.
    """

    camera: str = ""
    time: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    zone: str = ""
    stated_day: date | None = None
    uncertainty: float | None = None
    datum: str = "WGS84"

    def at(self, time: datetime | None) -> "Capture":
        """The same, with the clock time and the zone of `time`."""
        if time is None:
            return replace(self, time=None, zone="")
        clock = time.replace(tzinfo=None)
        return replace(self, time=clock, zone=time.isoformat().removeprefix(clock.isoformat()))

    @property
    def day(self) -> date | None:
        """The date, which may be known where the time of day is not."""
        return self.stated_day or (self.time.date() if self.time else None)

    @property
    def instant(self) -> datetime | None:
        """The time in UTC, for sorting and for gaps. With no zone it is the clock's own."""
        if self.time is None or not self.zone:
            return self.time
        offset = datetime.strptime(self.zone, "%z").utcoffset()
        return self.time - (offset or timedelta())

    @property
    def iso(self) -> str | None:
        """As much of the date and time as is known, in ISO 8601."""
        if self.time and self.time.date() == self.day:
            return self.time.isoformat(timespec="seconds") + self.zone
        return self.day.isoformat() if self.day else None


class Photo:
    """One photo, read from disk at most once. Every member may raise `UnreadablePhoto`."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @cached_property
    def digest(self) -> bytes:
        """Sixteen bytes that stand for the content, whatever the file is called."""
        content = self._content
        if isinstance(content, Image.Image):
            with _explained():
                turn = orientation(content)
                header = content.mode, content.size, content.getpalette(), turn, content.info
                content = repr(header).encode() + content.tobytes()
        digest = hashlib.sha256(content)
        if isinstance(self._source, Crop) and not self._source.found:
            digest.update(repr(self._source.box).encode())
        return digest.digest()[:16]

    @property
    def key(self) -> bytes:
        """Stands for the pixels, which a box changes however it was come by."""
        found = isinstance(self._source, Crop) and self._source.found and self._source.box
        return self.digest + (repr(found).encode() if found else b"")

    def pixels(self, fit: Callable[[Size], Size]) -> Image.Image:
        """The upright sRGB photo, at the size that `fit` gives for its upright size."""
        with _explained():
            left, top, right, bottom = self._region()

            def decoded(image: Image.Image) -> Image.Image:
                if image is not self._content:
                    side = math.ceil(max(fit(image.size)) / min(right - left, bottom - top))
                    image.draft(None, (side, side))  # a JPEG then decodes at down to an eighth
                image.load()
                return image

            image = self._read(decoded)
            profile = image.info.get("icc_profile")
            image = _eight_bit(_upright(image))
            if isinstance(self._source, Crop):
                corners = np.array([[left, top], [right, bottom]]) * image.size
                image = image.crop((*np.floor(corners[0]), *np.ceil(corners[1])))
            size = fit(image.size)
            return _srgb(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3), profile)

    def capture(self) -> Capture:
        """The camera, time and place, as far as the photo's own metadata gives them."""
        with _explained():
            return self._read(_capture)

    @property
    def size(self) -> Size:
        """As the file stores it, which may be on its side."""
        with _explained():
            return self._read(lambda image: image.size)

    @property
    def exif(self) -> Image.Exif:
        with _explained():
            return self._read(lambda image: image.getexif())

    @cached_property
    def _content(self) -> bytes | Image.Image:
        with _explained():
            return read_content(whole(self._source))

    def _region(self) -> tuple[float, ...]:
        """Left, top, right and bottom, as shares of the upright photo."""
        box = self._source.box if isinstance(self._source, Crop) else (0, 0, 1, 1)
        corner, size = np.reshape(box, (2, 2))
        region = np.clip([corner - _CROP_MARGIN * size, corner + (1 + _CROP_MARGIN) * size], 0, 1)
        if not (region[1] > region[0]).all():
            raise UnreadablePhoto("the box is empty")
        return tuple(region.ravel().tolist())

    def _read(self, part: Callable[[Image.Image], T]) -> T:
        """A part of the file as it is or, if Pillow refuses that, as viewers take it."""
        if isinstance(self._content, Image.Image):
            return part(self._content)
        if not self._content:
            raise UnreadablePhoto("the file is empty")
        with suppress(OSError, SyntaxError, ValueError):
            return part(_open(io.BytesIO(self._content)))
        return part(_open(io.BytesIO(repaired(self._content))))


def capture_of(source: Source) -> Capture:
    """As `Photo.capture`, from no more than a file's header; empty if that can't be read."""
    if isinstance(file := whole(source), str) and os.path.isfile(file):  # noqa: PTH113 - false for any odd name
        with suppress(UnreadablePhoto), _explained(), _open(file) as image:
            return _capture(image)
    with suppress(UnreadablePhoto):
        return Photo(file).capture()
    return Capture()


def within(limit: int) -> Callable[[Size], Size]:
    """A fit for `Photo.pixels` that keeps the shape and makes the longer side `limit` at most."""

    def fit(size: Size) -> Size:
        scale = min(1.0, limit / max(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    return fit


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except UnreadablePhoto:
        raise
    except FileNotFoundError as error:
        raise UnreadablePhoto("file not found") from error
    except UnidentifiedImageError as error:
        raise UnreadablePhoto("not a photo in a known format") from error
    except Image.DecompressionBombError as error:
        raise UnreadablePhoto(f"too many pixels: {first_line(error)}") from error
    except Exception as error:  # decoders fail on damaged files in every way that there is
        reason = getattr(error, "strerror", None) or f"damaged or cut off: {first_line(error)}"
        raise UnreadablePhoto(reason) from error


def _open(file: str | io.BytesIO) -> Image.Image:
    _register_heif()
    return Image.open(file, formats=_FORMATS)


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False)


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also writes the EXIF anew, and fails if any tag is malformed."""
    turn = _TURNS.get(orientation(image))
    return image if turn is None else image.transpose(turn)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep greys, which Pillow would clip, and lay what is transparent on white."""
    if image.mode.startswith(("I", "F")):
        levels = np.nan_to_num(np.asarray(image, dtype=np.float32))
        top = float(levels.max())
        white = 65535.0 if image.mode != "F" else 1.0 if top <= 1 else 255.0
        return Image.fromarray((levels.clip(0) * (255 / max(white, top))).round().astype(np.uint8))
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def _srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _to_srgb(profile, image.mode) if profile else None
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        flags = ImageCms.Flags.NOCACHE  # which lets threads share the transform
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags
        )
    except (OSError, ImageCms.PyCMSError):
        return None  # viewers ignore a broken profile too


def _capture(image: Image.Image) -> Capture:
    metadata = Metadata(image)
    latitude, longitude, uncertainty = metadata.place() or (None, None, None)
    capture = Capture(metadata.camera(), None, latitude, longitude, uncertainty=uncertainty)
    return capture.at(metadata.time())
