"""What a photo says of itself. Whatever is absent, malformed or impossible stays empty."""

import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

from keyout.media.times import can_be_true, parse_time

_TAG, _GPS = ExifTags.Base, ExifTags.GPS
_UNSET_YEARS = (1970, 1980)
"""No digital camera took photos then, but many a clock starts there."""
_XMP_TIMES = ("exif:DateTimeOriginal", "photoshop:DateCreated", "xmp:CreateDate", "xap:CreateDate")
_EDITORS = re.compile(
    "photo(shop|scape|lab| viewer| editor|s )|lightroom|gimp|darktable|rawtherapee|digikam|picasa"
    r"|irfanview|xnview|acdsee|capture one|affinity|imagemagick|paint|preview|shotwell|snapseed",
    re.IGNORECASE,
)
_USUAL_GPS_METRES = 30.0
"""Darwin Core's figure for a receiver that did not record its own error."""


@dataclass(frozen=True)
class _MakerNote:
    """Where a camera keeps its time and serial number, in bytes from the start of its note.

    Attributes:
        fields: How the time is packed, for `struct`.
        order: The places in it of year, month, day, hour, minute and second.
    """

    start: bytes
    time: int
    fields: str
    order: tuple[int, ...]
    serial: int
    encoding: str


# Reconyx's HyperFire, HyperFire 2, MicroFire, UltraFire and HyperFire 4K, as ExifTool documents
# them. It knows of no other trail camera that keeps its time outside the standard tags.
_MAKER_NOTES = (
    _MakerNote(b"\x01\xf1", 0x16, "<6H", (5, 3, 4, 2, 1, 0), 0x2A, "utf-16-le"),
    _MakerNote(b"RECONYXH2\0", 0x3E, "<6H", (5, 4, 3, 2, 1, 0), 0x7E, "utf-16-le"),
    _MakerNote(b"RECONYXMF\0", 0x4E, "<6H", (5, 3, 4, 2, 1, 0), 0x8C, "utf-16-le"),
    _MakerNote(b"RECONYXUF\0", 0x3B, "<5BH", (5, 4, 3, 2, 1, 0), 0x4B, "ascii"),
    _MakerNote(b"RECONYXHF4K\0", 0x2F, "<5BH", (5, 4, 3, 2, 1, 0), 0x84, "ascii"),
)
_SERIAL_LETTERS = 15


class Metadata:
    """The EXIF, maker note and XMP of an open image. Damage to one part spares the others."""

    def __init__(self, image: Image.Image) -> None:
        self._tags = _directory(image, None) | _directory(image, ExifTags.IFD.Exif)
        self._gps = _directory(image, ExifTags.IFD.GPSInfo)
        self._xmp = _text(image.info.get("xmp"))
        note = self._tags.get(_TAG.MakerNote)
        self._note = note if isinstance(note, bytes) else b""
        self._layout = next((own for own in _MAKER_NOTES if self._note.startswith(own.start)), None)

    def camera(self) -> str:
        """Its make, model and serial number."""
        serial = self._tag(_TAG.BodySerialNumber)
        if self._layout and not serial:
            rest = self._note[self._layout.serial :].decode(self._layout.encoding, "ignore")
            serial = _text(rest[:_SERIAL_LETTERS])
        return " ".join(filter(None, (self._tag(_TAG.Make), self._tag(_TAG.Model), serial)))

    def time(self) -> datetime | None:
        """The first of its times that can be true, with its zone if it has one."""
        for when in map(parse_time, self._times()):
            if isinstance(when, datetime) and can_be_true(when) and when.year not in _UNSET_YEARS:
                return when
        return None

    def place(self) -> tuple[float, float, float] | None:
        """Latitude, longitude and their error in metres. A receiver with no fix writes zeros."""
        latitude = self._degrees(_GPS.GPSLatitude, 90)
        longitude = self._degrees(_GPS.GPSLongitude, 180)
        if latitude is None or longitude is None or latitude == longitude == 0:
            return None
        errors = _numbers([self._gps.get(_GPS.GPSHPositioningError)])
        return latitude, longitude, sum(errors) or _USUAL_GPS_METRES

    def _times(self) -> Iterator[str]:
        """From the surest to the least sure."""
        yield self._stamp(_TAG.DateTimeOriginal, _TAG.OffsetTimeOriginal)
        yield from self._note_times()
        yield self._stamp(_TAG.DateTimeDigitized, _TAG.OffsetTimeDigitized)
        edited = _EDITORS.search(self._tag(_TAG.Software) + self._xmp_value("xmp:CreatorTool"))
        # An editor stamps the day of its own work as the file's creation and last change.
        yield from map(self._xmp_value, _XMP_TIMES[:2] if edited else _XMP_TIMES)
        if not edited:
            yield self._stamp(_TAG.DateTime, _TAG.OffsetTime)
        if len(clock := _numbers(self._gps.get(_GPS.GPSTimeStamp))) == 3:
            day = _text(self._gps.get(_GPS.GPSDateStamp))
            yield "{} {:02}:{:02}:{:02}Z".format(day, *map(int, clock))

    def _note_times(self) -> Iterator[str]:
        """Some cameras write the bytes of each number the other way round."""
        if input_options := self._layout:
            for fields in (input_options.fields, input_options.fields.replace("<", ">")):
                with suppress(struct.error):
                    numbers = struct.unpack_from(fields, self._note, input_options.time)
                    yield "{}-{}-{} {}:{:02}:{:02}".format(
                        *(numbers[n] for n in input_options.order)
                    )

    def _stamp(self, tag: int, zone: int) -> str:
        return self._tag(tag) + self._tag(zone).strip(" :")

    def _tag(self, tag: int) -> str:
        return _text(self._tags.get(tag))

    def _xmp_value(self, name: str) -> str:
        """XMP writes a property as an attribute or as an element."""
        found = re.search(rf"""{name}\s*(?:=\s*["']|>)\s*([^"'<]*)""", self._xmp)
        return found[1] if found else ""

    def _degrees(self, tag: int, limit: int) -> float | None:
        parts = _numbers(self._gps.get(tag))
        angle = sum(part / 60**place for place, part in enumerate(parts))
        if len(parts) != 3 or abs(angle) > limit:
            return None
        hemisphere = _text(self._gps.get(tag - 1))  # EXIF puts it in the tag before the angle
        return -abs(angle) if hemisphere in ("S", "W") else angle


def orientation(image: Image.Image) -> object:
    """EXIF's number for how the photo is stored, if that can be read."""
    with suppress(Exception):
        return image.getexif().get(_TAG.Orientation)
    return None


def _directory(image: Image.Image, pointer: int | None) -> dict[int, Any]:
    with suppress(Exception):  # Pillow fails on damaged EXIF in every way that there is
        exif = image.getexif()
        return dict(exif.get_ifd(pointer) if pointer else exif)
    return {}


def _text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")
    return text.partition("\0")[0].strip()


def _numbers(values: Any) -> list[float]:
    """All of them, or none."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        numbers = [float(value) for value in values]
        return numbers if all(map(math.isfinite, numbers)) else []
    return []
