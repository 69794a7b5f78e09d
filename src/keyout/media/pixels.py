"""From an open image to the pixels that a network sees.

An export's script gets a copy of this file, so it needs nothing but NumPy and Pillow.
"""

import io
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms

Size = tuple[int, int]
"""Width and height in pixels."""
Fit = Callable[[Size], Size]
"""From the size of an upright photo, or of its cut, to the size that is wanted."""
Cut = Callable[[Size], tuple[float, ...]]
"""From the size of an upright photo to the left, top, right and bottom of a part, as shares."""

FOUND_SIDE = 1.4
"""The finder's boxes are rough, and are cut as squares of this many times their longer side."""
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def draft(image: Image.Image, fit: Fit, cut: Cut | None) -> None:
    """Let a JPEG that is not loaded yet decode at down to an eighth, if that leaves enough."""
    left, top, right, bottom = cut(image.size) if cut else (0, 0, 1, 1)  # near enough if turned
    side = math.ceil(max(fit(image.size)) / min(right - left, bottom - top))
    image.draft(None, (side, side))


def shown(image: Image.Image, fit: Fit, cut: Cut | None) -> Image.Image:
    """Upright, in sRGB, cut and resized."""
    profile = image.info.get("icc_profile")
    image = _eight_bit(_upright(image))
    if cut:
        corners = np.reshape(cut(image.size), (2, 2)) * image.size
        image = image.crop((*np.floor(corners[0]), *np.ceil(corners[1])))
    size = fit(image.size)
    return _srgb(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3), profile)


def found_square(box: Sequence[float], pixels: Size) -> tuple[float, ...]:
    """The `Cut` for a box of the finder's: a square round it, slid to stay inside the photo."""
    corner, size = np.reshape(box, (2, 2))
    square = np.minimum(FOUND_SIDE * max(size * pixels) / np.array(pixels), 1)
    corner = np.clip(corner + (size - square) / 2, 0, 1 - square)
    return (*corner.tolist(), *(corner + square).tolist())


def orientation(image: Image.Image) -> object:
    """EXIF's number for how the photo is stored, if that can be read."""
    with suppress(Exception):
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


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
