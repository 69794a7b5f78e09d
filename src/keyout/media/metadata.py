"""What a photo or video says of itself. Whatever is absent, malformed or impossible stays empty."""

import math
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any

from PIL import ExifTags, Image

from keyout.media.cameras import is_trap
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
_LENS_TAGS = (_TAG.FocalLength, _TAG.LensModel, _TAG.LensSpecification)
_ISO_6709 = re.compile(r"([+-]\d\d(?:\.\d+)?)([+-]\d\d\d(?:\.\d+)?)")
_USUAL_GPS_METRES = 30.0
"""Darwin Core's figure for a receiver that did not record its own error."""


@dataclass(frozen=True, slots=True)
class Capture:
    """When, where and by which camera a photo was taken. `captures_of` has the last word on it.

    Attributes:
        time: What the clock showed, with no zone; None unless the time of day is known.
        zone: That clock's offset from UTC, such as `+02:00`, if it is known.
        stated_day: The input's date, if it gave one with no time of day. It outranks `time`.
        uncertainty: How far off the place may be, in metres.
        trap: Whether the camera is a camera trap; None if its make leaves that open.
        has_lens: Whether it records its lens, as every hand-held camera does, but not every trap.
        burst: The camera's own number for the burst that the photo is in, if it gives one.
        shot: The photo's place in that burst.
    """

    camera: str = ""
    time: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    zone: str = ""
    stated_day: date | None = None
    uncertainty: float | None = None
    datum: str = "WGS84"
    trap: bool | None = None
    has_lens: bool = False
    burst: int | None = None
    shot: int | None = None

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


@dataclass(frozen=True)
class _MakerNote:
    """Where a camera keeps its time and serial number, in bytes from the start of its note.

    Attributes:
        fields: How the time is packed, for `struct`.
        order: The places in it of year, month, day, hour, minute and second.
        counters: How the bytes before the time hold the shot's place, the number of shots and
            the burst's number, whole or in halves; empty if that is not known.
    """

    start: bytes
    time: int
    fields: str
    order: tuple[int, ...]
    serial: int
    encoding: str
    counters: str = ""


# Reconyx's HyperFire, HyperFire 2, MicroFire, UltraFire and HyperFire 4K, as ExifTool documents
# them. It knows of no other trail camera that keeps its time outside the standard tags.
_MAKER_NOTES = (
    _MakerNote(b"\x01\xf1", 0x16, "<6H", (5, 3, 4, 2, 1, 0), 0x2A, "utf-16-le", "<4H"),
    _MakerNote(b"RECONYXH2\0", 0x3E, "<6H", (5, 4, 3, 2, 1, 0), 0x7E, "utf-16-le", "<4H"),
    _MakerNote(b"RECONYXMF\0", 0x4E, "<6H", (5, 3, 4, 2, 1, 0), 0x8C, "utf-16-le"),
    _MakerNote(b"RECONYXUF\0", 0x3B, "<5BH", (5, 4, 3, 2, 1, 0), 0x4B, "ascii", "<2BI"),
    _MakerNote(b"RECONYXHF4K\0", 0x2F, "<5BH", (5, 4, 3, 2, 1, 0), 0x84, "ascii", "<2BI"),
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

    def capture(self) -> Capture:
        """All that it says of when, where and how it was taken."""
        latitude, longitude, uncertainty = self.place() or (None, None, None)
        capture = Capture(self.camera(), None, latitude, longitude, uncertainty=uncertainty)
        burst, shot = self._burst() or (None, None)
        has_lens = any(map(self._tags.get, _LENS_TAGS))
        capture = replace(capture, trap=self._is_trap(), has_lens=has_lens, burst=burst, shot=shot)
        return capture.at(self.time())

    def camera(self) -> str:
        """Its make, model and serial number."""
        serial = self._tag(_TAG.BodySerialNumber)
        if self._layout and not serial:
            rest = self._note[self._layout.serial :].decode(self._layout.encoding, "ignore")
            serial = _text(rest[:_SERIAL_LETTERS])
        return " ".join(filter(None, (self._tag(_TAG.Make), self._tag(_TAG.Model), serial)))

    def time(self) -> datetime | None:
        """The first of its times that can be true, with its zone if it has one."""
        return _first_true(self._times())

    def place(self) -> tuple[float, float, float] | None:
        """Latitude, longitude and their error in metres. A receiver with no fix writes zeros."""
        latitude = self._degrees(_GPS.GPSLatitude, 90)
        longitude = self._degrees(_GPS.GPSLongitude, 180)
        if latitude is None or longitude is None or latitude == longitude == 0:
            return None
        errors = _numbers([self._gps.get(_GPS.GPSHPositioningError)])
        return latitude, longitude, sum(errors) or _USUAL_GPS_METRES

    def _is_trap(self) -> bool | None:
        if self._layout:
            return True
        return is_trap(" ".join(map(self._tag, (_TAG.Make, _TAG.Model, _TAG.Software))))

    def _burst(self) -> tuple[int, int] | None:
        """Its number, and this photo's place in it. A photo by the timer is number 0 of 0."""
        if not self._layout or not self._layout.counters or len(self._note) < self._layout.time:
            return None
        start = self._layout.time - struct.calcsize(self._layout.counters)
        shot, shots, *halves = struct.unpack_from(self._layout.counters, self._note, start)
        burst = sum(half << 16 * place for place, half in enumerate(reversed(halves)))
        return (burst, shot) if 1 <= shot <= shots else None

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
        if layout := self._layout:
            for fields in (layout.fields, layout.fields.replace("<", ">")):
                with suppress(struct.error):
                    numbers = struct.unpack_from(fields, self._note, layout.time)
                    yield "{}-{}-{} {}:{:02}:{:02}".format(*(numbers[n] for n in layout.order))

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


def video_capture(tags: Mapping[str, str]) -> Capture:
    """What a video's `tags` say of it, by FFmpeg's names for them."""

    def tag(*names: str) -> str:
        return next((tags[name] for name in names if tags.get(name)), "").strip()

    makers = ("com.apple.quicktime.make", "com.android.manufacturer", "make")
    models = ("com.apple.quicktime.model", "com.android.model", "model")
    capture = Capture(" ".join(filter(None, (tag(*makers), tag(*models)))))
    place = _ISO_6709.match(tag("com.apple.quicktime.location.iso6709", "location"))
    latitude, longitude = map(float, place.groups()) if place else (0, 0)
    if (latitude or longitude) and abs(latitude) <= 90 and abs(longitude) <= 180:
        capture = replace(
            capture, latitude=latitude, longitude=longitude, uncertainty=_USUAL_GPS_METRES
        )
    # This is meant to be in UTC. But a camera that knows no zone, unlike a phone, writes its clock.
    created = tag("creation_time")
    if not tag("com.android.version", "com.apple.quicktime.make"):
        created = created.partition("Z")[0]
    return capture.at(_first_true([tag("com.apple.quicktime.creationdate"), created, tag("date")]))


def _first_true(texts: Iterable[str]) -> datetime | None:
    for when in map(parse_time, texts):
        if isinstance(when, datetime) and can_be_true(when) and when.year not in _UNSET_YEARS:
            return when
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
