"""What a photo says of itself. Whatever is absent, malformed or impossible stays empty."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

from keyout.data.times import can_be_true, parse_time

_TAG = ExifTags.Base
_UNSET_YEARS = (1970, 1980)
"""No digital camera took photos then, but many a clock starts there."""


class Metadata:
    """The EXIF of an open image."""

    def __init__(self, image: Image.Image) -> None:
        exif = image.getexif()
        self._tags: dict[int, Any] = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)
        self._gps = exif.get_ifd(ExifTags.IFD.GPSInfo)

    def camera(self) -> str:
        """Its make, model and serial number."""
        parts = map(self._text, (_TAG.Make, _TAG.Model, _TAG.BodySerialNumber))
        return " ".join(filter(None, parts))

    def time(self) -> datetime | None:
        """The first of its times that can be true, with its zone if it has one."""
        for when in map(parse_time, self._times()):
            if isinstance(when, datetime) and can_be_true(when) and when.year not in _UNSET_YEARS:
                return when
        return None

    def place(self) -> tuple[float, float] | tuple[None, None]:
        """Latitude and longitude. A receiver with no fix writes zeros."""
        latitude = self._degrees(ExifTags.GPS.GPSLatitude, 90)
        longitude = self._degrees(ExifTags.GPS.GPSLongitude, 180)
        if latitude is None or longitude is None or latitude == longitude == 0:
            return None, None
        return latitude, longitude

    def _times(self) -> Iterator[str]:
        """From the surest to the least sure."""
        yield self._stamp(_TAG.DateTimeOriginal, _TAG.OffsetTimeOriginal)
        yield self._stamp(_TAG.DateTimeDigitized, _TAG.OffsetTimeDigitized)

    def _stamp(self, tag: int, zone: int) -> str:
        return self._text(tag) + self._text(zone).strip(" :")

    def _text(self, tag: int) -> str:
        value = self._tags.get(tag) or ""
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        return text.partition("\0")[0].strip()

    def _degrees(self, tag: int, limit: int) -> float | None:
        try:
            degrees, minutes, seconds = map(float, self._gps[tag])
        except (KeyError, TypeError, ValueError, ZeroDivisionError):
            return None
        angle = degrees + minutes / 60 + seconds / 3600
        if not math.isfinite(angle) or angle > limit:
            return None
        hemisphere = self._gps.get(tag - 1)  # EXIF puts N, S, E or W in the tag before the angle
        return -angle if hemisphere in ("S", "W") else angle
