import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest
from fastapi.testclient import TestClient
from opentelemetry import trace

import keyout
from keyout.api import serve as serving
from keyout.threads import Batcher
from keyout.web import guard, server
from keyout.web.app import make_app
from keyout.web.service import Service


@pytest.fixture(scope="module")
def service(small_model):
    return Service(keyout.load(small_model).predictor())


@pytest.fixture
def client(service):
    return TestClient(make_app(service), base_url="http://localhost:8000")


def uploads(table):
    return [("photos", (Path(path).name, Path(path).read_bytes())) for path in table["image"]]


def test_answers_are_those_of_identify_for_concurrent_clients(client, small_model, new_squares):
    with ThreadPoolExecutor(12) as pool:
        replies = list(
            pool.map(
                lambda file: client.post("/identify", files=[file]).json(), uploads(new_squares)
            )
        )
    expected = keyout.identify(small_model, new_squares)
    for (answer,), row in zip(
        (own["answers"] for own in replies), expected.iter_rows(named=True), strict=True
    ):
        assert (answer["answer"], answer["confidence"]) == (
            row["answer"],
            pytest.approx(row["confidence"], abs=1e-3),
        )
        assert answer["alternatives"][0]["name"] == row["best_species"]
        assert (
            answer["photos"][0]["sha256"]
            == hashlib.sha256(Path(row["image"]).read_bytes()).hexdigest()
        )
    assert {"/identify", "/explain", "/health"} <= set(client.get("/openapi.json").json()["paths"])


def test_photos_are_grouped_as_asked_and_a_broken_one_gets_its_reason(client, new_squares):
    files = [*uploads(new_squares[[0, 1, 6]]), ("photos", ("bad.jpg", b"junk"))]
    answers = client.post(
        "/identify", files=files, data={"observation": ["a", "b", "a", "c"]}
    ).json()["answers"]
    assert [(own["best_species"], len(own["photos"])) for own in answers] == [
        ("Rubra rubra", 2),
        ("Rubra aurantia", 1),
        (None, 1),
    ]
    assert "not a photo" in answers[2]["problem"]


def test_bad_requests_are_refused_with_their_cause(client, new_squares, monkeypatch):
    one = uploads(new_squares[:1])
    monkeypatch.setattr(guard, "MAX_PHOTO_BYTES", 50_000)
    monkeypatch.setattr(guard, "MAX_REQUEST_BYTES", 200_000)
    endless = iter(
        [
            b'--b\r\nContent-Disposition: form-data; name="photos"; filename="a"\r\n\r\n',
            bytes(300_000),
        ]
    )
    cases = [
        (422, {}),
        (422, {"files": one, "data": {"context": "{"}}),
        (422, {"files": one, "data": {"context": '{"depth": 3}'}}),
        (422, {"files": one, "data": {"observation": ["a", "b"]}}),
        (413, {"files": one * 33}),
        (413, {"files": [("photos", ("a", bytes(60_000)))]}),
        (413, {"files": [("photos", ("a", bytes(300_000)))]}),
        (413, {"content": endless, "headers": {"content-type": "multipart/form-data; boundary=b"}}),
        (403, {"files": one, "headers": {"host": "example.org"}}),
        (403, {"files": one, "headers": {"origin": "http://localhost:9000"}}),
        (200, {"files": one, "headers": {"origin": "http://localhost:8000"}}),
    ]
    assert [client.post("/identify", **request).status_code for _, request in cases] == [
        own for own, _ in cases
    ]
    assert client.post("/explain", files={"photo": ("a", b"junk")}).status_code == 422
    monkeypatch.setattr(guard, "MAX_WAITING", 0)
    busy = client.post("/identify", files=one)
    assert (busy.status_code, busy.headers["retry-after"], client.get("/health").status_code) == (
        503,
        "2",
        200,
    )


def test_with_a_token_any_name_will_do_but_nothing_is_served_without_it(service):
    client = TestClient(make_app(service, token="secret"), base_url="http://laptop:8000")
    assert [
        client.get(path).status_code for path in ("/", "/model", "/?token=wrong", "/health")
    ] == [401, 401, 401, 200]
    assert client.get("/model", headers={"authorization": "Bearer secret"}).status_code == 200
    assert client.get("/?token=secret").url == "http://laptop:8000/"
    assert client.get("/model").status_code == 200


def test_any_address_but_loopback_gets_a_token(small_model, monkeypatch, capsys):
    real, tokens = serving.listening, []
    monkeypatch.setattr(serving, "listening", lambda _: real(keyout.options.ServeOptions(port=0)))
    monkeypatch.setattr(server, "make_app", lambda *given: tokens.append(given[2]))
    monkeypatch.setattr(server.uvicorn.Server, "run", lambda *_: None)
    for host in ("127.0.0.1", "0.0.0.0"):
        keyout.serve(small_model, host=host)
    assert tokens[0] is None
    assert f"?token={tokens[1]}" in capsys.readouterr().err


def test_requests_that_wait_share_a_batch_and_a_failure_reaches_them_all():
    sizes = []

    def double(items):
        sizes.append(len(items))
        time.sleep(0.05)
        return [2 // item * 0 + 2 * item for item in items]

    batcher = Batcher([double], most=8)
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(batcher, range(1, 21))) == list(range(2, 42, 2))
    assert max(sizes) == 8
    with pytest.raises(ZeroDivisionError):
        batcher(0)
    assert batcher(1) == 2


def test_requests_are_not_reported_to_a_tracer_of_the_host_program(service, monkeypatch):
    tracer = Mock(wraps=trace.NoOpTracerProvider())
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: tracer)
    client = TestClient(make_app(service), base_url="http://localhost:8000")
    assert client.get("/").status_code == 200
    assert not tracer.mock_calls
