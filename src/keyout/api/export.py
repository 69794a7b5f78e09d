"""`keyout.export`"""

import tempfile
from pathlib import Path
from typing import Any

from keyout.api.load import load
from keyout.errors import KeyoutError
from keyout.exporting import bundle
from keyout.exporting.check import check_export
from keyout.files import StrPath, check_output, writing
from keyout.model.identifier import Model
from keyout.options import Answering, Exporting, take_all


def export(model: Model | StrPath, output: StrPath, **options: Any) -> dict[str, Any]:
    """Write a model as a folder that runs without Keyout, once that has been checked against it.

    Args:
        model: A model, or the path of its file.
        output: The folder: a new or empty one, or an earlier export.
        **options: Any field of `options.Exporting`, and of `options.Answering` to build in.

    Returns:
        The `folder`, the bytes of each of its `files`, and the number of photos `checked`.
    """
    exporting, answering = take_all(options, Exporting, Answering)
    loaded, folder, web = load(model), Path(output), exporting.format == "web"
    check_output(folder / bundle.SETTINGS, [model, answering.checklist])
    if any(folder.iterdir()) and not (folder / "decision.onnx").exists():
        raise KeyoutError(f"{folder} holds other files. Export to a new folder.")
    graphs = bundle.graph_files(loaded, answering)
    files = graphs | bundle.card_file(loaded, answering, web)
    files |= bundle.page_files(graphs, exporting.runtime) if web else bundle.script_file()
    with writing(folder), tempfile.TemporaryDirectory(dir=folder, prefix=".") as name:
        for file, content in files.items():
            Path(name, file).write_bytes(content)
        checked = check_export(Path(name), loaded, answering)
        for file in sorted(files, key=lambda own: own != "decision.onnx"):
            Path(name, file).replace(folder / file)
    return {
        "folder": str(folder),
        "files": {n: len(own) for n, own in files.items()},
        "checked": checked,
    }
