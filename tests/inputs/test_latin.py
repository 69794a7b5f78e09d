import polars as pl
import pytest

from keyout.errors import KeyoutError
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.labels.targets import read_labels
from keyout.inputs.taxa.lineages import tidy
from keyout.inputs.taxa.names import mostly_binomials
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.options import InputOptions, TrainOptions

FISH = ["Esox lucius", "Perca fluviatilis", "Salmo trutta"]
# Both sets of lists are model-written.
COMMON = [
    "Common blue,Large blue,Little blue,Large white,Large skipper,Silver skipper,Orange tip",
    "Marbled white,Scotch argus,Brown argus,Adonis blue,Painted lady,Essex skipper,Meadow brown",
    "Canada goose,Barnacle goose,Mute swan,Little grebe,Water rail,Sedge warbler,Eider duck",
    "Arctic skua,Pomarine skua,Sooty shearwater,Manx shearwater,Velvet scoter,Surf scoter",
    "Oxeye daisy,Creeping thistle,Yellow iris,Sessile oak,Bitter vetch,Wood anemone,Spear thistle",
    "Sitka spruce,Douglas fir,Ponderosa pine,Norway maple,Paper birch,Balsam poplar,Sugar maple",
    "Nile tilapia,Yellowfin tuna,Ballan wrasse,Conger eel,Dover sole,Nassau grouper,Mako shark",
    "Zorro rojo,Lince ibérico,Garza real,Paloma torcaz,Gaviota patiamarilla,Cabra montés",
    "Curruca capirotada,Tarabilla europea,Lavandera boyera,Collalba rubia,Golondrina dáurica,"
    "Alondra totovía,Cogujada montesina,Carraca europea,Avutarda euroasiática",
    "Airone cenerino,Volpe rossa,Trota marmorata,Cincia mora,Passera mattugia,Rondine montana",
    "Arara azul,Onça pintada,Lobo ibérico,Truta marisca,Andorinha preta,Coruja buraqueira",
    "Mésange bleue,Renard roux,Merle noir,Pie bavarde,Grive musicienne,Buse variable,Truite fario",
    "Kleiner Fuchs,Großer Kohlweißling,Roter Milan,Gemeine Esche,Echte Kamille",
    "Kleine vos,Grote bonte specht,Blauwe reiger,Wilde eend,Bruine kikker,Gewone pad",
    "Större hackspett,Mindre korsnäbb,Vanlig groda,Svart stork,Liten blåklocka",
]
LATIN = [
    "Oncorhynchus mykiss,Oncorhynchus kisutch,Oncorhynchus tshawytscha,Oncorhynchus masou",
    "Salmo trutta,Salmo salar",
    "Lota lota,Tinca tinca,Sander lucioperca,Conger conger,Mugil curema,Solea solea",
    "Uria aalge,Alle alle,Falco cherrug,Aix sponsa,Bubo bubo,Anser anser,Pica pica,Upupa epops",
    "Panthera leo,Caracal caracal,Dugong dugon,Lemur catta,Sus scrofa,Axis axis,Kobus kob",
    "Pan troglodytes,Cuniculus paca,Virginia valeriae,Wallago attu,Pimephales promelas",
    "Polygonia c-album,Aglais io,Vanessa cardui,Papilio machaon,Pieris napi,Erebia medusa",
    "Isoëtes lacustris,Ginkgo biloba,Zea mays,Cajanus cajan,Poa annua,Rosa canina,Acer negundo",
    "Washingtonia robusta,Woodsia alpina,Hakea hookeriana,Theobroma cacao,Diospyros kaki",
]


def taxonomy(**columns):
    frame = pl.DataFrame(columns).with_columns(image=pl.lit(b"x"))
    return (
        read_labels(read_labelled(frame, InputOptions()), InputOptions(), TrainOptions())
        .targets[0]
        .taxonomy
    )


def named(tree, rank):
    return sorted(filter(None, tree.names[tree.ranks.index(rank)]))


@pytest.mark.parametrize("names", COMMON)
def test_common_names_are_classes_with_no_genus(names):
    tree = taxonomy(species=names.split(","))
    assert (tree.ranks, tree.names[0]) == (("species",), sorted(names.split(",")))


@pytest.mark.parametrize("names", LATIN)
def test_scientific_names_have_their_genus_whatever_their_endings(names):
    assert mostly_binomials(names.split(","))
    tips = taxonomy(species=names.split(",")).tips
    assert set(tips) == {(name.split()[0], name) for name in names.split(",")}


def test_a_common_name_among_scientific_ones_is_a_class_and_no_genus():
    tree = taxonomy(species=[*FISH, "Brown trout", "Grayling"])
    assert named(tree, "genus") == ["Esox", "Perca", "Salmo"]
    assert named(tree, "species") == sorted([*FISH, "Brown trout", "Grayling"])


def test_higher_taxa_get_their_own_rank_and_other_words_none():
    higher = ["Odonata", "Aves", "Cyprinidae", "Life", "Other", "Unsorted", "Cimicomorpha", "Lota"]
    tree = taxonomy(scientific_name=[*FISH, *higher])
    assert {rank: named(tree, rank) for rank in tree.ranks} == {
        "class": ["Aves"],
        "order": ["Odonata"],
        "family": ["Cyprinidae"],
        "genus": ["Esox", "Lota", "Perca", "Salmo"],
        "species": FISH,
    }


def test_a_rank_that_is_given_is_used():
    tree = taxonomy(
        scientific_name=[*FISH, "Pulmonata", "Megaptera", "Aculeata"],
        taxonRank=[*["species"] * 3, "ORDER", "genus", "infraorder"],
    )
    assert named(tree, "order") == ["Pulmonata"]
    assert named(tree, "genus") == ["Esox", "Megaptera", "Perca", "Salmo"]


def test_a_subspecies_with_its_species_beside_it_is_that_species():
    tree = taxonomy(
        scientific_name=["Argia fumipennis violacea", "Argia fumipennis", "Argia moesta", "Argia"],
        taxon_species_name=["Argia fumipennis", "Argia fumipennis", "Argia moesta", ""],
    )
    assert tree.names == [["Argia"], ["", "Argia fumipennis", "Argia moesta"]]


@pytest.mark.parametrize(
    "spellings",
    [
        "Pinus contorta|Pinus contorta Douglas ex Loudon",
        "Acer rubrum|Acer rubrum Linnaeus|Acer rubrum L.",
        "Picea abies|Picea abies Karsten|Picea abies (L.) H.Karst.",
        "Bellis|Bellis L.",
        "Salmo trutta|Salmo trutta?|?Salmo trutta|Salmo trutta (?)",
        "Carabus violaceus|Carabus (Megodontus) violaceus Linnaeus, 1758",
        "Mentha x piperita|Mentha \u00d7piperita L.|Mentha \u00d7 piperita|Mentha piperita",
        "Salmo salar x trutta|Salmo trutta \u00d7 Salmo salar|Salmo trutta L. X S. salar L.",
        "Poa annua ssp. exilis|Poa annua L. subsp. exilis (Tomm.) Murb.|Poa annua exilis",
    ],
)
def test_names_as_taxonomists_write_them_are_one_taxon(spellings):
    lineages = tidy(["label"], [(name,) for name in spellings.split("|")]).lineages
    assert len(set(lineages)) == 1
    assert all(lineages[0])


@pytest.mark.parametrize(
    "names",
    [
        "Vitis vinifera|Vitis vinifera Merlot|Vitis vinifera Riesling",
        "Rosa canina|Rosa canina 'Alba'",
        "Salmo trutta|Salmo trutta Male|Salmo trutta (juv.)|Salmo trutta A|Salmo trutta 2019",
        "Rubus fruticosus|Rubus fruticosus agg.",
        "Canada Goose|Canada Warbler|St. John's wort|Type A.|Type B.",
    ],
)
def test_what_is_no_authority_keeps_classes_apart(names):
    rows = [(name,) for name in names.split("|")]
    assert tidy(["label"], rows).lineages == rows


@pytest.mark.parametrize("blank", ["#N/A", "N/A", "#REF!", "not identified", "Not_determined"])
def test_words_for_a_missing_label_are_no_class(blank):
    assert taxonomy(label=["fox", "hare", blank]).names == [["fox", "hare"]]


@pytest.mark.parametrize("mark", ['"', "''", "\u3003", "ditto", "do.", '-"-'])
def test_a_ditto_mark_is_pointed_at(mark):
    with pytest.raises(KeyoutError, match=r"row 2, column 'label'.*ditto"):
        taxonomy(label=["fox", mark, "hare"])


def test_a_model_that_kept_names_untidied_still_matches_them():
    ranks = ("genus", "species")
    tips = [
        ("Large", "Large blue"),
        ("Odonata", ""),
        ("Pinus", "Pinus contorta Douglas ex Loudon"),
        ("Salmo", "Salmo trutta"),
        ("Salmo", "Salmo trutta?"),
    ]
    old = Taxonomy.of(ranks, tips)
    rows = [("", species or genus) for genus, species in tips] + [("", "Pinus contorta")]
    matched = old.match(tidy(ranks, rows, old.tips).lineages)
    assert matched.tolist() == [*old.truth.tolist(), old.truth[2].tolist()]
