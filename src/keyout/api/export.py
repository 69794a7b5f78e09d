"""`keyout.export`"""

from pathlib import Path
from typing import Any

from keyout.api.load import load
from keyout.api.model import Model
from keyout.errors import KeyoutError
from keyout.exporting import bundle
from keyout.exporting.check import check_export
from keyout.files import StrPath, Writer, drafting, writing
from keyout.inputs.readers.paths import is_clutter
from keyout.options import ExportOptions, PredictOptions, take_all

_FIRST = "decision.onnx"
"""It marks a folder as an export, even one that was stopped half way."""


def export(
    model: Model | StrPath, output: StrPath, *, overwrite: bool = False, **options: Any
) -> dict[str, Any]:
    """Write a model as a folder that runs without Keyout, once that has been checked against it.

    Args:
        model: A model, or the path of its file.
        output: The folder: a new or empty one, or an earlier export.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `keyout export`.

    Returns:
        The `folder`, the bytes of each of its `files`, and the number of photos `checked`.
    """
    exporting, predict_options = take_all(options, ExportOptions, PredictOptions)
    predictor = load(model).predictor(predict_options)
    folder, web = Path(output), exporting.format == "web"
    writer = Writer("export", [model, predict_options.checklist, exporting.runtime], overwrite)
    writer.claim(folder / bundle.SETTINGS)
    earlier = [path for path in folder.iterdir() if not is_clutter(path.name)]
    if earlier and not overwrite and not (folder / _FIRST).exists():
        raise KeyoutError(
            f"{folder} holds other files. Export to a new folder, or add --overwrite."
        )
    graphs = bundle.graph_files(predictor)
    files = graphs | bundle.card_file(predictor, web)
    files |= bundle.page_files(graphs, exporting.runtime) if web else bundle.script_file()
    claimed = {name: writer.claim(folder / name) for name in files}
    with writing(folder), drafting(folder) as draft:
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)
        checked = check_export(draft, predictor)
        for name in sorted(files, key=lambda own: own != _FIRST):
            claimed[name].take(draft / name)
    writer.remove_own(path for path in earlier if path.name not in files)
    return {
        "folder": str(folder),
        "files": {n: len(own) for n, own in files.items()},
        "checked": checked,
    }
