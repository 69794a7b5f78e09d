"""A video as a handful of frames, each of which can be read like a photo."""

import hashlib
import math
import re
import threading
from collections import OrderedDict
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import Protocol

import numpy as np
from pydantic import TypeAdapter

from keyout.arrays import Ints
from keyout.media.decoding import Timeline, decode, read_tags, read_timeline
from keyout.media.metadata import Capture, video_capture
from keyout.media.movement import THUMBNAIL, most_telling
from keyout.media.sources import (
    Deferred,
    File,
    Frame,
    Member,
    Remote,
    Selection,
    UnreadablePhoto,
    digest_and_size,
    explained,
    open_stream,
    stamp,
)

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"}
    | {".mts", ".ogv", ".webm", ".wmv"}
)
_STARTS = re.compile(
    rb"....ftyp(?!hei|hev|mif|msf|avi|crx)"  # MP4 and QuickTime, but not HEIC, AVIF or Canon's RAW
    rb"|....(moov|mdat|wide)|RIFF....AVI |FLV\x01|OggS"
    rb"|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75|\x00\x00\x01\xba"  # Matroska, ASF and MPEG
    rb"|G.{187}G.{187}G|....G.{191}G.{191}G",  # the packets of MPEG's and AVCHD's transport streams
    re.DOTALL,
)
_START_BYTES = 400
_METHOD = b"frames 1"
"""Part of every digest: change it when other frames are chosen, or they get other pixels."""

_FRAMES, _MOST_FRAMES, _USUAL_SECONDS = 10, 40, 60
"""Ten frames for up to a minute, and beyond that by the square root of the length."""
_FEWEST_LOOKS, _MOST_LOOKS = 30, 1800
"""Movement is looked for once a second, or as often as keeps the number of looks between these."""
_OPENING_SECONDS, _OPENING_STEP = 2, 0.25
"""What set the camera off is often gone a moment later, so the start is looked at more often."""
_KEPT_LOOKS = 90
"""Up to this many are kept at full size while the choice is open, to save decoding them again."""
_RECENT_BYTES = 256 << 20
"""Room for about 500 frames of 1080p: more than are on their way through the pipeline at once."""

_SELECTION = TypeAdapter(Selection)


class Store(Protocol):
    """Keeps bytes from one run to the next."""

    def get(self, key: bytes) -> bytes | None: ...

    def put(self, key: bytes, value: bytes) -> None: ...


def is_video(file: File) -> bool:
    """By its name if it has one, and otherwise by its content."""
    if isinstance(file, str | Member | Remote):
        return "." + str(file).rpartition(".")[2].lower() in VIDEO_SUFFIXES
    return isinstance(file, bytes | Deferred) and holds_video(file)


def holds_video(file: File) -> bool:
    """Whether its first bytes are those of a video."""
    with suppress(UnreadablePhoto), explained(), open_stream(file) as stream:
        return bool(_STARTS.match(stream.read(_START_BYTES)))
    return False


def is_live_photo(file: File) -> bool:
    """Whether it is the short video that an iPhone saves beside a photo."""
    with suppress(UnreadablePhoto), explained():
        return "com.apple.quicktime.content.identifier" in read_tags(file)
    return False


def choose_frames(
    file: File, store: Store | None = None, stop: threading.Event | None = None
) -> list[Frame]:
    """The frames that stand for a video, in order of time. May raise `UnreadablePhoto`.

    Args:
        file: The video.
        store: Remembers the choice, so that a later run need not decode anything.
        stop: Ends the work early once it is set.
    """
    with explained():
        digest = _digest(file)
        key = _METHOD + digest.encode()
        stored = store.get(key) if store is not None else None
        selection = _SELECTION.validate_json(stored) if stored else _select(file, digest, stop)
    if store is not None and not stored:
        store.put(key, _SELECTION.dump_json(selection))
    return [Frame(file, selection, place) for place in range(len(selection.numbers))]


def frame_at(file: File, second: float) -> Frame:
    """The frame of a video that is shown nearest to this time. May raise `UnreadablePhoto`."""
    with explained():
        digest, timeline, capture = _described(file, stamp(file))
    number = int(np.nanargmin(abs(timeline.seconds - second)))
    seconds = _seconds(timeline, (number,))
    return Frame(file, Selection(digest, (number,), seconds, 0, capture), 0)


def frame_content(frame: Frame) -> bytes:
    """A frame as a JPEG. If it has to be decoded, so are the video's others, in the same pass."""
    selection = frame.selection
    with _recent.lock_for(selection.digest):
        pictures = _recent.get(frame.video, selection) or _decode_all(frame.video, selection)
    if frame.number not in pictures:
        raise UnreadablePhoto("the video is damaged here, or has changed")
    return pictures[frame.number]


def forget(videos: Collection[File]) -> None:
    """Let go of the frames that were kept of these."""
    _recent.drop(videos)


@lru_cache(maxsize=8)
def _described(file: File, _version: object) -> tuple[str, Timeline, Capture]:
    """Kept, since a detector lists many frames of one video in a row."""
    return _digest(file), read_timeline(file), video_capture(read_tags(file))


def _seconds(timeline: Timeline, numbers: tuple[int, ...]) -> tuple[float, ...]:
    return tuple(round(float(timeline.seconds[number]), 3) for number in numbers)


def _digest(file: File) -> str:
    with open_stream(file) as stream:
        digest, size = digest_and_size(stream)
    if not size:
        raise UnreadablePhoto("the file is empty")
    return hashlib.sha256(_METHOD + digest).hexdigest()


def _select(file: File, digest: str, stop: threading.Event | None) -> Selection:
    timeline = read_timeline(file)
    length = float(np.nanmax(timeline.seconds))
    looks = _looks(timeline, step=np.clip(1, length / _MOST_LOOKS, length / _FEWEST_LOOKS))
    looks_at = {number: place for place, number in enumerate(looks.tolist())}
    # In one block: small arrays left between the decoder's large ones would keep those from reuse.
    thumbnails = np.zeros((len(looks), *THUMBNAIL[::-1]), np.uint8)
    is_seen, pictures = np.zeros(len(looks), bool), {}
    for decoded in decode(file, timeline, looks):
        if stop and stop.is_set():
            raise UnreadablePhoto("stopped")
        place = looks_at[decoded.number]
        thumbnails[place], is_seen[place] = decoded.grey(*THUMBNAIL), True
        if len(looks) <= _KEPT_LOOKS:
            pictures[decoded.number] = decoded.jpeg()
    if not is_seen.any():
        raise UnreadablePhoto("damaged: no frame of the video can be decoded")
    seen = looks[is_seen].tolist()
    count = min(round(_FRAMES * math.sqrt(max(length / _USUAL_SECONDS, 1))), _MOST_FRAMES)
    movement = most_telling(thumbnails[is_seen], count)
    numbers = tuple(seen[place] for place in movement)
    seconds = _seconds(timeline, numbers)
    liveliest = int(np.argmax(list(movement.values())))
    capture = video_capture(read_tags(file))
    selection = Selection(digest, numbers, seconds, liveliest, capture)
    if pictures:
        _recent.put(file, selection, {number: pictures[number] for number in numbers})
    return selection


def _looks(timeline: Timeline, step: float) -> Ints:
    """The numbers of frames about `step` seconds apart: key frames where there are enough."""
    seconds, looks = timeline.seconds, []
    keys = np.append(np.sort(seconds[timeline.key & ~np.isnan(seconds)]), np.inf)
    shown = np.argsort(seconds)[: np.count_nonzero(~np.isnan(seconds))]
    last = -np.inf
    for number in shown.tolist():
        second = seconds[number]
        gap = min(step, _OPENING_STEP) if second < _OPENING_SECONDS else step
        if timeline.key[number]:
            is_due = second - last >= gap * 0.75
        else:  # a key frame that is near costs less, and shows much the same
            is_due = second - last >= gap and keys[keys.searchsorted(second)] - second > gap / 2
        if is_due:
            looks.append(number)
            last = second
    return np.array(looks or shown[:1])


def _decode_all(file: File, selection: Selection) -> dict[int, bytes]:
    frames = decode(file, read_timeline(file), np.array(selection.numbers))
    pictures = {decoded.number: decoded.jpeg() for decoded in frames}
    _recent.put(file, selection, pictures)
    return pictures


class _RecentFrames:
    """The chosen frames of the videos that were last used, by their numbers."""

    def __init__(self) -> None:
        self._videos: OrderedDict[tuple[File, Selection], dict[int, bytes]] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()
        self._decoding = [threading.Lock() for _ in range(256)]

    def lock_for(self, digest: str) -> threading.Lock:
        """Held while a video is decoded, so that the threads that want its frames do so once."""
        return self._decoding[int(digest[:2], 16)]

    def get(self, video: File, selection: Selection) -> dict[int, bytes] | None:
        key = _key(video, selection)
        with self._lock:
            if key in self._videos:
                self._videos.move_to_end(key)
            return self._videos.get(key)

    def drop(self, videos: Collection[File]) -> None:
        with self._lock:
            for key in [key for key in self._videos if key[0] in videos]:
                self._bytes -= _size(self._videos.pop(key))

    def put(self, video: File, selection: Selection, pictures: dict[int, bytes]) -> None:
        key = _key(video, selection)
        with self._lock:
            self._bytes += _size(pictures) - _size(self._videos.pop(key, {}))
            self._videos[key] = pictures
            while self._bytes > _RECENT_BYTES and len(self._videos) > 1:
                self._bytes -= _size(self._videos.popitem(last=False)[1])


def _key(video: File, selection: Selection) -> tuple[File, Selection]:
    """A video that was given as bytes is not held on to."""
    return b"" if isinstance(video, bytes) else video, selection


def _size(pictures: dict[int, bytes]) -> int:
    return sum(map(len, pictures.values()))


_recent = _RecentFrames()
