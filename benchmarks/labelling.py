"""Labelling from nothing, by a simulated person who knows every photo's true name."""

import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import keyout
from benchmarks.common import KEYOUT, run, show, table
from keyout.active.choice import most_useful, plan
from keyout.active.learner import OPEN, LabellingState, guess
from keyout.active.names import Names
from keyout.active.observations import Looker, Sighting
from keyout.active.session import LabellingSession
from keyout.arrays import Ints
from keyout.files import Writer
from keyout.heads.classifier import Classifier, HeadSettings
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers import read
from keyout.inputs.sample import Sample
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.options import InputOptions
from keyout.web.review import Review
from keyout.web.screens import Verdict

SETS = {
    "birds": (("birds/train.csv", "birds/test.csv"), "label"),
    "camera-traps": (("camera-traps/labels.csv",), "label"),
    "reef-fish": (("reef-fish/test.csv", "reef-fish/unseen.csv"), "species"),
}
SEEDS, STEPS, GOAL = 5, 50, 0.95


def truth_of(data: Path, name: str) -> pl.DataFrame:
    files, column = SETS[name]
    photos = pl.concat(table(data, file) for file in files).rename({column: "truth"})
    return photos.select(pl.col("^(image|observation|truth)$"))


@cache
def embedded(data: Path, name: str) -> tuple[LabellingState, Ints]:
    """With no label yet; and each observation's true class."""
    photos = truth_of(data, name)
    dataset = read(photos.drop("truth"), InputOptions())
    session = LabellingSession(dataset, Names(()))
    order = np.random.default_rng(0).permutation(len(session.rows))
    session.add(list(Looker.of(None, {})(dataset, order)))
    names = photos["truth"].gather([rows[0] for rows in session.rows])
    return session.evidence(), names.rank("dense").to_numpy().astype(int) - 1


def labels_needed(start: LabellingState, truth: Ints, choose: Callable, predict: Callable) -> float:
    """The share to label, a fiftieth at a time, until labels and guesses reach the goal."""
    labels = start.labels.copy()
    evidence = LabellingState(start.points, labels, start.hints)
    while True:
        chosen = choose(evidence, len(truth) // STEPS)
        labels[chosen] = truth[chosen]
        if np.all(labels >= 0) or np.mean(predict(evidence) == truth) >= GOAL:
            return float(np.mean(labels >= 0))


def self_trained(evidence: LabellingState) -> Ints:
    guesses = guess(evidence, wanted=np.flatnonzero(evidence.labels == OPEN))
    final = evidence.labels.copy()
    final[guesses.numbers] = guesses.classes[:, 0]
    return final


def from_labels_alone(evidence: LabellingState) -> Ints:
    points, labels = (
        evidence.points / np.linalg.norm(evidence.points, axis=1)[:, None],
        evidence.labels,
    )
    names = Taxonomy.of(["class"], [(f"{own:09}",) for own in range(labels.max() + 1)])
    known = points[labels >= 0]
    classifier = Classifier.fit(known, known[:, :0], labels[labels >= 0], names, HeadSettings())
    return np.where(labels >= 0, labels, classifier(points, points[:, :0])[0].argmax(axis=1))


def one_by_one(data: Path) -> None:
    """The share to label one by one until 95% of all observations are right"""

    def row(name: str) -> list[object]:
        start, truth = embedded(data, name)
        seeds = range(1 if name == "reef-fish" else SEEDS)

        def mean(chooser: Callable, predict: Callable) -> float:
            return float(np.mean([labels_needed(start, truth, chooser(s), predict) for s in seeds]))

        def useful(seed: int) -> Callable:
            return lambda evidence, count: most_useful(evidence, count, seed)

        def at_random(seed: int) -> Callable:
            rng = np.random.default_rng(seed)
            return lambda own, count: rng.permutation(np.flatnonzero(own.labels == OPEN))[:count]

        ways = (useful, self_trained), (at_random, self_trained), (at_random, from_labels_alone)
        return [name, len(truth), truth.max() + 1, *(mean(*way) for way in ways)]

    header = "set", "observations", "classes", "Keyout's order", "random", "random, labels alone"
    show(header, map(row, SETS))


def groups(data: Path) -> None:
    """How often the groups of look-alikes among the first 30 screens mix species"""

    def row(name: str) -> list[object]:
        start, truth = embedded(data, name)
        labels, refused, strays, sizes = start.labels.copy(), {}, [], []
        for turn in range(30):
            question = plan(
                guess(LabellingState(start.points, labels, start.hints, refused), turn), turn
            )[0]
            numbers = np.array(question.numbers)
            same = truth[numbers] == np.bincount(truth[numbers]).argmax()
            labels[numbers[same]] = truth[numbers[same]]
            refused |= {own: {truth[numbers[same][0]]} for own in numbers[~same].tolist()}
            if question.kind == "alike":
                strays.append(np.sum(~same))
                sizes.append(len(same))
        return [name, len(sizes), float(np.mean(np.array(strays) > 0)), sum(strays) / sum(sizes)]

    show(("set", "groups", "mixed", "photos to take out"), map(row, SETS))


def in_the_page(data: Path) -> None:
    """Clicks and key presses to label all of birds in Chromium, and to finish"""
    from playwright.sync_api import sync_playwright

    photos = truth_of(data, "birds")
    truth = {Path(image).name: name for image, name in photos.select("image", "truth").rows()}
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        command = [*KEYOUT, "label", data.absolute() / "birds/images", "--port", "0"]
        with subprocess.Popen(command, cwd=home, stderr=subprocess.PIPE, text=True) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.set_default_timeout(600_000)
                page.goto(next(line for line in server.stderr if "Open " in line).split()[1])
                actions = Counter(label_all(page, truth))
                page.get_by_text("Finished.", exact=True).wait_for()
            finally:
                server.kill()
        final = pl.read_csv(Path(home) / "reviewed-answers.csv").select("image", "answer").rows()
        (figures,) = keyout.load(Path(home) / "reviewed.keyout").estimate["ranks"].values()
    right = float(np.mean([truth[Path(image).name] == answer for image, answer in final]))
    header = "actions", *actions, "labels right", "the model answers", "of those, wrong"
    show(
        header, [[actions.total(), *actions.values(), right, figures["answered"], figures["error"]]]
    )


def label_all(page, truth: dict[str, str]) -> Iterator[str]:
    """Work through the screens as they come, and yield the kind of each action."""
    while True:
        page.locator("body[aria-busy=false] :is(.photo, #steps button)").first.wait_for()
        tiles = page.locator(".photo")
        names = [
            truth[Path(own).name] for own in tiles.evaluate_all("all => all.map(t => t.title)")
        ]
        if not names:
            page.keyboard.press("Enter")
            yield "keys"
            return
        commonest = Counter(names).most_common(1)[0][0]
        for place in np.flatnonzero(np.array(names) != commonest).tolist():
            tiles.nth(place).click()
            yield "taken out"
        offered = page.locator("#keys button").evaluate_all(
            "all => all.map(b => [b.lastChild.data.replace('Yes, ', ''), b.firstChild.innerText])"
        )
        if key := dict(reversed(offered)).get(commonest):
            page.keyboard.press(key)
            yield "keys"
        else:
            page.keyboard.type(commonest + "\n")
            yield "names typed"
        page.locator("body[aria-busy=false]").wait_for()
        if page.locator("#status.question").count():  # it is close to another name, and is new
            page.keyboard.press(str(page.locator("#keys button").count()))
            yield "keys"


class _Synthetic(Looker):
    """Embeddings of 30 classes, in place of those of 100,000 photos."""

    def __call__(self, dataset: Dataset, order: Ints) -> Iterator:
        rng = np.random.default_rng(0)
        centres = rng.normal(size=(30, 384))
        for number in order.tolist():
            vector = centres[number % 30] + rng.normal(size=384)
            yield Sighting(number, [dataset.samples[number]]), vector.astype(np.float32)


def at_scale(_: Path) -> None:
    """Milliseconds to save a decision and to get the next screen, by the size of the job"""

    def row(size: int, decided: int) -> list[object]:
        with tempfile.TemporaryDirectory() as home:
            dataset = Dataset([Sample(f"{home}/{n}.jpg", f"{n}.jpg") for n in range(size)])
            earlier = pl.DataFrame({"image": dataset.images[:decided]}).with_columns(
                species=pl.format("kind {}", pl.int_range(decided) % 30), reviewed_as=pl.lit("one")
            )
            earlier.write_csv(file := Path(home) / "reviewed.csv")
            table = Writer("label").claim(file, lambda _: True)
            review = Review(dataset, _Synthetic.of(None, {}), table, lambda _: [])
            with closing(review.queue):
                review.queue.start()
                while review.progress().embedded < size or not review.screen().tiles:
                    time.sleep(0.5)
                times = np.array([one_round(review) for _ in range(31)][1:]) * 1000
        return [
            f"{size:,}",
            f"{decided:,}",
            *map(round, np.median(times, 0)),
            round(times[:, 1].max()),
        ]

    def one_round(review: Review) -> tuple[float, float]:
        start = time.perf_counter()
        while not (tiles := review.screen().tiles):
            pass
        review.progress()
        shown = time.perf_counter()
        time.sleep(0.5)  # the person looks
        name, looked = f"kind {int(Path(tiles[0].name).stem) % 30}", time.perf_counter()
        review.decide(Verdict("name", {own.id: own.seen for own in tiles}, name, as_typed=True))
        return time.perf_counter() - looked, shown - start

    sizes = (5000, 300), (100_000, 300), (100_000, 50_000)
    header = "photos", "decided already", "decision", "next screen", "slowest screen"
    show(header, (row(*own) for own in sizes))


if __name__ == "__main__":
    run(one_by_one, groups, in_the_page, at_scale)
