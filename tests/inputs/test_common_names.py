import polars as pl
import pytest
from PIL import Image

from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.labels.targets import read_labels
from keyout.options import InputOptions, TrainOptions

LABELS = ["American crow", "fish crow", "Raven", "mallard"]
TABLES = [
    "common_name,scientificName,family\n"
    "American Crow,Corvus brachyrhynchos,Corvidae\nFish Crow,Corvus ossifragus,Corvidae\n"
    "Common Raven; Raven,Corvus corax,Corvidae\nMallard,Anas platyrhynchos L. 1758,Anatidae\n",
    "Common name,Family,Genus,Species\n"
    "american_crow,Corvidae,Corvus,brachyrhynchos\nfish_crow,Corvidae,Corvus,ossifragus\n"
    "raven,Corvidae,Corvus,corax\nmallard,Anatidae,Anas,platyrhynchos\n",
    *(
        f"{heading},genus,family\nAmerican crow,Corvus,Corvidae\nfish crow,Corvus,Corvidae\n"
        "Raven,Corvus,Corvidae\nmallard,Anas,Anatidae\n"
        for heading in ("label", "species", "name")
    ),
    "taxonID,parentNameUsageID,scientificName,taxonRank,vernacularName\n"
    "1,,Corvidae,family,crows\n2,1,Corvus,genus,\n3,2,Corvus corax,species,raven\n"
    "4,2,Corvus ossifragus,species,fish crow\n5,2,Corvus brachyrhynchos,species,American crow\n"
    "6,,Anatidae,family,\n7,6,Anas platyrhynchos,species,mallard\n",
]


def labels_under(taxonomy, folder):
    (folder / "taxa.csv").write_text(taxonomy)
    for number in range(len(LABELS)):
        Image.new("RGB", (32, 32), (60 * number, 0, 0)).save(folder / f"{number}.png")
    images = [f"{number}.png" for number in range(len(LABELS))]
    pl.DataFrame({"image": images, "label": LABELS}).write_csv(folder / "photos.csv")
    options = InputOptions(taxonomy=folder / "taxa.csv")
    dataset = read_labelled([folder / "photos.csv"], options, None, None)
    return read_labels(dataset, options, TrainOptions()).targets[0].taxonomy, dataset.notes


@pytest.mark.parametrize("table", TABLES)
def test_common_names_get_their_higher_ranks_and_stay_as_the_user_wrote_them(table, tmp_path):
    taxonomy, notes = labels_under(table, tmp_path)
    crows = {("Corvidae", "Corvus", name) for name in LABELS[:3]}
    assert set(taxonomy.tips) == crows | {("Anatidae", "Anas", "mallard")}
    assert not any("lacks" in note for note in notes)


def test_a_family_is_enough_and_a_name_with_two_meanings_goes_with_the_others(tmp_path):
    table = (
        "common_name,family\namerican crow,Corvidae\nfish crow,Corvidae\nmallard,Anatidae\n"
        "raven,Corvidae\nraven,Hemitripteridae\n"
    )
    taxonomy, _ = labels_under(table, tmp_path)
    assert {("Corvidae", "Raven"), ("Anatidae", "mallard")} < set(taxonomy.tips)


def test_a_common_name_that_is_also_a_genus_stays_a_species(tmp_path):
    table = "common_name,scientificName\nfish crow,Corvus ossifragus\nraven,Raven corax\n"
    taxonomy, notes = labels_under(table, tmp_path)
    assert ("Raven", "Raven") in taxonomy.tips
    assert any("lacks" in note and "mallard" in note for note in notes)
