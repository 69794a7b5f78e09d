import json
from typing import get_args

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

import keyout
from keyout.exporting import bundle
from keyout.exporting.check import awkward_files
from keyout.exporting.example import Identifier
from keyout.options import HeadName


@pytest.mark.parametrize("head", [name for name in get_args(HeadName) if name != "descriptions"])
def test_every_head_exports_with_its_answers(head, squares, new_squares, quick, tmp_path):
    model = keyout.train(squares[:60], head=head, **quick | {"folds": 2})
    keyout.export(model, tmp_path, max_error=0.2)
    exported, expected = Identifier(tmp_path), model.identify(new_squares, max_error=0.2)
    found = [exported.identify([path], {}) for path in new_squares["image"]]
    assert [(own["answer"], own["rank"]) for own in found] == expected.select(
        "answer", "rank"
    ).rows()


def test_the_script_runs_with_no_keyout_and_takes_context(python, rich, tmp_path):
    model, table = rich
    keyout.export(model, tmp_path / "e")
    row = table.row(6, named=True)
    hidden = (
        "import runpy, sys; sys.modules.update(keyout=None, torch=None); sys.argv.pop(0); "
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    context = f"date={row['date']}", f"place={row['latitude']},5", f"water={row['water']}"
    context += (f"depth={row['depth']}",)
    found = json.loads(
        python("-c", hidden, tmp_path / "e/identify.py", row["image"], *context).stdout
    )
    expected = model.identify(table[6]).row(0, named=True)
    assert found == pytest.approx({name: expected[name] for name in found}, abs=0.01)
    assert {"best_label", "tone", "red_p", "size"} <= found.keys()


def test_the_script_reads_awkward_files_as_the_model_does(small_model, python, tmp_path):
    keyout.export(small_model, tmp_path / "e")
    for number, content in list(enumerate(awkward_files()))[3:5]:  # 16 bits, and a colour profile
        (path := tmp_path / f"{number}.png").write_bytes(content)
        found = json.loads(python(tmp_path / "e/identify.py", path).stdout)
        expected = keyout.identify(small_model, path).row(0, named=True)
        assert found == pytest.approx({name: expected[name] for name in found}, abs=1e-3)


def test_an_export_that_reads_files_carelessly_is_not_kept(model, tmp_path, monkeypatch):
    def careless(photo, fit, _):
        return photo.convert("RGB").resize(fit(photo.size), reducing_gap=3)

    monkeypatch.setattr("keyout.exporting.example.shown", careless)
    with pytest.raises(keyout.KeyoutError, match="disagrees"):
        keyout.export(model, tmp_path)


def test_the_card_has_the_counts_the_figures_the_promise_and_the_licence(
    run, model_file, model, tmp_path
):
    run("export", model_file, "-o", tmp_path)
    card = (tmp_path / "MODEL_CARD.md").read_text()
    for fact in (
        "224 photos",
        f"{model.estimate['accuracy']['species']:.1%}",
        "at most 5.0% are wrong",
        "apache-2.0",
    ):
        assert fact in card


def test_an_export_that_disagrees_is_not_kept_and_other_files_are_safe(
    small_model, tmp_path, monkeypatch
):
    real = bundle.describe

    def reordered(*given):
        card = real(*given)
        card["questions"][0]["names"] = [own[::-1] for own in card["questions"][0]["names"]]
        return card

    monkeypatch.setattr(bundle, "describe", reordered)
    with pytest.raises(keyout.KeyoutError, match="disagrees"):
        keyout.export(small_model, tmp_path)
    assert not list(tmp_path.iterdir())
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(keyout.KeyoutError, match="holds other files"):
        keyout.export(small_model, tmp_path)


def test_a_changed_runtime_is_refused(small_model, tmp_path):
    (tmp_path / "ort.wasm.min.mjs").write_text("alert(1)")
    with pytest.raises(keyout.KeyoutError, match="has been changed"):
        keyout.export(small_model, tmp_path / "web", format="web", runtime=tmp_path)


def test_the_page_answers_as_identify_does_with_the_network_cut(
    page, host, runtime, model, fresh, tmp_path
):
    keyout.export(model, tmp_path / "web", format="web", runtime=runtime)
    server, address = host(tmp_path / "web")
    page.goto(address)
    expect(page.locator("#status")).to_contain_text("with or without a signal", timeout=60_000)
    server.shutdown()
    server.server_close()
    page.context.set_offline(True)
    page.reload()
    expect(page.locator("#status")).to_contain_text("with or without a signal", timeout=60_000)

    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open(fresh["image"][0]).resize((1500, 1200)).rotate(90, expand=True).save(
        tmp_path / "side.jpg", exif=exif
    )
    paths = [str(tmp_path / "side.jpg"), *fresh["image"][[7, 50, 100]]]
    page.set_input_files("#files", paths)
    page.click("#identify")
    expected = [own.replace("unknown", "Unknown") for own in model.identify(paths)["answer"]]
    expect(page.locator("article h2")).to_have_text(expected, timeout=60_000)
    assert len(set(expected)) > 2


def test_the_page_codes_context_and_shows_traits_as_identify_does(
    page, host, runtime, rich, tmp_path
):
    model, table = rich
    keyout.export(model, tmp_path, format="web", runtime=runtime)
    page.goto(host(tmp_path)[1])
    row, expected = table.row(6, named=True), model.identify(table[6]).row(0, named=True)
    for name in ("date", "latitude", "longitude", "depth"):
        page.fill(f"[name={name}]", str(row[name]))
    page.select_option("[name=water]", row["water"].lower())
    page.set_input_files("#files", row["image"])
    page.click("#identify")
    expect(page.locator("article")).to_contain_text(expected["best_label"])
    shown = page.eval_on_selector_all("meter", "(meters) => meters.map((own) => own.value)")
    assert shown == pytest.approx(
        [expected[f"{name}_p"] for name in ("best_label", "tone", "red")], abs=0.02
    )
    assert model.identify(row["image"])["best_label_p"][0] != pytest.approx(shown[0], abs=0.05)
