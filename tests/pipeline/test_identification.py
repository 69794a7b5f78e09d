import json
import tracemalloc

import numpy as np
import onnx
import polars as pl
import pytest

import keyout
from keyout.encoders.embed import embed
from keyout.inputs.readers import read
from keyout.options import InputOptions
from keyout.runtime import Session
from tests import tiny


@pytest.fixture(scope="module")
def event(small_model, new_squares):
    """Six clear photos of four species, as one observation."""
    answers = keyout.identify(small_model, new_squares)
    clearest = new_squares.with_columns(answers["confidence"]).sort(
        "confidence", descending=True, nulls_last=True
    )
    counts = zip(tiny.SPECIES, (3, 1, 1, 1), strict=False)
    photos = pl.concat(clearest.filter(species=name).head(count) for name, count in counts)
    return photos.sample(fraction=1, shuffle=True, seed=0).with_columns(observation=pl.lit("e"))


def test_the_table_has_one_row_for_an_event_and_lists_its_other_species(small_model, event):
    (row,) = keyout.identify(small_model, event).to_dicts()
    assert row["answer"] == tiny.SPECIES[0]
    assert set(row["also"].split("; ")) == set(tiny.SPECIES[1:4])


@pytest.mark.parametrize(("format", "key"), [("dwc", "occurrenceID"), ("camtrap", "observationID")])
def test_each_species_of_an_event_gets_a_record(small_model, event, tmp_path, format, key):
    event = event.with_columns(timestamp=pl.lit("2024-05-01T10:00:00Z"))
    keyout.identify(small_model, event, output=tmp_path / "a.csv", format=format)
    records = pl.read_csv(tmp_path / "a.csv")
    assert sorted(records["scientificName"]) == sorted(tiny.SPECIES[:4])
    assert records[key].n_unique() == 4


def test_each_photo_of_an_event_is_under_its_own_species(small_model, event, tmp_path):
    keyout.identify(small_model, event, output=tmp_path / "a.json", sort_into=tmp_path / "sorted")
    written = json.loads((tmp_path / "a.json").read_text())
    codes = (own["detections"][0]["classifications"][0][0] for own in written["images"])
    assert [written["classification_categories"][code] for code in codes] == list(event["species"])
    placed = {(path.parent.name, path.name) for path in (tmp_path / "sorted").rglob("*.png")}
    assert placed == {
        (name, image.rpartition("/")[2]) for name, image in event["species", "image"].rows()
    }


def test_kept_columns_stay_with_their_rows_after_a_mixed_event(small_model, event, new_squares):
    later = new_squares.head(2).with_columns(observation=pl.Series(["f", "g"]))
    photos = pl.concat([event.drop("confidence"), later]).with_columns(tag="observation")
    answers = keyout.identify(small_model, photos, keep="tag")
    assert answers["observation", "tag"].rows() == [("e", "e"), ("f", "f"), ("g", "g")]


def test_memory_grows_in_proportion_to_the_frames_of_one_observation(small_model, new_squares):
    predictor = keyout.load(small_model).predictor()
    photos = list(embed(predictor.model.encoders, new_squares["image"]))

    def peak(frames):
        rows = np.arange(frames) % len(photos)
        dataset = read(new_squares[rows].with_columns(observation=0), InputOptions())
        predictor.embed = lambda _, sources, exif: (
            photos[row] for row, _ in zip(rows, sources, strict=True)
        )
        tracemalloc.start()
        (batch,) = predictor.score(dataset)
        assert len(predictor.predict(batch).records.members) == len(tiny.SPECIES)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(20_000) < 12 * peak(2_000) < 100e6


def test_running_out_of_memory_is_not_taken_for_a_damaged_model():
    graph = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 20]> fill (int64[2] side) => (float[a, b] zeros)'
        "{ zeros = ConstantOfShape(side) }"
    )
    with pytest.raises(MemoryError):
        Session(graph.SerializeToString())({"side": np.array([1 << 24] * 2)})


def test_identify_says_how_many_photos_it_was_trained_on(small_model, squares, new_squares, capsys):
    keyout.identify(small_model, new_squares)
    assert "trained on" not in capsys.readouterr().err
    keyout.identify(small_model, [squares.head(7), new_squares])
    assert "trained on 7 of these 31 photos" in capsys.readouterr().err
