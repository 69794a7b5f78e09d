"""Drawn specimens, and one real model trained on them, shared by the whole suite."""

import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import keyout
from keyout.cli import main
from keyout.exporting.runtime import VERSION
from keyout.media.drawings import species_list, write_specimens
from tests import tiny

# The tests run on every core already, and threads that wait by spinning would slow each other.
# This reaches the worker processes, which start after it.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SPECIES = species_list()
UNSEEN = [SPECIES[3], SPECIES[12]]
KNOWN = [species for species in SPECIES if species not in UNSEEN]
RANKS = ("family", "genus", "species")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEYOUT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("KEYOUT_STATE", str(tmp_path_factory.mktemp("state")))
        yield


def as_frame(folder):
    rows = [(str(path), *path.parts[-4:-1]) for path in sorted(folder.rglob("*.jpg"))]
    return pl.DataFrame(rows, ["image", *RANKS], orient="row")


@pytest.fixture(scope="session")
def drawings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawings")
    write_specimens(folder, KNOWN, each=14)
    return folder


@pytest.fixture(scope="session")
def labelled(drawings):
    """The training drawings, as a table."""
    return as_frame(drawings)


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    """Other drawings of every species, the two unseen ones among them."""
    folder = tmp_path_factory.mktemp("fresh")
    write_specimens(folder, SPECIES, each=6, seed=1)
    return as_frame(folder)


@pytest.fixture(scope="session")
def model_file(drawings, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "drawings.keyout"
    keyout.train(drawings, output=path)
    return path


@pytest.fixture(scope="session")
def model(model_file):
    return keyout.load(model_file)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real photo sets are not beside this checkout")
    return folder


@pytest.fixture
def python():
    """Run a new Python process."""

    def run(*arguments, **environment):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | environment,
            timeout=300,
        )

    return run


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """Options under which training takes a second or two."""
    return {"backbone": tiny.save_vit(tmp_path_factory.mktemp("vit")), "folds": 3}


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return tiny.save_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="session")
def squares(tmp_path_factory):
    return tiny.squares(tmp_path_factory.mktemp("squares"), 150)


@pytest.fixture(scope="session")
def new_squares(tmp_path_factory):
    return tiny.squares(tmp_path_factory.mktemp("new-squares"), 24, seed=1)


@pytest.fixture(scope="session")
def small_model(squares, quick, tmp_path_factory):
    """The file of a model of the squares, which knows their common names."""
    path = tmp_path_factory.mktemp("small") / "squares.keyout"
    named = squares.with_columns(common_name="a " + pl.col("species").str.to_lowercase())
    keyout.train(named, **quick).save(path)
    return path


@pytest.fixture(scope="session")
def rich(squares, quick):
    """A model with context of every kind and traits of every kind, and its table."""
    rng, form = np.random.default_rng(0), np.arange(150) // 6 % 2
    table = squares.select(
        "image", label=pl.format("{} {}", "genus", pl.Series(form))
    ).with_columns(
        date=pl.Series([f"2024-{1 + 4 * own + rng.integers(5):02}-15" for own in form]),
        latitude=pl.Series(form + rng.normal(0, 1, 150)).round(3),
        longitude=pl.lit(5.0),
        water=pl.Series(np.where(form + rng.normal(0, 0.6, 150) > 0.5, "Salt", "fresh")),
        depth=pl.Series(form + rng.normal(0, 1, 150)).round(2),
        tone=squares["genus"],
        red=(squares["genus"] == "Rubra").cast(pl.Int8),
        size=pl.int_range(pl.len()) % 6,
    )
    options = {
        "context": "date,latitude,longitude,water,depth",
        "traits": "tone,red,size",
        "fusion": "prior",
    }
    return keyout.train(table, **options, **quick), table


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    expect.set_options(timeout=30_000)  # other tests may have every core
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A phone-sized page, on which any error of a script or a policy fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "console", lambda line: "Content Security" in line.text and errors.append(line.text)
        )
        yield page
    assert not errors


@pytest.fixture
def run(capsys):
    """Run a command in this process."""

    def command(*arguments):
        main(list(map(str, arguments)))
        return capsys.readouterr()

    return command


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    if not (npm := shutil.which("npm")):
        pytest.skip("npm is not on the PATH")
    folder = tmp_path_factory.mktemp("npm")
    subprocess.run(
        [npm, "pack", f"onnxruntime-web@{VERSION}"], cwd=folder, check=True, capture_output=True
    )
    return next(folder.glob("*.tgz"))


@pytest.fixture
def host():
    """Serve a folder as any static host would. Gives the server and its address."""
    servers = []

    def start(folder):
        handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return servers[-1], f"http://127.0.0.1:{servers[-1].server_port}/"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def serve(tmp_path):
    """Start `keyout serve` or `label` on a free port. Gives its process, and its address."""
    started = []

    def start(*arguments, port=0, verb="serve"):
        command = [sys.executable, "-m", "keyout", verb, "--port", port, *arguments]
        started.append(
            subprocess.Popen(
                list(map(str, command)), cwd=tmp_path, stderr=subprocess.PIPE, text=True
            )
        )
        lines = []
        for line in started[-1].stderr:
            if line.startswith("Open "):
                return started[-1], line.split()[1]
            lines.append(line)
        raise AssertionError("".join(lines))

    yield start
    for process in started:
        process.kill()
        process.communicate()
