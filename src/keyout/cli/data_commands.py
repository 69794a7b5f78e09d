"""The commands that prepare and check photos and their labels."""

import json
from pathlib import Path

import keyout
from keyout.cli.app import (
    DeviceOptions,
    FetchOptions,
    Find,
    InputOptions,
    Json,
    Output,
    Overwrite,
    PredictOptions,
    ServeOptions,
    SplitOptions,
    app,
    given,
)
from keyout.errors import KeyoutError


@app.command(sort_key=0.1)
def label(
    *inputs: str,
    model: Path | None = None,
    output: Output = None,
    overwrite: Overwrite = False,
    find: Find = None,
    backbone: tuple[str, ...] = (),
    config: Path | None = None,
    serving: ServeOptions = None,
    input_options: InputOptions = None,
    predict_options: PredictOptions = None,
    device_options: DeviceOptions = None,
) -> None:
    """Label photos in a page that learns as you go. It needs no model.

    Args:
        inputs: Folders of photos or clips, any input that lists them, or an audit's table.
        model: A model to start from, and to check.
        output: The table for your decisions, by default reviewed.csv.
        find: Look for the subject in each frame, or don't. By default, the photos decide.
        backbone: As for train.
        config: As for train.
    """
    options = given(serving, input_options, predict_options, device_options)
    options |= {"find": find, "backbone": backbone or None, "config": config}
    chosen = {name: value for name, value in options.items() if value is not None}
    keyout.label(inputs, model=model, output=output, overwrite=overwrite, **chosen)


@app.command(sort_key=6.5)
def suggest(
    *inputs: str,
    count: int,
    labels: Path | None = None,
    model: Path | None = None,
    output: Output = None,
    overwrite: Overwrite = False,
    find: Find = None,
    backbone: tuple[str, ...] = (),
    input_options: InputOptions = None,
    device_options: DeviceOptions = None,
) -> None:
    """List the photos that are most worth labelling next, to label them elsewhere.

    Args:
        inputs: Folders of photos or clips, or any input that lists them.
        count: How many to list.
        labels: A table of those that have a label already.
        model: A model whose answers are to be taken into account.
        output: The list, by default next.csv.
        find: Look for the subject in each frame, or don't. By default, the photos decide.
        backbone: As for train.
    """
    output = output or Path("next.csv")
    options = given(input_options, device_options) | {"find": find, "backbone": backbone or None}
    chosen = {name: value for name, value in options.items() if value is not None}
    listed = keyout.suggest(
        inputs,
        count=count,
        labels=labels,
        model=model,
        output=output,
        overwrite=overwrite,
        **chosen,
    )
    print(f"Wrote {len(listed):,} photos to {output}, the most useful first.")


@app.command(sort_key=6)
def audit(
    *data: str,
    output: Output = None,
    overwrite: Overwrite = False,
    traits: tuple[str, ...] = (),
    prompts: Path | None = None,
    backbone: tuple[str, ...] = (),
    config: Path | None = None,
    input_options: InputOptions = None,
    device_options: DeviceOptions = None,
    as_json: Json = False,
) -> None:
    """Find duplicates, doubtful labels, misspelt names, taxonomy conflicts and imbalance.

    Args:
        data: Folders, tables or archives of labelled photos. They are never changed.
        output: The proposed corrections, by default audit.csv. A page goes beside it as .html.
        traits: Columns whose values are to be checked too.
        prompts: A file that describes each class, to find specimens that contradict it.
        backbone: As for train.
        config: As for train.
    """
    from keyout.cli.printing import show_counts

    output = output or Path("audit.csv")
    options = {"traits": traits or None, "backbone": backbone or None} | given(
        input_options, device_options
    )
    found = keyout.audit(
        data, output=output, overwrite=overwrite, prompts=prompts, config=config, **options
    )
    files = {"corrections": str(output), "report": str(output.with_suffix(".html"))}
    show_counts("kind", dict(found["kind"].value_counts(sort=True).rows()), as_json, files)


@app.command(sort_key=8)
def split(
    *data: str,
    output: Output = None,
    overwrite: Overwrite = False,
    input_options: InputOptions = None,
    split_options: SplitOptions = None,
    as_json: Json = False,
) -> None:
    """Write training, validation and test tables: stratified, and with each specimen in one.

    Args:
        data: Folders, tables or archives of labelled photos.
        output: The folder for the tables, by default splits.
    """
    from keyout.cli.printing import show_counts

    output = output or Path("splits")
    tables = keyout.split(
        data, output=output, overwrite=overwrite, **given(input_options, split_options)
    )
    counts = {name: len(table) for name, table in tables.items()}
    reasons = tables["dropped"]["reason"].value_counts(sort=True).rows()
    counts |= {f"dropped: {reason}": count for reason, count in reasons}
    show_counts("split", counts, as_json, {"folder": str(output)})


@app.command(sort_key=9)
def fetch(
    *data: str,
    output: Output = None,
    overwrite: Overwrite = False,
    input_options: InputOptions = None,
    fetch_options: FetchOptions = None,
    as_json: Json = False,
) -> None:
    """Download the photos that a table links to.

    Args:
        data: A table or an archive with links to photos.
        output: The folder for the photos, by default NAME-photos beside the table.
    """
    from keyout.api.fetch import FAILED, destination
    from keyout.cli.printing import show_counts

    options = given(input_options, fetch_options)
    problems = keyout.fetch(data, output=output, overwrite=overwrite, **options)["problem"]
    folder = destination(list(data), output or options.get("photos"))
    counts = dict(problems.fill_null("held").value_counts(sort=True).rows())
    show_counts("photos", counts, as_json, {"folder": str(folder)})
    if "held" not in counts:
        raise KeyoutError(f"No photo could be downloaded. {folder / FAILED} has each reason.")


@app.command(sort_key=19)
def cache(*, clear: bool = False, as_json: Json = False) -> None:
    """Show what the cache holds, or clear it.

    Args:
        clear: Delete the embeddings, compiled backbones and checkpoints.
    """
    found = keyout.cache(clear=clear)
    sizes = ", ".join(f"{name} {size / 1e6:,.0f} MB" for name, size in found["bytes"].items())
    text = (
        f"{found['folder']}: {sizes}. {found['entries']:,} entries, capped at "
        f"{found['cap'] / 2**30:g} GB."
    )
    print(json.dumps(found) if as_json else text)
