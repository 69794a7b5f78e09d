"""Photos and heat maps as images in a page."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from keyout.arrays import Floats
from keyout.media.photos import Photo, within
from keyout.media.sources import Box, Source, UnreadablePhoto

_FOR, _AGAINST = (255, 176, 0), (0, 110, 255)
"""Amber and blue, which every kind of colour vision tells apart."""


def encoded(image: Image.Image, kind: str = "JPEG") -> bytes:
    """A file with no EXIF in it, so that a shared page gives away no place."""
    stream, bare = io.BytesIO(), image.copy()
    bare.info.clear()
    bare.save(stream, kind, quality=80, compress_level=3)
    return stream.getvalue()


def inline(image: Image.Image) -> str:
    """An image at a `data:` address."""
    return "data:image/jpeg;base64," + base64.b64encode(encoded(image)).decode()


def thumbnail(source: Source, side: int = 280) -> str:
    """A small copy at a `data:` address; empty if the photo can't be read."""
    try:
        return inline(Photo(source).pixels(within(side)))
    except UnreadablePhoto:
        return ""


def with_boxes(photo: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    """`photo` with a line round each box, which shows on dark and on light."""
    drawn, line = photo.copy(), max(2, max(photo.size) // 240)
    pen = ImageDraw.Draw(drawn)
    for left, top, width, height in np.reshape(boxes, (-1, 4)) * (photo.size * 2):
        corners = np.array([left, top, left + width, top + height])
        pen.rectangle(
            (corners + np.array([-1, -1, 1, 1])).tolist(), outline="black", width=line + 2
        )
        pen.rectangle(corners.tolist(), outline="#ffd500", width=line)
    return drawn


def overlay(photo: Image.Image, heat: Floats) -> Image.Image:
    """The photo in grey, with amber where `heat` [any, any] speaks for and blue where against."""
    share = heat / (abs(heat).max() or 1)
    smooth = np.asarray(
        Image.fromarray(share.astype(np.float32)).resize(photo.size, Image.Resampling.BICUBIC)
    )
    grey = np.asarray(ImageOps.grayscale(photo), np.float32)[:, :, None] * 0.7 + 20
    strength = 0.75 * abs(smooth).clip(0, 1)[:, :, None] ** 1.5
    colour = np.where(smooth[:, :, None] > 0, _FOR, _AGAINST)
    return Image.fromarray((grey + strength * (colour - grey)).astype(np.uint8))
