"""Decode a photo as a viewer shows it, no larger than needed."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from typing import IO, TypeVar

import numpy as np
from PIL import Image

from keyout.media.decoding import read_tags
from keyout.media.metadata import Capture, Metadata, video_capture
from keyout.media.pixels import Fit, Size, draft, found_square, orientation, shown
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

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".heic", ".heif", ".hif", ".avif", ".ppm", ".pgm", ".jp2"}
    | VIDEO_SUFFIXES
)
"""The endings of the photos and videos that can be read."""
# Pillow knows many more formats, one of which (EPS) hands the file to another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF", "PPM", "JPEG2000")
_CROP_MARGIN = 0.05
"""A box is widened by this on each side, as detectors cut off tails and ears."""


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

    def pixels(self, fit: Fit) -> Image.Image:
        """The upright sRGB photo, at the size that `fit` gives for its upright size."""
        cut = self._region if isinstance(self._source, Crop) else None

        def decoded(image: Image.Image) -> Image.Image:
            if image is not self._content:
                draft(image, fit, cut)
            image.load()
            return image

        with explained():
            return shown(self._read(decoded), fit, cut)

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
        assert isinstance(self._source, Crop)
        if self._source.found:
            return found_square(self._source.box, pixels)
        corner, size = np.reshape(self._source.box, (2, 2))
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


def within(limit: int) -> Fit:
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
