"""Download photos: politely, within limits, and from public addresses alone."""

import io
import ipaddress
import math
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache, partial
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import httpx
from PIL import ExifTags

from keyout.errors import KeyoutError, first_line
from keyout.files import replacing
from keyout.media.allowance import Allowance, UsedUp, allowance_of
from keyout.media.photos import Photo, within
from keyout.media.sources import UnreadablePhoto
from keyout.media.videos import is_video
from keyout.options import FetchOptions
from keyout.progress import say, track
from keyout.threads import in_order

_WORKERS = 8
_REDIRECTS = 5
_PASSING = frozenset({408, 425, 429, 500, 502, 503, 504})
_LONGEST_WAIT = 600.0
"""Seconds. A host that asks for more is left alone for the rest of the run."""
_FIRST_PAUSE, _MOST_REFUSALS = 2.0, 6
"""The pauses between six refusals then add up to over a minute, the usual span of a rate limit."""
_LONGEST_GAP, _RECOVERY = 60.0, 0.98
"""A refusal doubles the seconds between requests, and 35 answers undo that."""
_POLL = 1.0
"""Seconds between looks at whether a wait is still needed."""
_PRIVATE_NAMES = (".localhost", ".local", ".internal", ".home.arpa", ".localdomain")
_PRIVATE = "a private address: add --private to allow it"


class _Failed(Exception):
    """This link can't be had. If the cause may pass, `wait` is the least time to let go by."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


class _Host:
    """The connections to one host, and the time at which it may next be asked."""

    def __init__(self, name: str, fetch_options: FetchOptions, stopping: threading.Event) -> None:
        self._fetching, self._stopping = fetch_options, stopping
        self._lock, self._next = threading.Lock(), 0.0
        self._gap = 1 / fetch_options.rate
        self._refusals, self._slowed_at = 0, -math.inf
        self._allowance, self._used_up, self._told_at = allowance_of(name), "", -math.inf
        self._clients: dict[str | None, httpx.Client] = {}
        self._proxy_resolves = False

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def route(self, url: httpx.URL) -> tuple[httpx.Client, httpx.Request]:
        """The client and the request for a link, once its address is checked."""
        name, proxy = url.raw_host.decode(), _proxy_for(url)
        with self._lock:
            if proxy not in self._clients:
                self._clients[proxy] = _client(proxy, self._fetching.timeout)
        client = self._clients[proxy]
        if proxy:  # it looks the name up itself, and needs it for the certificate
            self._check_proxied(name)
            return client, client.build_request("GET", url)
        # It goes to the address that was checked, so a name can't change its mind in between.
        return client, client.build_request(
            "GET",
            url.copy_with(host=_address(name, self._fetching.private)),
            headers={"Host": url.netloc.decode()},
            extensions={"sni_hostname": name},
        )

    @contextmanager
    def turn(self) -> Iterator[bytearray]:
        """Wait until the host may be asked. What it sends goes in the buffer, to be counted."""
        with ExitStack() as stack:
            content = self._reserve(self._allowance, stack) if self._allowance else bytearray()
            self._keep_pace()
            yield content

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)

    def slow_down(self, asked_at: float, stated: float) -> None:
        """After a 429. Requests that were already on their way count as the same refusal."""
        with self._lock:
            if asked_at >= self._slowed_at:
                self._refusals, self._slowed_at = self._refusals + 1, time.monotonic()
                self._gap = max(self._gap, min(2 * self._gap, _LONGEST_GAP))
                pause = max(self._gap, stated or _FIRST_PAUSE * 2 ** (self._refusals - 1))
                self._next = max(self._next, self._slowed_at + pause)

    def recover(self, asked_at: float) -> None:
        """After any other answer."""
        with self._lock:
            if asked_at >= self._slowed_at:
                self._refusals = 0
                self._gap = max(self._gap * _RECOVERY, 1 / self._fetching.rate)

    def _check_proxied(self, name: str) -> None:
        """Behind some proxies no outside name can be looked up, and each try takes seconds."""
        if self._fetching.private or self._proxy_resolves:
            return
        try:
            _address(name, private=False)
        except socket.gaierror:
            if "." not in name.rstrip(".") or name.rstrip(".").endswith(_PRIVATE_NAMES):
                raise _Failed(_PRIVATE) from None
            self._proxy_resolves = True

    def _keep_pace(self) -> None:
        while True:
            with self._lock:
                if self._refusals >= _MOST_REFUSALS:
                    raise _Failed("the host keeps saying too many requests: try again later")
                wait = self._next - time.monotonic()
                if wait <= 0:
                    self._next = time.monotonic() + self._gap
                    return
            if wait > max(_LONGEST_WAIT, self._gap):
                raise _Failed("the host asked for a long pause: try again later")
            self._sleep(min(wait, _POLL))

    def _reserve(self, allowance: Allowance, stack: ExitStack) -> bytearray:
        """An hour's limit is waited out. A day's ends the run, for this host."""
        while not self._used_up:
            try:
                return stack.enter_context(allowance.spending(self._fetching.max_mb * 1e6))
            except UsedUp as full:
                if full.daily:
                    self._used_up = (
                        f"{allowance.site} allows {allowance.daily / 1e9:g} GB a day: "
                        f"run this again in {math.ceil(full.minutes / 60)} h"
                    )
                    break
                with self._lock:
                    if time.monotonic() - self._told_at > _LONGEST_WAIT:
                        self._told_at = time.monotonic()
                        say(
                            f"{allowance.site} allows {allowance.hourly / 1e9:g} GB an hour. "
                            f"Waiting for up to {full.minutes} minutes."
                        )
            self._sleep(_POLL)
        raise _Failed(self._used_up)

    def _sleep(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise _Failed("stopped")


def download_all(targets: Mapping[str, Path], fetch_options: FetchOptions) -> dict[str, str]:
    """Download each link to its path. Returns the reason for each one that failed."""
    stopping, lock = threading.Event(), threading.Lock()
    hosts: dict[str, _Host] = {}

    def host(name: str) -> _Host:
        with lock:
            if name not in hosts:
                hosts[name] = _Host(name, fetch_options, stopping)
                clients.callback(hosts[name].close)
            return hosts[name]

    def one(link: str) -> str:
        try:
            content = _shrunk(
                _with_retries(link, host, fetch_options, stopping), fetch_options.max_side
            )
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
    link: str, host: Callable[[str], _Host], fetch_options: FetchOptions, stopping: threading.Event
) -> bytes:
    attempt = partial(_follow, link, host, fetch_options)
    for tried in range(fetch_options.retries):
        try:
            return attempt()
        except _Failed as failure:
            if failure.wait is None or stopping.wait(0 if failure.wait else 0.5 * 2**tried):
                raise
    return attempt()


def _follow(link: str, host: Callable[[str], _Host], fetch_options: FetchOptions) -> bytes:
    """Each redirect is checked as the first address was."""
    try:
        url = httpx.URL(link)
        for _ in range(1 + _REDIRECTS):
            if url.scheme not in ("http", "https"):
                raise _Failed("only http and https links are followed")
            found = _get(url, host(url.host), fetch_options)
            if isinstance(found, bytes):
                return found
            url = url.join(found)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise _Failed(f"not a link: {first_line(error)}") from error
    except (httpx.HTTPError, OSError) as error:
        raise _Failed(first_line(error), wait=0) from error
    raise _Failed("too many redirects")


def _get(url: httpx.URL, host: _Host, fetch_options: FetchOptions) -> bytes | str:
    """The content, or where to look instead."""
    client, request = host.route(url)
    with host.turn() as content:
        asked_at, most = time.monotonic(), fetch_options.max_mb * 1e6
        with closing(client.send(request, stream=True)) as response:
            wait = _retry_after(response) if response.status_code in _PASSING else None
            if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
                host.slow_down(asked_at, wait or 0)
            else:
                host.recover(asked_at)
            if response.has_redirect_location:
                return response.headers["location"]
            if response.status_code != httpx.codes.OK:
                host.pause(wait or 0)
                raise _Failed(f"HTTP {response.status_code} {response.reason_phrase}", wait)
            for chunk in response.iter_raw():
                content += chunk
                if max(len(content), int(response.headers.get("content-length", 0))) > most:
                    raise _Failed(f"over the limit of {fetch_options.max_mb:g} MB")
                if time.monotonic() > asked_at + fetch_options.timeout:
                    raise _Failed(f"over the limit of {fetch_options.timeout:g} s")
    return bytes(content)


def _proxy_for(url: httpx.URL) -> str | None:
    """Chosen here by the host's name: httpx would choose by the address that stands in for it."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _client(proxy: str | None, timeout: float) -> httpx.Client:
    headers = {"User-Agent": f"keyout/{version('keyout')}", "Accept-Encoding": "identity"}
    try:
        return httpx.Client(
            headers=headers, timeout=timeout, verify=_certificates(), proxy=proxy, trust_env=False
        )
    except (ValueError, ImportError, httpx.InvalidURL) as error:
        raise KeyoutError(
            f"Can't use the proxy ({first_line(error)}). Check HTTPS_PROXY and HTTP_PROXY."
        ) from error


def _address(name: str, private: bool) -> str:
    found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = sorted((ipaddress.ip_address(own[4][0]) for own in found), key=lambda a: a.version)
    inner = (getattr(address, "ipv4_mapped", None) or address for address in addresses)
    if not private and not all(address.is_global and not address.is_multicast for address in inner):
        raise _Failed(_PRIVATE)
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
    if side is None or is_video(content) or max(photo.size) <= side:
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
