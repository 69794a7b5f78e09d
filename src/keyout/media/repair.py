"""Make a file that viewers show, but Pillow refuses, into one that it reads.

Pillow's own option for this, `LOAD_TRUNCATED_IMAGES`, holds for the whole process, and would pass
off a photo that is half grey as whole.
"""

import io
import re
import zlib
from collections.abc import Iterator

from PIL import Image, ImageChops

from keyout.media.sources import UnreadablePhoto

_JPEG_START, _JPEG_END, _PNG_START = b"\xff\xd8", b"\xff\xd9", b"\x89PNG\r\n\x1a\n"
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")
_SCAN = 0xDA
_TABLES = frozenset({0xC4, 0xCC, 0xDB, 0xDD})
_FRAMES = range(0xC0, 0xD0)
_COLOUR_AND_EXIF = re.compile(rb"\xff[\xe0-\xef]..(JFIF|Exif|ICC_PROFILE|Adobe).{7}", re.DOTALL)
_FILLER = b"".join(bytes(range(37, 250, 3)) + bytes([0xFF, 0xD0 + n]) for n in range(8))
"""Any bytes that decode to something, with each of the restart markers that may be due."""
_PNG_PICTURE = frozenset({b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"})
_MOST_LOST = 0.05
"""The share of the height that may be missing: about a camera trap's strip of text."""
_BLOCK_ROWS = 17
"""One lost byte spoils a row of JPEG's 16-pixel blocks, whose colour blends into the line above."""


def repaired(content: bytes) -> bytes:
    """The same picture, without the metadata that is at fault and with a proper ending."""
    if content.startswith(_PNG_START):
        return _PNG_START + b"".join(_png_chunks(content))
    if not content.startswith(_JPEG_START):
        return content
    segments = list(_jpeg_segments(content))
    body = _JPEG_START + b"".join(segments)
    # Whatever lies past the end of the data depends on what is put there.
    one, other = (Image.open(io.BytesIO(body + end + _JPEG_END)) for end in (b"", _FILLER))
    lost = ImageChops.difference(one, other).getbbox()
    if lost and one.height - lost[1] > _MOST_LOST * one.height + _BLOCK_ROWS:
        raise UnreadablePhoto(f"cut off: the file ends {lost[1] / one.height:.0%} of the way down")
    if one.info.get("progressive") and not _is_finest([s for s in segments if s[1] == _SCAN][-1]):
        raise UnreadablePhoto("cut off: the file ends before the photo's detail")
    return body + _JPEG_END


def _is_finest(scan: bytes) -> bool:
    """Whether a pass of a progressive JPEG reaches the last bit of the highest frequency."""
    *_, last_frequency, bits = scan[: 2 + int.from_bytes(scan[2:4])]
    return last_frequency == 63 and not bits & 0x0F


def _jpeg_segments(content: bytes) -> Iterator[bytes]:
    """Those that make the picture, up to the first thing after a scan that is no part of it."""
    position, scanned = len(_JPEG_START), False
    while marker := _MARKER.search(content, position):
        start, kind = marker.start(), marker[0][1]
        position = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if position > len(content) or (scanned and kind != _SCAN and kind not in _TABLES):
            return
        if kind == _SCAN:
            following = _MARKER.search(content, position)
            position, scanned = following.start() if following else len(content), True
            yield content[start:position].rstrip(b"\xff")
        elif kind in _TABLES or kind in _FRAMES or _COLOUR_AND_EXIF.match(content, start, position):
            yield content[start:position]


def _png_chunks(content: bytes) -> Iterator[bytes]:
    """Those that make the picture, and its EXIF if that is sound."""
    start = len(_PNG_START)
    while start < len(content):
        chunk = content[start : start + 12 + int.from_bytes(content[start : start + 4])]
        kind, sound = chunk[4:8], zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if kind in _PNG_PICTURE or (kind == b"eXIf" and sound):
            yield chunk
        start += len(chunk)
