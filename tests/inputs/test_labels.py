import numpy as np
import pandas as pd
import pytest

from keyout.errors import KeyoutError
from keyout.inputs.checklist import read_checklist
from keyout.inputs.context import context_columns
from keyout.inputs.labels.targets import read_labels
from keyout.inputs.readers import read
from keyout.options import InputOptions, TrainOptions

FISH = ["Esox lucius", "Perca fluviatilis", "Salmo trutta"]


def dataset(**columns):
    return read(pd.DataFrame(columns).assign(image=b"x"), InputOptions())


def labels(traits=(), **columns):
    return read_labels(dataset(**columns), InputOptions(), TrainOptions(traits=traits))


def test_a_label_column_with_a_genus_among_its_species_trains_both_ranks():
    (target,) = labels(label=[*FISH, "Salmo", "Salmo sp."]).targets
    assert target.taxonomy.counts == {"genus": 3, "species": 3}
    assert target.tips[3] == target.tips[4]


def test_a_row_of_nothing_but_na_has_no_label():
    (target,) = labels(genus=["Esox", "Perca", "NA"], species=[*FISH[:2], "NA"]).targets
    assert target.taxonomy.counts == {"genus": 2, "species": 2}


def test_all_takes_no_place_path_or_empty_column():
    found = labels(
        ("all",),
        sex=["male", "female", "NA"] * 2,
        country=["NA", "ZA"] * 3,
        gps_lat=np.linspace(50, 51, 6),
        original=[f"/home/x/{n}.jpg" for n in range(6)],
        notes=[""] * 6,
    )
    assert found.traits.names == ["sex", "country"]
    assert [target.taxonomy.names for target in found.targets] == [
        [["female", "male"]],
        [["NA", "ZA"]],
    ]


@pytest.mark.parametrize("values", [["empty", "full", "full"], ["yes", "no", "no"]])
def test_a_trait_that_conflicts_within_an_observation_is_pointed_at(values):
    with pytest.raises(KeyoutError, match=r"row \d, column 'stomach'.*contradicts"):
        labels(("stomach",), stomach=values, observation=[1, 1, 2])


def test_an_observation_has_the_tags_of_all_its_photos():
    tags = [np.array(["a"]), np.array(["b"]), np.array(["a"])]
    flags = labels(("tags",), tags=tags, observation=[1, 1, 2]).traits.flags
    np.testing.assert_equal(flags, {"a": [1, 1, 1], "b": [1, 1, 0]})


def test_coordinates_under_any_name_are_never_kept_as_they_are():
    data = dataset(gps_lat=[55.123], gps_lon=[12.654], spot=["55.1234, 12.6543"])
    assert [column.kind for column in context_columns(data, ["gps_lat", "gps_lon"])] == ["place"]
    with pytest.raises(KeyoutError, match="seems to hold coordinates"):
        context_columns(data, ["spot"])


@pytest.mark.parametrize(
    ("text", "region"),
    [
        ("Salmo trutta\nEsox lucius Linnaeus, 1758\n", None),
        ("Salmo trutta,Brown trout\nEsox lucius,Pike\n", None),
        (
            "genus,species,notes\nSalmo,Salmo trutta,\nPerca,Perca flavescens,\nEsox,Esox lucius,",
            None,
        ),
        ('species,north\n"Perca fluviatilis Linnaeus, 1758",0\nEsox lucius,NA\n', "north"),
    ],
)
def test_checklists_in_any_usual_form_rule_out_the_same_species(tmp_path, text, region):
    (tmp_path / "list.csv").write_text(text)
    taxonomy = labels(species=FISH).targets[0].taxonomy
    found = read_checklist(tmp_path / "list.csv", region, taxonomy, dataset(species=FISH))
    assert found.allowed.tolist() == [[True, False, True]]
