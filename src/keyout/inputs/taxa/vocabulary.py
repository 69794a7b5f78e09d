"""The words by which labels and folders are told apart.

The lists are model-written and far from complete. A word that they lack is judged by its spelling
and its neighbours, and where that leaves two readings open the user is asked.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ORGANISMS = _words(
    """
    animal mammal bird reptile amphibian fish insect plant tree flower fungus rodent carnivore
    ungulate raptor wader songbird seabird waterfowl invertebrate
    agouti antelope armadillo baboon badger bat bear beaver boar bobcat buffalo cat cattle chamois
    cheetah chipmunk civet coati cougar cow coyote deer dog dolphin duiker elephant elk fox gazelle
    giraffe goat hare hedgehog horse hyena jackal jaguar kangaroo leopard lion macaque marten mink
    mole mongoose monkey moose mouflon mouse muntjac ocelot opossum otter paca pangolin peccary pig
    polecat porcupine possum rabbit raccoon rat seal sheep shrew skunk squirrel stoat tapir tiger
    vole wallaby warthog weasel whale wolf wolverine wombat zebra
    albatross auklet blackbird bunting buzzard chicken cormorant crane crow cuckoo dove duck eagle
    egret falcon finch flycatcher goose grebe grouse gull harrier hawk heron hummingbird jay kestrel
    kingfisher kite lark magpie mallard oriole owl parrot partridge pelican penguin petrel pheasant
    pigeon pipit plover quail raven robin sandpiper shrike sparrow starling stork swallow swan swift
    teal tern thrush tinamou tit turkey vulture wagtail warbler woodpecker wren
    adder frog lizard newt salamander snake toad tortoise turtle viper
    barbel bass bream carp catfish char chub cod dace eel flounder goby grayling grouper haddock
    hake halibut herring lamprey mackerel minnow mullet perch pike plaice pollock ray roach salmon
    sardine shark snapper sole sturgeon tench trout tuna whiting wrasse
    admiral ant aphid bee beetle bug bumblebee butterfly crab cricket damselfly darter dragonfly fly
    fritillary grasshopper hairstreak hawker hoverfly ladybird lobster mosquito moth mussel shrimp
    skimmer skipper slug snail spider swallowtail wasp weevil worm
    alder ash beech birch buttercup clover daisy dandelion elm fern fir grass lily maple moss
    mushroom nettle oak orchid pine poppy rose sedge spruce thistle violet willow
    dachs fuchs hase hirsch reh wildschwein marder forelle hecht amsel vos ree haas
    blaireau cerf chevreuil renard sanglier truite loutre brochet
    zorro ciervo corzo conejo lobo lince trucha garza gaviota paloma mariposa pato raposa veado
    volpe cervo capriolo cinghiale lepre lupo trota airone gabbiano tortora farfalla
    """
)
"""What the common names of organisms end in, or in Romance languages begin with."""

QUALIFIERS = _words(
    """
    common large little small great greater lesser least giant dwarf pygmy wild domestic house
    garden water river sea marine tree wood field meadow marsh mountain alpine prairie desert
    northern southern eastern western american african asian european eurasian atlantic pacific
    arctic canada california carolina virginia florida alaska china
    black blue brown copper golden green grey gray orange purple red silver white yellow
    grand grande petit petite commun commune rouge noire blanche verte jaune bleue grise sauvage
    comune maggiore minore reale rosso rossa nero nera bianco bianca verde selvatica selvatico
    comum real rojo roja negro negra blanco blanca branco branca preto preta azul gris mayor menor
    kleine kleiner grote grosse grosser gewone gemeine gemeiner
    type morph group site
    """
)
"""Words of common names that are no genus or epithet, though many end as Latin does."""

STAGES = _words(
    """
    male males female females adult adults juvenile juveniles juv immature young larva larvae pupa
    nymph egg eggs chick cub calf queen worker drone parr smolt fry dead alive healthy diseased
    leaf leaves flower flowers fruit bark seed seedling dorsal ventral lateral left right head
    """
)
"""What people add to a name to split one species into several classes."""

SORTING = _words(
    """
    best good bad blurry blurred old new extra more misc keep selected favourites favorites copy
    copies backup originals edited crops cropped resized thumbnails raw jpg jpeg png day night
    images photos pictures pics data dataset export
    """
)
"""Folders that people sort photos into, whatever the photos show."""

NO_TAXON = _words("life biota other others misc miscellaneous various rest mixed na nan null")
"""Among scientific names, these name nothing."""

_HIGHER_TAXA = {
    "kingdom": "Animalia Plantae Fungi Chromista Protozoa Bacteria Archaea",
    "phylum": """
        Annelida Arthropoda Brachiopoda Bryozoa Chordata Cnidaria Ctenophora Echinodermata
        Foraminifera Mollusca Nematoda Nemertea Platyhelminthes Porifera Rotifera Tardigrada
        """,
    "subphylum": "Angiospermae Chelicerata Crustacea Hexapoda Myriapoda Tunicata Vertebrata",
    "class": """
        Actinopteri Actinopterygii Amphibia Anthozoa Arachnida Ascidiacea Asteroidea Aves Bivalvia
        Branchiopoda Cephalopoda Chilopoda Chondrichthyes Clitellata Collembola Copepoda Crinoidea
        Demospongiae Diplopoda Echinoidea Elasmobranchii Entognatha Gastropoda Holocephali
        Holothuroidea Hydrozoa Insecta Malacostraca Mammalia Ophiuroidea Ostracoda Pisces
        Polychaeta Polyplacophora Reptilia Scyphozoa Teleostei
        """,
    "subclass": "Acari Oligochaeta Pterygota",
    "order": """
        Actiniaria Amphipoda Anura Araneae Artiodactyla Blattodea Carnivora Caudata Cetacea
        Cetartiodactyla Chiroptera Cingulata Coleoptera Crocodylia Decapoda Dermaptera
        Didelphimorphia Diprotodontia Diptera Ephemeroptera Eulipotyphla Hemiptera Hymenoptera
        Isopoda Lagomorpha Lepidoptera Mantodea Mecoptera Megaloptera Neuroptera Nudibranchia
        Octopoda Odonata Opiliones Orthoptera Perissodactyla Phasmida Pholidota Pilosa Plecoptera
        Primates Proboscidea Psocodea Rodentia Scleractinia Scorpiones Siphonaptera Sirenia Squamata
        Stylommatophora Testudines Thysanoptera Trichoptera Urodela
        """,
    "suborder": """
        Adephaga Anisoptera Apocrita Auchenorrhyncha Brachycera Caelifera Ensifera Epiprocta
        Heteroptera Nematocera Passeri Polyphaga Ruminantia Sauria Serpentes Sternorrhyncha Symphyta
        Zygoptera
        """,
    "family": "Compositae Cruciferae Gramineae Labiatae Leguminosae Palmae Umbelliferae",
}
HIGHER_TAXA = {name: rank for rank, names in _HIGHER_TAXA.items() for name in names.split()}
"""The rank of well-known taxa whose endings don't show it."""
