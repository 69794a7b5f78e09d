"""Write answers to a file."""

from pathlib import Path

import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.files import StrPath, replacing

_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")


def check_format(path: StrPath) -> None:
    """Fail before the long part if the name's ending is no format."""
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise KeyoutError(
            f"Can't tell the format of {path}. End it in one of {listing(_SUFFIXES)}."
        )


def write_table(table: pl.DataFrame, path: StrPath) -> None:
    """Write `table` in the format that the name's ending gives."""
    suffix = Path(path).suffix.lower()
    with replacing(path) as stream:
        if suffix == ".parquet":
            table.write_parquet(stream)
        elif suffix == ".jsonl":
            table.write_ndjson(stream)
        else:
            text = _inert(table).write_csv(separator="\t" if suffix == ".tsv" else ",")
            # Excel needs a byte-order mark to see UTF-8; other programs do better without one.
            stream.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _inert(table: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe keeps a spreadsheet from running text that starts like a formula."""

    def quoted(texts: pl.Expr) -> pl.Expr:
        return texts.str.replace(r"^([=+\-@\t\r])", "'${1}")

    names = pl.select(quoted(pl.lit(pl.Series(table.columns)))).to_series()
    table = table.with_columns(quoted(pl.col(pl.String)))
    return table.rename(dict(zip(table.columns, names, strict=True)))
