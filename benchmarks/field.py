"""The exports against `identify`, and the server against the command line. Needs Unix."""

import json
import shutil
import subprocess
import tempfile
import threading
import time
import venv
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

import keyout
from benchmarks.common import KEYOUT, run, serving, show, table, timed
from keyout.encoders.embed import embed_all, embed_one
from keyout.options import DeviceOptions

SCRATCH = tempfile.TemporaryDirectory()
HOME = Path(SCRATCH.name)
ALONE = """
import json, sys, pathlib, numpy, identify
own, paths = identify.Identifier(pathlib.Path()), json.load(sys.stdin)
given = [own.decide([vector], {}) for vector in numpy.load("../embeddings.npy")]
json.dump([given, [own.decide([own.embed(path)], {}) for path in paths]], sys.stdout)
"""


@cache
def trained(data: Path) -> Path:
    keyout.train(table(data, "reef-fish/train.csv")).save(HOME / "fish.keyout")
    return HOME / "fish.keyout"


def agreement(name: str, found: list[dict], expected, truth) -> list[object]:
    """How often it is the same answer, and the worst error at any rank."""
    same = [
        (a["answer"], a["rank"]) == b
        for a, b in zip(found, expected.select("answer", "rank").rows(), strict=True)
    ]
    wrong = [
        (own["rank"], own["answer"] != truth[own["rank"]][n])
        for n, own in enumerate(found)
        if own["rank"]
    ]
    tested, errors = Counter(rank for rank, _ in wrong), Counter(rank for rank, bad in wrong if bad)
    return [
        name,
        len(found),
        float(np.mean(same)),
        ", ".join(f"{r} {errors[r]} of {n}" for r, n in tested.most_common()),
    ]


HEADER = "", "photos", "same answer and rank", "wrong"


def onnx(data: Path) -> None:
    """The ONNX export, in an environment with nothing but ONNX Runtime and Pillow"""
    test, model = table(data, "reef-fish/test.csv"), keyout.load(trained(data))
    size = sum(keyout.export(model, HOME / "onnx")["files"].values())
    np.save(
        HOME / "embeddings.npy",
        embed_all(model.bundle.encoders, test["image"], DeviceOptions()).vectors,
    )
    venv.create(HOME / "clean", with_pip=True)
    python, paths = HOME / "clean/bin/python", json.dumps(test["image"].to_list())
    subprocess.run([python, "-m", "pip", "-q", "install", "onnxruntime", "pillow"], check=True)
    found = json.loads(
        subprocess.check_output(
            [python, "-E", "-c", ALONE], input=paths, text=True, cwd=HOME / "onnx"
        )
    )
    names, expected = ("from the same embeddings", "from the files"), model.identify(test)
    show(HEADER, (agreement(*own, expected, test) for own in zip(names, found, strict=True)))
    print(f"\nThe folder has {size / 1e6:.1f} MB.")


def browser(data: Path) -> None:
    """The web export in Chromium, with every fourth photo stored on its side"""
    from playwright.sync_api import sync_playwright

    test = table(data, "reef-fish/test.csv").sample(100, seed=0)
    paths, exif = test["image"].to_list(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for number in range(0, len(paths), 4):
        turned = Image.open(paths[number]).convert("RGB").rotate(90, expand=True)
        paths[number] = str(HOME / f"{number}.jpg")
        turned.save(paths[number], quality=95, exif=exif)
    keyout.export(trained(data), HOME / "web", format="web")
    quiet = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(quiet, directory=HOME / "web"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.get_by_text("with or without a signal").wait_for(timeout=120_000)
        page.set_input_files("#files", paths)
        start = time.perf_counter()
        page.click("#identify")
        page.locator("article").nth(len(paths) - 1).wait_for(timeout=600_000)
        seconds = (time.perf_counter() - start) / len(paths)
        cards = (
            "(cards) => cards.map((own) => [own.firstChild.textContent, "
            "own.querySelector('.answer th')?.textContent])"
        )
        shown = page.eval_on_selector_all("article", cards)
    found = [{"answer": name.replace("Unknown", "unknown"), "rank": rank} for name, rank in shown]
    show(HEADER, [agreement("in the browser", found, keyout.identify(trained(data), paths), test)])
    print(f"\nA photo takes {seconds:.2f} s.")


def server(data: Path) -> None:
    """The server, with its clients on the same two cores"""
    paths, model = table(data, "reef-fish/test.csv")["image"][:600].to_list(), trained(data)
    photos, encoders = (
        [Path(path).read_bytes() for path in paths],
        keyout.load(model).bundle.encoders,
    )
    command = [*KEYOUT, "identify", model, *paths, "-o", HOME / "a.csv"]
    by_command = len(paths) / timed(command, HOME / "empty")[0]

    def milliseconds(work) -> float:
        times = [(time.perf_counter(), work(photo), time.perf_counter()) for photo in photos[:50]]
        return 1000 * float(np.median([end - start for start, _, end in times]))

    with serving(model) as (process, client), ThreadPoolExecutor(16) as pool:

        def ask(content: bytes) -> int:
            return client.post("/identify", files={"photos": ("a.jpg", content)}).status_code

        lone, bare = milliseconds(ask), milliseconds(partial(embed_one, encoders, exif=False))
        start = time.perf_counter()
        assert set(pool.map(ask, photos)) == {200}
        by_server = len(photos) / (time.perf_counter() - start)
        print(
            f"16 clients: {by_server:.1f} photos a second, against {by_command:.1f} by the command."
        )
        print(f"A lone request: {lone:.0f} ms, against {bare:.0f} ms for decoding and the encoder.")

        mixed = [
            [photo, photo[:2000], b"", photo[::-1]][n % 4] for n, photo in enumerate(photos[:499])
        ]
        statuses, memory = Counter(), []
        for _ in range(10):
            statuses.update(pool.map(ask, [*mixed, bytes(40_000_000)]))
            memory.append(round(process.memory_info().rss / 2**20))
        print(f"5,000 requests: {dict(statuses)}. Megabytes after each 500: {memory}")


if __name__ == "__main__":
    run(onnx, browser, server)
