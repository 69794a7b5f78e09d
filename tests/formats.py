"""A small example of each format. Their photos are red on the left, and blue on the right."""

import json
import shutil

from PIL import Image

BOXES = [0.0, 0.0, 0.25, 0.5], [0.75, 0.5, 0.25, 0.5]


def photo(path, colour=None, **options):
    image = Image.new("RGB", (80, 40), colour or "red")
    image.paste(colour or "blue", (40, 0, 80, 40))
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


def darwin_core(folder):
    for name in "123":
        photo(folder / f"{name}.jpg")
    terms = "http://rs.tdwg.org/dwc/terms/"
    fields = enumerate(("scientificName", "taxonRank", "family", "day", "license"), start=1)
    core = "".join(f'<field index="{index}" term="{terms}{name}"/>' for index, name in fields)
    (folder / "meta.xml").write_text(
        f"""<archive xmlns="http://rs.tdwg.org/dwc/text/">
        <core rowType="{terms}Occurrence" encoding="ISO-8859-1">
        <files><location>o.csv</location></files>
        <id index="0"/>{core}<field term="{terms}kingdom" default="Animalia"/></core>
        <extension rowType="http://rs.gbif.org/terms/1.0/Multimedia" fieldsTerminatedBy="\\t"
        fieldsEnclosedBy="" ignoreHeaderLines="1"><files><location>m.txt</location></files>
        <coreid index="0"/><field index="1" term="dc/identifier"/><field index="2" term="dc/type"/>
        <field index="3" term="dc/license"/></extension></archive>"""
    )
    (folder / "o.csv").write_text(
        'a,"Salmo trutta Linné, 1758",species,Salmonidae,1,"CC-BY, mostly"\n'
        "b,Percidae,family,,1,\nc,Salmo salar,,Salmonidae,2,\nd,Esox lucius,species,Esocidae,2,\n",
        "latin-1",
    )
    (folder / "m.txt").write_text(
        "id\tlink\ttype\tlicence\na \t1.jpg\tStillImage\tCC0\na\t2.jpg\t\t\na\tcall.mp3\tSound\t\n"
        "b\t3.jpg\tStillImage\t\nc\t../../secret.jpg\tStillImage\t\n"
    )
    return folder


def camtrap(folder):
    times = ["12:00:00+02:00", "10:00:01Z", "10:00:02Z", "11:00:00Z", "15:00:00Z"]
    media = [f"m{n},d,2024-05-01T{time},media/{n}.jpg,image/jpeg" for n, time in enumerate(times)]
    for number in range(5):
        photo(folder / f"media/{number}.jpg")
    first, second = (
        "2024-05-01T10:00:00Z,2024-05-01T10:00:09Z",
        "2024-05-01T11:00:00Z,2024-05-01T11:00:00Z",
    )
    tables = {
        "deployments": ["deploymentID,latitude,longitude", "d,51.5,-4.8"],
        "media": [
            "mediaID,deploymentID,timestamp,filePath,fileMediatype",
            *media,
            "v,d,2024-05-01T10:00:03Z,v.wav,audio/wav",
        ],
        "observations": [
            "deploymentID,mediaID,eventID,eventStart,eventEnd,observationLevel,observationType,"
            "scientificName,classificationMethod,bboxX,bboxY,bboxWidth,bboxHeight",
            f"d,,e1,{first},event,animal,Vulpes vulpes,human,,,,",
            f"d,m0,,{first},media,animal,Felis catus,machine,,,,",
            f"d,m1,e1,{first},media,animal,Lepus europaeus,human,0.75,0.5,0.25,0.5",
            f"d,m2,e1,{first},media,blank,,human,,,,",
            f"d,,e2,{second},event,human,Homo sapiens,human,,,,",
        ],
    }
    for name, lines in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(lines))
    resources = [{"name": name, "path": f"{name}.csv"} for name in tables]
    (folder / "datapackage.json").write_text(json.dumps({"resources": resources}))
    return folder


def coco(folder):
    images = [
        {
            "id": f"i{n}",
            "file_name": photo(folder / f"{n}.jpg").name,
            "width": 80,
            "height": 40,
            "seq_id": n,
            "location": 7 + n // 2,
        }
        for n in range(3)
    ]
    annotations = [
        {"image_id": "i0", "category_id": 1, "bbox": [0, 0, 20, 20]},
        {"image_id": "i1", "category_id": 1},
        {"image_id": "i0", "category_id": 2, "bbox": [60, 20, 20, 20]},
        {"image_id": "i2", "category_id": 0},
    ]
    categories = [{"id": n, "name": name} for n, name in enumerate(("empty", "fox", "hare"))]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "coco.json").write_text(json.dumps(document))
    return folder / "coco.json"


def voc(folder):
    def thing(name, left, difficult=0):
        corners = f"<xmin>{left}</xmin><ymin>1</ymin><xmax>{left + 19}</xmax><ymax>20</ymax>"
        facts = f"<name>{name}</name><difficult>{difficult}</difficult>"
        return f"<object>{facts}<bndbox>{corners}</bndbox></object>"

    objects = (
        thing("fox", 1) + thing("hare", 61),
        thing("hare", 1) + thing("owl", 1, 1),
        thing("fox", 1),
    )
    for part in ("Annotations", "ImageSets/Main"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, own in enumerate(objects):
        photo(folder / f"JPEGImages/{number}.jpg")
        head = f"<filename>{number}.jpg</filename><size><width>80</width><height>40</height></size>"
        (folder / f"Annotations/{number}.xml").write_text(f"<annotation>{head}{own}</annotation>")
    (folder / "ImageSets/Main/train.txt").write_text("0\n1\n")
    (folder / "ImageSets/Main/val.txt").write_text("2\n")
    return folder


def detections(folder, found):
    """`found` has, for each file, its boxes: a category, a confidence and one of the `BOXES`."""
    images = [
        {
            "file": file,
            "detections": [{"category": c, "conf": p, "bbox": BOXES[b]} for c, p, b in own],
        }
        for file, own in found.items()
    ]
    categories = {"1": "animal", "2": "person", "3": "vehicle"}
    (folder / "md.json").write_text(
        json.dumps({"images": images, "detection_categories": categories})
    )
    return folder / "md.json"
