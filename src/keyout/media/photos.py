"""Decode a photo as a viewer shows it, no larger than needed."""

import hashlib
import io
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from typing import IO, TypeVar

import numpy as np
from PIL import Image, ImageCms

from keyout.media.decoding import read_tags
from keyout.media.metadata import Capture, Metadata, orientation, video_capture
from keyout.media.repair import repaired
from keyout.media.sources import (
    Crop,
    File,
    Frame,
    Member,
    Remote,
    Source,
    UnreadablePhoto,
    explained,
    open_stream,
    read_content,
    whole,
)
from keyout.media.videos import (
    VIDEO_SUFFIXES,
    Store,
    choose_frames,
    frame_content,
    holds_video,
    is_video,
)

T = TypeVar("T")
Size = tuple[int, int]
"""Width and height in pixels."""

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".heic", ".heif", ".hif", ".avif", ".ppm", ".pgm", ".jp2"}
    | VIDEO_SUFFIXES
)
"""The endings of the photos and videos that can be read."""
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
_FOUND_SIDE = 1.4
"""The finder's boxes are rougher, and are cut as squares of this many times their longer side."""


class Photo:
    """One photo or frame, read at most once. Every member may raise `UnreadablePhoto`.

    A whole video is shown by the frame in which most moves. The `store` remembers which that is.
    """

    def __init__(self, source: Source, store: Store | None = None) -> None:
        self._source, self._store = source, store

    @cached_property
    def digest(self) -> bytes:
        """Sixteen bytes that stand for the content, whatever the file is called."""
        content = self._file.name.encode() if isinstance(self._file, Frame) else self._content
        if isinstance(content, Image.Image):
            with explained():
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
        with explained():

            def decoded(image: Image.Image) -> Image.Image:
                if image is not self._content:
                    left, top, right, bottom = self._region(image.size)  # near enough if turned
                    side = math.ceil(max(fit(image.size)) / min(right - left, bottom - top))
                    image.draft(None, (side, side))  # a JPEG then decodes at down to an eighth
                image.load()
                return image

            image = self._read(decoded)
            profile = image.info.get("icc_profile")
            image = _eight_bit(_upright(image))
            if isinstance(self._source, Crop):
                corners = np.reshape(self._region(image.size), (2, 2)) * image.size
                image = image.crop((*np.floor(corners[0]), *np.ceil(corners[1])))
            size = fit(image.size)
            return _srgb(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3), profile)

    def capture(self) -> Capture:
        """The camera, time and place, as far as the photo's own metadata gives them."""
        if isinstance(self._file, Frame):
            return self._file.selection.capture
        with explained():
            return self._read(lambda image: Metadata(image).capture())

    @property
    def size(self) -> Size:
        """As the file stores it, which may be on its side."""
        with explained():
            return self._read(lambda image: image.size)

    @property
    def exif(self) -> Image.Exif:
        with explained():
            return self._read(lambda image: image.getexif())

    @cached_property
    def _file(self) -> File:
        file = whole(self._source)
        return self._liveliest(file) if is_video(file) else file

    @cached_property
    def _content(self) -> bytes | Image.Image:
        with explained():
            if isinstance(self._file, Frame):
                return frame_content(self._file)
            content = read_content(self._file)
            is_misnamed = isinstance(content, bytes) and holds_video(content)
            return frame_content(self._liveliest(content)) if is_misnamed else content

    def _liveliest(self, video: File) -> Frame:
        return next(own for own in choose_frames(video, self._store) if own.is_liveliest)

    def _region(self, pixels: Size) -> tuple[float, ...]:
        """Left, top, right and bottom, as shares of the upright photo, which has this size."""
        box = self._source.box if isinstance(self._source, Crop) else (0, 0, 1, 1)
        corner, size = np.reshape(box, (2, 2))
        if isinstance(self._source, Crop) and self._source.found:
            square = np.minimum(_FOUND_SIDE * max(size * pixels) / np.array(pixels), 1)
            corner = np.clip(corner + (size - square) / 2, 0, 1 - square)
            return (*corner.tolist(), *(corner + square).tolist())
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
    file = whole(source)
    with suppress(UnreadablePhoto), explained():
        if is_video(file):
            return video_capture(read_tags(file))
        if isinstance(file, str | Member | Remote):
            with open_stream(file) as stream, _open(stream) as image:
                return Metadata(image).capture()
    with suppress(UnreadablePhoto):
        return Photo(file).capture()
    return Capture()


def within(limit: int) -> Callable[[Size], Size]:
    """A fit for `Photo.pixels` that keeps the shape and makes the longer side `limit` at most."""

    def fit(size: Size) -> Size:
        scale = min(1.0, limit / max(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    return fit


def _open(file: IO[bytes]) -> Image.Image:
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
