"""The formats that answers can be written in. To add one, write its module and list it here."""

from pathlib import Path

from keyout.errors import KeyoutError, listing
from keyout.files import CAMTRAP_DP, StrPath
from keyout.model.bundle import ModelBundle
from keyout.options import OutputOptions
from keyout.outputs import camtrap, camtrapr, darwin_core, megadetector
from keyout.outputs.contract import Format
from keyout.outputs.tables import SUFFIXES, write_pieces

FORMATS = {
    "table": Format(SUFFIXES, lambda run, file: write_pieces(run.pieces, file), needs_names=False),
    "dwc": darwin_core.FORMAT,
    "megadetector": megadetector.FORMAT,
    "camtrap": camtrap.FORMAT,
    "camtrapr": camtrapr.FORMAT,
}


def output_path(path: StrPath, options: OutputOptions) -> Path:
    """A folder, as the output of `--format camtrap`, stands for the package's description."""
    is_folder = options.format == "camtrap" and (not Path(path).suffix or Path(path).is_dir())
    return Path(path, CAMTRAP_DP) if is_folder else Path(path)


def choose_format(path: StrPath | None, options: OutputOptions, model: ModelBundle) -> Format:
    """The format that was asked for, or else the first that the file's name fits."""
    suffix = Path(path).suffix.lower() if path else ""
    fitting = (name for name, own in FORMATS.items() if suffix in own.suffixes)
    name = options.format or next(fitting, "table")
    if name not in FORMATS:
        raise KeyoutError(f"format is {name!r}. Choose one of {listing(FORMATS)}.")
    chosen = FORMATS[name]
    if not path and name != "table":
        raise KeyoutError(f"--format {name} is for a file. Add --output.")
    if path and suffix not in chosen.suffixes:
        raise KeyoutError(
            f"Can't tell the format of {path}. End it in one of {listing(chosen.suffixes)}."
        )
    if model.taxon is None and (chosen.needs_names or options.folders):
        raise KeyoutError(
            "This model predicts traits alone. Leave out --format and --sort-into or --crops-into."
        )
    return chosen
