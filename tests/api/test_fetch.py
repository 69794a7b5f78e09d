"""Against a loopback server of the test's own."""

import io
import os
import socket
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from PIL import ExifTags, Image

import keyout
from keyout.inputs.readers import read
from keyout.media import allowance, download
from keyout.media.photos import Photo
from keyout.options import InputOptions


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/")  # as a proxy, it is asked for a whole link
        times = self.server.asked[name]
        times.append(time.monotonic())
        exif, stream = Image.Exif(), io.BytesIO()
        exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Make] = 6, "Acme"
        Image.new("RGB", (400, 200), "red").save(stream, "JPEG", exif=exif)
        status, headers, body = {
            "gone": (404, {}, b""),
            "page": (200, {}, b"<html>Please log in</html>"),
            "huge": (200, {}, bytes(3_000_000)),
            "moved": (302, {"Location": "/1.jpg"}, b""),
            "loop": (302, {"Location": "/loop"}, b""),
            "file": (302, {"Location": "file:///nothing"}, b""),
            "busy": (429, {"Retry-After": "1"}, b"") if len(times) == 1 else None,
        }.get(name) or (200, {}, stream.getvalue())
        if name.startswith("never") or (name == "often" and len(times) < 3):
            status, body = 429, b""
        if name.endswith(".big"):
            body += bytes(100_000)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        try:
            for start in range(0, len(body), 100 if name == "slow" else 10**6):
                self.wfile.write(body[start : start + (100 if name == "slow" else 10**6)])
                time.sleep(0.2 * (name == "slow"))
        except OSError:
            pass

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.asked = defaultdict(list)
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


@pytest.fixture(autouse=True)
def _cut_off(monkeypatch, tmp_path):
    """No name is looked up outside, and none but `photos.test` is known."""
    real = socket.getaddrinfo

    def look_up(name, *rest, **named):
        if name not in ("127.0.0.1", "photos.test"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for name in [own for own in os.environ if own.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KEYOUT_STATE", str(tmp_path / "state"))


@pytest.fixture
def proxy(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{server.server_port}")
    return server


def links(server, folder, names):
    home = f"http://127.0.0.1:{server.server_port}/"
    addresses = [name if "://" in name else home + name for name in names]
    columns = {"id": range(len(names)), "taxon_id": 1, "image_url": addresses, "license": "CC-BY"}
    pl.DataFrame(columns | {"scientific_name": "Salmo trutta"}).write_csv(folder / "t.csv")
    return folder / "t.csv"


def test_photos_come_at_the_rate_once_and_are_then_found_from_the_table_or_the_folder(
    run, server, tmp_path
):
    table = links(server, tmp_path, ["1.jpg", "2.jpg", "3.jpg", "2.jpg"])
    with pytest.raises(keyout.KeyoutError, match="keyout fetch"):
        read(table, InputOptions())
    for _ in range(2):
        run("fetch", table, "--private", "--rate", "5", "--max-side", "100")
    times = sorted(time for own in server.asked.values() for time in own)
    assert len(times) == 3
    assert times[2] - times[0] > 0.3
    for dataset in (read(table, InputOptions()), read(tmp_path / "t-photos", InputOptions())):
        photo = Photo(dataset.sources[0])
        assert (photo.size, photo.capture().camera) == ((50, 100), "Acme")
        assert dataset.cells["record_license"].to_list() == ["CC-BY"] * 4
        assert (dataset.lineages[0], dataset.has_observations) == (("Salmo trutta",), True)


def test_each_failure_has_its_reason_and_retry_after_is_honoured(server, tmp_path):
    reasons = {
        "busy": None,
        "moved": None,
        "gone": "HTTP 404",
        "page": "not a photo",
        "huge": "limit of 1 MB",
    }
    reasons |= {"slow": "limit of 1 s", "loop": "too many redirects", "file": "only http and https"}
    found = keyout.fetch(
        links(server, tmp_path, reasons), private=True, rate=1000, max_mb=1, timeout=1
    )
    for problem, reason in zip(found["problem"], reasons.values(), strict=True):
        assert reason in problem if reason else problem is None
    assert server.asked["busy"][1] - server.asked["busy"][0] >= 1
    assert len(server.asked["gone"]) == 1
    assert (
        len(list(tmp_path.rglob("*.jpg")))
        == len(pl.read_csv(tmp_path / "t-photos/fetched.csv"))
        == 2
    )
    assert len(pl.read_csv(tmp_path / "t-photos/failed.csv")) == 6


def test_a_private_address_is_not_asked_unless_allowed(server, tmp_path):
    assert "--private" in keyout.fetch(links(server, tmp_path, ["1.jpg"]))["problem"][0]
    assert not server.asked


def test_a_redirect_is_checked_like_the_first_address(server, tmp_path, monkeypatch):
    real, calls = download._address, []
    monkeypatch.setattr(
        download,
        "_address",
        lambda name, _: real(name, private=not calls.append(1) and len(calls) == 1),
    )
    assert "--private" in keyout.fetch(links(server, tmp_path, ["moved"]), rate=1000)["problem"][0]
    assert list(server.asked) == ["moved"]


def test_a_second_table_adds_to_the_folder(server, tmp_path):
    for name in ("1.jpg", "2.jpg"):
        keyout.fetch(links(server, tmp_path, [name]), output=tmp_path / "all", private=True)
    assert read(tmp_path / "all", InputOptions()).observations.tolist() == [0, 1]


def test_a_proxy_gets_the_names_that_only_it_can_look_up_but_no_private_one(proxy, tmp_path):
    hosts = ["outside.test", "photos.test", "127.0.0.1", "intranet", "scans.internal"]
    found = keyout.fetch(links(proxy, tmp_path, [f"http://{host}/1.jpg" for host in hosts]))
    assert found["problem"].str.contains("--private").to_list() == [None, True, True, True, True]
    assert list(proxy.asked) == ["http://outside.test/1.jpg"]


def test_a_host_that_is_exempt_from_the_proxy_is_asked_directly(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "photos.test")
    link = f"http://photos.test:{proxy.server_port}/1.jpg"
    keyout.fetch(links(proxy, tmp_path, [link]), private=True)
    assert list(proxy.asked) == ["1.jpg"]


def test_a_429_with_no_retry_after_slows_every_request_to_that_host(server, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "_FIRST_PAUSE", 0.01)
    names = [f"never{number}" for number in range(40)]
    found = keyout.fetch(links(server, tmp_path, names), private=True, rate=50)
    times = sorted(time for own in server.asked.values() for time in own)
    assert download._MOST_REFUSALS <= len(times) < 20
    assert times[-1] - times[0] > 1.2  # the gaps double from 0.04 s
    assert found["problem"].str.contains("try again later").all()


def test_a_host_that_relents_is_asked_again(server, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "_FIRST_PAUSE", 0.7)
    found = keyout.fetch(links(server, tmp_path, ["often"]), private=True, rate=1000)
    first, second, third = server.asked["often"]
    assert (second - first >= 0.7, third - second >= 1.4, found["problem"][0]) == (True, True, None)


def from_inaturalist(proxy, folder, count):
    hosts = "static.inaturalist.org", "inaturalist-open-data.s3.amazonaws.com"
    return links(proxy, folder, [f"http://{hosts[n % 2]}/{n}.big" for n in range(count)])


def test_the_days_limit_holds_across_runs_and_ends_a_day_later(proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(allowance, "INATURALIST", allowance.Allowance("iNaturalist", 1e9, 1.1e6))
    table, now = from_inaturalist(proxy, tmp_path, 15), allowance._minute()
    for later, expected in ((0, 10), (23 * 60, 10), (25 * 60, 15)):
        monkeypatch.setattr(allowance, "_minute", lambda at=now + later: at)
        for _ in range(3):
            found = keyout.fetch(table, rate=1000, max_mb=0.11)
        assert len(proxy.asked) == expected
        assert found["problem"].str.contains("GB a day: run this again in").sum() == 15 - expected


def test_the_hours_limit_is_waited_out(proxy, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(allowance, "INATURALIST", allowance.Allowance("iNaturalist", 0.45e6, 1e9))
    monkeypatch.setattr(
        allowance, "_minute", lambda: int(time.monotonic() * 60)
    )  # an hour a second
    monkeypatch.setattr(download, "_POLL", 0.05)
    found = keyout.fetch(from_inaturalist(proxy, tmp_path, 9), rate=1000, max_mb=0.11)
    times = sorted(time for own in proxy.asked.values() for time in own)
    assert found["problem"].null_count() == 9
    assert all(fifth - first >= 1 for first, fifth in zip(times, times[4:], strict=False))
    assert "GB an hour" in capsys.readouterr().err


def test_an_edited_list_of_credits_is_not_replaced(server, tmp_path):
    table = links(server, tmp_path, ["1.jpg"])
    keyout.fetch(table, private=True)
    fetched = tmp_path / "t-photos/fetched.csv"
    fetched.write_text(fetched.read_text().replace("trutta", "salar"))
    with pytest.raises(keyout.KeyoutError, match="--overwrite"):
        keyout.fetch(table, private=True)
    keyout.fetch(table, private=True, overwrite=True)
    assert "trutta" in fetched.read_text()
