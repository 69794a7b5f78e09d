"""Decode a photo as a viewer shows it, no larger than needed."""

import hashlib
import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from keyout.errors import KeyoutError, first_line

Source = str | bytes | Image.Image
"""Where a photo is: the path of a file, a file's content, or pixels already in memory."""
Size = tuple[int, int]
"""Width and height in pixels."""

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".heic", ".heif", ".hif", ".avif", ".ppm", ".pgm", ".jp2"}
)
# Pillow knows many more formats, one of which (EPS) hands the file to another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF", "PPM", "JPEG2000")
MAX_FILE_BYTES = 1 << 30


class UnreadablePhoto(KeyoutError):
    """This photo can't be used. The message is short enough for the `problem` column."""


@dataclass(frozen=True, slots=True)
class Capture:
    """What the camera recorded beside the pixels."""

    camera: str = ""
    time: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None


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
                exif = content.getexif().get(ExifTags.Base.Orientation)
                header = content.mode, content.size, content.getpalette(), exif, content.info
                content = repr(header).encode() + content.tobytes()
        return hashlib.sha256(content).digest()[:16]

    def pixels(self, fit: Callable[[Size], Size]) -> Image.Image:
        """The upright sRGB photo, at the size that `fit` gives for its upright size."""
        with _explained():
            image = self._open()
            if image is not self._source:
                side = max(fit(image.size))
                image.draft(None, (side, side))  # a JPEG then decodes at down to an eighth
            profile = image.info.get("icc_profile")
            image = _eight_bit(ImageOps.exif_transpose(image))
            size = fit(image.size)
            return _srgb(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3), profile)

    def capture(self) -> Capture:
        """The camera, time and place from EXIF. Whatever is absent or malformed stays empty."""
        with _explained():
            exif = self._open().getexif()
            detail, gps = exif.get_ifd(ExifTags.IFD.Exif), exif.get_ifd(ExifTags.IFD.GPSInfo)
        tag = ExifTags.Base
        camera = exif.get(tag.Make), exif.get(tag.Model), detail.get(tag.BodySerialNumber)
        return Capture(
            camera=" ".join(str(part).strip("\0 ") for part in camera if part),
            time=_time(detail.get(tag.DateTimeOriginal)),
            latitude=_degrees(gps, ExifTags.GPS.GPSLatitude, 90),
            longitude=_degrees(gps, ExifTags.GPS.GPSLongitude, 180),
        )

    @cached_property
    def _content(self) -> bytes | Image.Image:
        if not isinstance(self._source, str):
            return self._source
        if not self._source:
            raise UnreadablePhoto("no file is named")
        path = Path(self._source)
        with _explained():
            size = path.stat().st_size
            if not path.is_file():
                raise UnreadablePhoto("not a file")
            if size > MAX_FILE_BYTES:
                raise UnreadablePhoto(f"the file is over the limit of {MAX_FILE_BYTES >> 20} MB")
            return path.read_bytes()

    def _open(self) -> Image.Image:
        if isinstance(self._content, Image.Image):
            return self._content
        if not self._content:
            raise UnreadablePhoto("the file is empty")
        _register_heif()
        return Image.open(io.BytesIO(self._content), formats=_FORMATS)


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


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False)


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


def _time(stamp: object) -> datetime | None:
    try:
        return datetime.strptime(str(stamp)[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def _degrees(gps: dict[int, Any], tag: int, limit: int) -> float | None:
    try:
        degrees, minutes, seconds = map(float, gps[tag])
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None
    angle = degrees + minutes / 60 + seconds / 3600
    hemisphere = gps.get(tag - 1)  # EXIF puts N, S, E or W in the tag before the angle
    valid = math.isfinite(angle) and angle <= limit
    return (-angle if hemisphere in ("S", "W") else angle) if valid else None
