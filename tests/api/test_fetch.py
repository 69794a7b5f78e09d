"""Against a loopback server of the test's own."""

import io
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from PIL import ExifTags, Image

import keyout
from keyout.data import download
from keyout.data.photos import Photo
from keyout.data.readers import read
from keyout.options import Layout


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, times = self.path[1:], self.server.asked[self.path[1:]]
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


def links(server, folder, names):
    addresses = [f"http://127.0.0.1:{server.server_port}/{name}" for name in names]
    columns = {"id": range(len(names)), "taxon_id": 1, "image_url": addresses, "license": "CC-BY"}
    pl.DataFrame(columns | {"scientific_name": "Salmo trutta"}).write_csv(folder / "t.csv")
    return folder / "t.csv"


def test_photos_come_at_the_rate_once_and_are_then_found_from_the_table_or_the_folder(
    run, server, tmp_path
):
    table = links(server, tmp_path, ["1.jpg", "2.jpg", "3.jpg", "2.jpg"])
    with pytest.raises(keyout.KeyoutError, match="keyout fetch"):
        read(table, Layout())
    for _ in range(2):
        run("fetch", table, "--private", "--rate", "5", "--max-side", "100")
    times = sorted(time for own in server.asked.values() for time in own)
    assert len(times) == 3
    assert times[2] - times[0] > 0.3
    for dataset in (read(table, Layout()), read(tmp_path / "t-photos", Layout())):
        photo = Photo(dataset.sources[0])
        assert (photo.size, photo.capture().camera) == ((50, 100), "Acme")
        assert dataset.cells["license"].to_list() == ["CC-BY"] * 4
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
    assert read(tmp_path / "all", Layout()).observations.tolist() == [0, 1]
