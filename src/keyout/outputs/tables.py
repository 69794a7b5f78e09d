"""Write a table to a file, a piece at a time."""

from collections.abc import Sequence

import polars as pl

from keyout.errors import first_line
from keyout.files import Output

SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")


def write_table(table: pl.DataFrame, file: Output) -> None:
    """Write `table` in the format that the name's ending gives."""
    write_pieces([table.lazy()], file)


def write_pieces(pieces: Sequence[pl.LazyFrame], file: Output) -> None:
    """The same for a table in pieces, of which few are in memory at once."""
    suffix = file.path.suffix.lower()
    with file.open() as stream:
        if suffix == ".parquet":
            try:
                pl.concat(pieces).sink_parquet(stream)
            except pl.exceptions.ComputeError as error:  # how it reports a full disk
                raise OSError(first_line(error)) from error
        elif suffix == ".jsonl":
            stream.writelines(piece.collect().write_ndjson().encode() for piece in pieces)
        else:
            separator = "\t" if suffix == ".tsv" else ","
            # Excel needs a byte-order mark to see UTF-8; other programs do better without one.
            if not all(as_csv(piece.collect()).isascii() for piece in pieces):
                stream.write("\ufeff".encode())
            for number, piece in enumerate(pieces):
                stream.write(as_csv(piece.collect(), separator, header=not number).encode())


def as_csv(table: pl.DataFrame, separator: str = ",", *, header: bool = True) -> str:
    """An apostrophe keeps a spreadsheet from running text that starts like a formula."""

    def quoted(texts: pl.Expr) -> pl.Expr:
        number = texts.str.contains(r"^[+-]?[0-9.,]+([eE][+-]?[0-9]+)?$")
        return pl.when(number).then(texts).otherwise(texts.str.replace(r"^([=+\-@\t\r])", "'${1}"))

    names = pl.select(quoted(pl.lit(pl.Series(table.columns)))).to_series()
    table = table.with_columns(quoted(pl.col(pl.String)).replace("", None))
    table = table.rename(dict(zip(table.columns, names, strict=True)))
    return table.write_csv(separator=separator, include_header=header)
