"""The words by which `privacy` knows a heading or a value, in lower case.

The lists are model-written, and far from complete.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PLACE_HEADINGS = _words("""
    breedtegraad breitengrad coord coordinate coordinates coords easting eastings geohash geom
    geometry gps gridref gridreference hochwert latitud latitudine latlng latlon latlong
    lengtegraad longitudine längengrad mgrs ngr northing northings osgb osgr pluscode rechtswert
    utm utmx utmy wkt xcoord ycoord
""")

ADDRESS_HEADINGS = _words("""
    addr address adres adresse anschrift direccion dirección email mail mobile orcid phone
    placeguess plz postal postcode street tel telephone zip zipcode
""")

PEOPLE_HEADINGS = _words("""
    angler author bander beobachter captain classifiedby collectedby collector collectors
    contact creator det determinedby determiner diver enteredby firstname fisher fisherman
    fullname hunter identifiedby initials inspector landowner lastname leg login measuredby
    observador observateur observedby observer observers operator owner people person
    photographer recordedby recorder recorders researcher rightsholder ringer sammler setupby
    skipper staff surname surveyor takenby technician user username verifiedby volunteer
    waarnemer
""")

MEASURE_HEADINGS = _words("""
    accuracy age altitude angle area biomass c cm code concentration condition conductivity
    count cover date day density depth diameter distance elevation error g girth height humidity
    id index key kg km l length m mass mg ml mm number oxygen pc pct percent ph ppm ppt
    precision pressure psu px ratio salinity score size slope span speed temp temperature time
    uncertainty volume weight width wingspan year
""")
"""A number under one of these is a measurement or a code, whatever its size and decimals."""

REGION_HEADINGS = _words("""
    continent country county district ecoregion island lake locality location park province
    region reserve river site state station
""")

TRAIT_HEADINGS = _words("""
    age behavior behaviour biome breed caste category class color colour common condition cover
    cultivar diet family gear genus habitat host keywords labels method model morph origin part
    pattern phase plumage prey quality season sex soil species stage status substrate tags taxon
    treatment type variety vegetation vernacular view weather zone
""")
"""Capitals under one of these make no person's name."""

FIELD_WORDS = _words("""
    adult africa alive america asia atlantic australia bay beach big black blue bog bridge brown
    camp cape central coast coastal common coral creek dam dark dead deep desert dry east
    eastern estuary europe falls farm farmed female fen field forest fresh garden grassland gray
    great green grey harbor harbour heath high inner island islands isle juvenile kelp lagoon
    lake large larva light little long low lower male marsh meadow middle mixed mount mountain
    mud muddy new no north northern not ocean old open other outer pacific pale park plot point
    pond pool port red reef reserve ridge river road rock rocky sand sandy savanna scrub sea
    shallow shore short site small south southern spotted station stream striped subadult swamp
    trail tundra unknown upper urban valley very water west western wet wetland white wild
    woodland yellow young
""")
"""Words of habitats, places and traits, which no one is taken to be called."""

GIVEN_NAMES = _words("""
    aaron adam adrian ahmad ahmed aisha akira alan albert alberto alejandro alex alexander
    alexandra ali alice alicia alison amanda amina amir amit amy ana anders andrea andreas
    andrew andy angela anil anita ann anna anne annie anthony antonio arjun barbara ben benjamin
    beth betty björn bjørn bob brian bruno carl carla carlos carmen carol caroline catherine
    charles charlie charlotte chen chloe chris christian christina christine christopher claire
    clara claudia colin craig dan daniel daniela dave david deborah deepak dennis diana diane
    diego dmitri donald donna douglas eduardo edward elena elizabeth ellen emily emma eric erik
    erika eva fatima felix fernando fiona francesca francesco francisco françois fred gabriel
    gabriela gary george giovanni giulia giuseppe graham greg hannah hans harry hassan helen
    helena henrik henry hiroshi hugo ian ibrahim ines inge ingrid irina isabel isabelle ivan
    jacob jacques james jane janet jason javier jean jeff jennifer jenny jens jeremy jessica
    jill jim jing joan joana joanna joe johan johannes john jon jonas jonathan jorge jose joseph
    joshua josé joão juan judith julia julie julien justin karen karin karl kate katherine
    kathryn katie keith ken kenji kenneth kevin kim kofi kwame lars laura lauren lea lena leo li
    liam linda lisa liz louis louise luca lucas lucia lucy luis luke magnus manuel marc marco
    margaret maria marie mario marta martha mary maría matt matteo matthew matthias megan
    melissa michael michel michelle miguel mike ming mohamed mohammed monica muhammad nancy
    natalia natalie nathan neil nicholas nick nicolas nicole nils nina noah olga oliver olivia
    omar oscar pablo patricia patrick paul paula paulo pedro pete peter philip philippe pierre
    pieter piotr priya rachel rafael rahul raj rajesh ravi rebecca ricardo richard rob robert
    roberto roger ruth ryan sam samantha samuel sandra sanjay sara sarah scott sean sebastian
    sergei sergio sharon silvia simon sofia sophia sophie stefan stephanie stephen steve steven
    stuart sue sunil susan sven takeshi tanja teresa thomas tim timothy tobias tom tony ursula
    victor vincent walter wei wendy william wolfgang xin yan ying yuki yusuf zoe
""")
"""Common in several languages, and seldom anything else."""
