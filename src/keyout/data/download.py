"""Download photos: politely, within limits, and from public addresses alone."""

import io
import ipaddress
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache, partial
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import httpx
from PIL import ExifTags

from keyout.data.photos import Photo, within
from keyout.data.sources import UnreadablePhoto
from keyout.errors import first_line
from keyout.files import replacing
from keyout.options import Fetching
from keyout.progress import track
from keyout.threads import in_order

_WORKERS = 8
_REDIRECTS = 5
_PASSING = frozenset({408, 425, 429, 500, 502, 503, 504})
_LONGEST_WAIT = 600.0
"""Seconds. A host that asks for more is left alone for the rest of the run."""


class _Failed(Exception):
    """This link can't be had. If the cause may pass, `wait` is the least time to let go by."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


class _Host:
    """The connections to one host, and the time at which it may next be asked."""

    def __init__(self, fetching: Fetching, stopping: threading.Event) -> None:
        self._gap, self._stopping = 1 / fetching.rate, stopping
        self._lock, self._next = threading.Lock(), 0.0
        headers = {"User-Agent": f"keyout/{version('keyout')}", "Accept-Encoding": "identity"}
        self.client = httpx.Client(
            headers=headers, timeout=fetching.timeout, verify=_certificates()
        )

    def take_turn(self) -> None:
        while True:
            with self._lock:
                wait = self._next - time.monotonic()
                if wait <= 0:
                    self._next = time.monotonic() + self._gap
                    return
            if wait > max(_LONGEST_WAIT, self._gap):
                raise _Failed("the host asked for a long pause: try again later")
            if self._stopping.wait(wait):
                raise _Failed("stopped")

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)


def download_all(targets: Mapping[str, Path], fetching: Fetching) -> dict[str, str]:
    """Download each link to its path. Returns the reason for each one that failed."""
    stopping, lock = threading.Event(), threading.Lock()
    hosts: dict[str, _Host] = {}

    def host(name: str) -> _Host:
        with lock:
            if name not in hosts:
                hosts[name] = _Host(fetching, stopping)
                clients.enter_context(hosts[name].client)
            return hosts[name]

    def one(link: str) -> str:
        try:
            content = _shrunk(_with_retries(link, host, fetching, stopping), fetching.max_side)
        except (_Failed, UnreadablePhoto) as failure:
            return str(failure)
        with replacing(targets[link]) as stream:
            stream.write(content)
        return ""

    by_host = defaultdict(list)
    for link in targets:
        by_host[link.split("/")[2]].append(link)
    links = [link for turn in zip_longest(*by_host.values()) for link in turn if link]
    with ExitStack() as stack:
        clients = stack.enter_context(ExitStack())
        pool = stack.enter_context(ThreadPoolExecutor(_WORKERS))
        stack.callback(stopping.set)
        results = track(in_order(pool, one, links, 64 * _WORKERS), "Downloading", len(links))
        return {link: reason for reason, link in zip(results, links, strict=True) if reason}


def _with_retries(
    link: str, host: Callable[[str], _Host], fetching: Fetching, stopping: threading.Event
) -> bytes:
    attempt = partial(_follow, link, host, fetching)
    for tried in range(fetching.retries):
        try:
            return attempt()
        except _Failed as failure:
            if failure.wait is None or stopping.wait(0 if failure.wait else 0.5 * 2**tried):
                raise
    return attempt()


def _follow(link: str, host: Callable[[str], _Host], fetching: Fetching) -> bytes:
    """Each redirect is checked as the first address was."""
    try:
        url = httpx.URL(link)
        for _ in range(1 + _REDIRECTS):
            if url.scheme not in ("http", "https"):
                raise _Failed("only http and https links are followed")
            found = _get(url, host(url.host), fetching)
            if isinstance(found, bytes):
                return found
            url = url.join(found)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise _Failed(f"not a link: {first_line(error)}") from error
    except (httpx.HTTPError, OSError) as error:
        raise _Failed(first_line(error), wait=0) from error
    raise _Failed("too many redirects")


def _get(url: httpx.URL, host: _Host, fetching: Fetching) -> bytes | str:
    """The content, or where to look instead."""
    # The request goes to the address that was checked, so a name can't change its mind in between.
    pinned = url.copy_with(host=_address(url.raw_host.decode(), fetching.private))
    if getproxies().keys() & {url.scheme, "all"} and not proxy_bypass(url.host):
        pinned = url  # a proxy looks the name up itself, and needs it for the certificate
    host.take_turn()
    deadline, most = time.monotonic() + fetching.timeout, fetching.max_mb * 1e6
    named = {
        "headers": {"Host": url.netloc.decode()},
        "extensions": {"sni_hostname": url.raw_host.decode()},
    }
    with host.client.stream("GET", pinned, **named) as response:  # type: ignore[arg-type]
        if response.has_redirect_location:
            return response.headers["location"]
        if response.status_code != httpx.codes.OK:
            wait = _retry_after(response) if response.status_code in _PASSING else None
            host.pause(wait or 0)
            raise _Failed(f"HTTP {response.status_code} {response.reason_phrase}", wait)
        content = bytearray()
        for chunk in response.iter_raw():
            content += chunk
            if max(len(content), int(response.headers.get("content-length", 0))) > most:
                raise _Failed(f"over the limit of {fetching.max_mb:g} MB")
            if time.monotonic() > deadline:
                raise _Failed(f"over the limit of {fetching.timeout:g} s")
    return bytes(content)


def _address(name: str, private: bool) -> str:
    found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = sorted((ipaddress.ip_address(own[4][0]) for own in found), key=lambda a: a.version)
    inner = (getattr(address, "ipv4_mapped", None) or address for address in addresses)
    if not private and not all(address.is_global and not address.is_multicast for address in inner):
        raise _Failed("a private address: add --private to allow it")
    return str(addresses[0])


def _retry_after(response: httpx.Response) -> float:
    """The header holds seconds or a date."""
    stated = response.headers.get("retry-after", "").strip()
    with suppress(TypeError, ValueError, OverflowError):
        if stated.isdigit():
            return float(stated)
        return max(0.0, (parsedate_to_datetime(stated) - datetime.now(UTC)).total_seconds())
    return 0.0


def _shrunk(content: bytes, side: int | None) -> bytes:
    """Decoding also shows that it is a photo, and not a page that says sorry."""
    photo = Photo(content)
    image = photo.pixels(within(side or 32))
    if side is None or max(photo.size) <= side:
        return content
    exif, stream = photo.exif, io.BytesIO()  # its date and place are context
    exif.pop(ExifTags.Base.Orientation, None)
    image.info.clear()
    try:
        image.save(stream, "JPEG", quality=90, exif=exif)
    except Exception:  # malformed EXIF can be read, and yet not written
        return content
    return stream.getvalue()


_certificates = cache(httpx.create_ssl_context)
