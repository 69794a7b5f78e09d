"""Tables as people lay them out give what a person sees in them."""

import zipfile

import pytest
import xlsxwriter

from keyout.errors import KeyoutError
from keyout.inputs.readers import read
from keyout.inputs.tables.sheet_files import read_sheet
from keyout.options import InputOptions

FISH = [("a.jpg", "Salmo trutta"), ("b.jpg", "Esox lucius"), ("c.jpg", "Perca fluviatilis")]


def workbook(path, rows, merges=(), formats=None):
    with xlsxwriter.Workbook(path) as book:
        page = book.add_worksheet()
        for cells in merges:
            page.merge_range(cells, "")
        for top, row in enumerate(rows):
            for left, value in enumerate(row):
                code = (formats or {}).get(left, "General")
                page.write(top, left, value, book.add_format({"num_format": code}))
    return path


def text(folder, content):
    (folder / "t.txt").write_text(content)
    return folder / "t.txt"


def load(path):
    return read(path, InputOptions(), present=False)


def labelled(dataset):
    return list(zip(dataset.images, dataset.labels["species"], strict=True))


def test_a_merged_cell_stands_in_every_row_that_it_spans(tmp_path):
    rows = [
        ["Photo", "", ""],
        ["specimen", "species", "image"],
        *([7, "Salmo trutta", "a.jpg"], ["", "", "b.jpg"], [8, "", "c.jpg"], [9, "", "d.jpg"]),
    ]
    dataset = load(workbook(tmp_path / "t.xlsx", rows, ["A1:C1", "A3:A4", "B3:B5"]))
    assert [own.observation for own in dataset.samples] == ["7", "7", "8", "9"]
    assert dataset.labels["species"].to_list() == ["Salmo trutta"] * 3 + [""]


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("0000", "0002"),
        ('"IMG_"0000".jpg"', "IMG_0002.jpg"),
        (r"\F00\-00", "F00-02"),
        ("0.00", "2"),
        ('0" mm"', "2"),
    ],
)
def test_an_id_keeps_its_zeros_and_a_measurement_its_value(tmp_path, code, shown):
    rows = [[], ["", "image", "id"], ["", "a.jpg", 2]]
    path = workbook(tmp_path / "t.xlsx", rows, formats={2: code})
    assert read_sheet(path, ["image"]).cells["id"].to_list() == [shown]


def test_libreoffice_s_merges_and_ids_are_read_too(tmp_path):
    def cell(shown, more='office:value-type="string"'):
        return f"<table:table-cell {more}><text:p>{shown}</text:p></table:table-cell>"

    merged = 'office:value-type="float" office:value="2" table:number-rows-spanned="2"'
    rows = [
        cell("specimen") + cell("image"),
        cell("0002", merged) + cell("a.jpg"),
        "<table:covered-table-cell/>" + cell("b.jpg"),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="fish">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert [own.observation for own in load(tmp_path / "t.ods").samples] == ["0002", "0002"]


@pytest.mark.parametrize(
    ("upper", "lower", "merges"),
    [
        ("image,Specimen,,", ",id,species,length", ["A1:A2", "B1:D1"]),
        ("image,Specimen,,", ",id,species,length", []),
        ("Photo,,Fish,", "file,specimen,species,length", ["A1:B1", "C1:D1"]),
        ("Photo,Number,Identification,length", "file,specimen,species,mm", []),
        ("image,specimen,species,length", ",,,(mm)", []),
        ("image,specimen,species,length", "Name of the file,Tag,Latin name,To the fork", []),
        ("Camera,specimen,Fish,", "image,,species,length", []),
    ],
)
def test_two_header_rows_name_the_columns_together(tmp_path, upper, lower, merges):
    body = [[image, str(n), name, "30"] for n, (image, name) in enumerate(FISH)]
    rows = [upper.split(","), lower.split(","), *body]
    saved = text(tmp_path, "\n".join(map(",".join, rows)))
    for dataset in (load(workbook(tmp_path / "t.xlsx", rows, merges)), load(saved)):
        assert labelled(dataset) == FISH
        assert [own.observation for own in dataset.samples] == ["0", "1", "2"]
        assert dataset.cells["length"].to_list() == ["30"] * 3


@pytest.mark.parametrize(
    "first", [",Esox lucius,", "IMG_1,Salmo salar,", "z.jpg,Salmo salar,photo"]
)
def test_an_odd_first_row_is_not_taken_for_a_header(tmp_path, first):
    assert len(load(text(tmp_path, f"image,species,kind\n{first}\nb.jpg,Esox lucius,\n"))) == 2


@pytest.mark.parametrize(
    "total",
    [",,90", "Total,,90", ",Grand Total,90", "TOTAL:,3 species,90", ",Esox lucius Total,30"],
)
def test_a_row_of_totals_is_left_out_and_counted(tmp_path, total):
    rows = "".join(f"{image},{name},30\n" for image, name in [*FISH, ("total.jpg", "Total")])
    dataset = load(text(tmp_path, f"image,species,length\n{rows}{total}\n"))
    assert labelled(dataset) == [*FISH, ("total.jpg", "Total")]
    assert dataset.omissions[-1].endswith("left out 1 rows of totals: row 6.")


def test_a_line_drawn_across_a_table_is_no_row(tmp_path):
    rows = "\n".join(map(",".join, FISH))
    assert labelled(load(text(tmp_path, f"```\nimage,species\n---,---\n{rows}\n```"))) == FISH


def with_places(delimiter, places):
    rows = [
        ("image", "species", "place"),
        *((*own, p) for own, p in zip(FISH, places, strict=True)),
    ]
    return "\n".join(delimiter.join(row).strip() for row in rows)


def test_a_quote_in_tab_separated_text_is_a_letter_like_any_other(tmp_path):
    dataset = load(text(tmp_path, with_places("\t", ['"Big Pond', '"Old" weir', 'depth 5"'])))
    assert labelled(dataset) == FISH
    assert dataset.cells["place"].to_list() == ['"Big Pond', '"Old" weir', 'depth 5"']


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize("note", ["by the weir", "weir\nleft, right, middle"])
def test_cells_that_a_spreadsheet_quoted_lose_their_quotes(tmp_path, delimiter, note):
    dataset = load(text(tmp_path, with_places(delimiter, [f'"{note}"', '"5"" deep"', "x"])))
    assert dataset.cells["place"].to_list() == [note, '5" deep', "x"]


@pytest.mark.parametrize("delimiter", "\t,;")
def test_a_stray_quote_that_would_swallow_rows_is_refused_by_its_row(tmp_path, delimiter):
    with pytest.raises(KeyoutError, match=r"row 2: a quote opens here.*line 4"):
        load(text(tmp_path, with_places(delimiter, ['"Big Pond', "", 'depth 5"'])))
