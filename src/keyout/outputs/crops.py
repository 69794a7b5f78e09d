"""Save each subject, cut out of its photo, in a folder named after its answer."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from keyout.arrays import Bools
from keyout.encoders.cache import cache_key
from keyout.files import Output, Writer, writing
from keyout.inputs.presence import found_box
from keyout.inputs.sample import BLANK_FRAME, Sample
from keyout.media.photos import Photo
from keyout.media.sources import Source, UnreadablePhoto
from keyout.outputs.sorting import safe_name
from keyout.pipeline.identification import Identifications
from keyout.pipeline.predictor import Predictor
from keyout.progress import say, track
from keyout.regions.stage import locate_all
from keyout.regions.store import get_finder

_QUALITY = 92


def crop_into(
    folder: Path, identified: Identifications, private: Bools, predictor: Predictor, writer: Writer
) -> None:
    """Leave out the `private` rows. A crop has none of its photo's metadata, such as its place.

    Crops that an earlier run made of these photos go, unless someone has edited them.
    """
    subjects = list(_subjects(identified, private, predictor))
    written: set[Path] = set()
    numbers: Counter[str] = Counter()
    for sample, answer in track(iter(subjects), "Cutting out the subjects", len(subjects)):
        numbers[stem := _stem(sample)] += 1
        path = folder / safe_name(answer) / f"{stem}-{numbers[stem]}.jpg"
        if _save(sample.source, path, writer):
            written.add(path)
    stems = set(map(_stem, identified.dataset.samples))
    earlier = (path for path in folder.glob("*/*.jpg") if path.stem.rpartition("-")[0] in stems)
    writer.remove_own([path for path in earlier if path not in written])
    say(f"Saved {len(written):,} crops in {folder}.")


def _subjects(
    identified: Identifications, private: Bools, predictor: Predictor
) -> Iterator[tuple[Sample, str]]:
    """Each box with its answer. For a model of whole photos, the finder draws them now."""
    dataset, answers = identified.dataset, [own["answer"] for own in identified.by_photo()]
    if not (dataset.cropped or predictor.model.finder):
        rows, dataset = locate_all(dataset, replace(predictor.region_tools, finder=get_finder()))
        answers, private = [answers[row] for row in rows], private[rows]
    for sample, answer, hidden in zip(dataset.samples, answers, private, strict=True):
        box = sample.region.box if dataset.cropped else found_box(sample)
        if box and answer and answer.casefold() not in (BLANK_FRAME, "empty") and not hidden:
            yield sample, sample.region.detected or answer


def _stem(sample: Sample) -> str:
    """Cameras reuse file names, so each gets a mark of its path."""
    return f"{safe_name(PureWindowsPath(sample.image).stem)}-{cache_key(sample.image)[:6]}"


def _save(source: Source, path: Path, writer: Writer) -> bool:
    """False if the photo can't be read, or someone else's file is there."""
    try:
        pixels = Photo(source).pixels(lambda size: size)
    except UnreadablePhoto:
        return False
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    file = Output(path, writer)
    if file.refusal():
        return False
    pixels.info.clear()
    with file.open() as stream:
        pixels.save(stream, "JPEG", quality=_QUALITY)
    return True
