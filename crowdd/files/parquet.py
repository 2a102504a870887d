"""Parquet files, read and written with the extra of that name."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np

from crowdd import limits
from crowdd.errors import InputError, quoted
from crowdd.extras import require
from crowdd.files.table import Column, Table, distinct_values
from crowdd.files.text import tidy


def parquet_table(
    source: str, content: bytes, wanted: Callable[[list[str]], Sequence[bool]]
) -> Table:
    parquet = require("pyarrow.parquet", "parquet", f"{source} is a Parquet file, which")
    arrow = require("pyarrow", "parquet", "Parquet")
    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        if file.metadata.num_rows > limits.ANSWERS:
            raise InputError(f"{source} has more than {limits.ANSWERS:,} rows")
        names = file.schema_arrow.names
        # pandas stores an index with no name like this, and a CSV has it with a blank name.
        header = ["" if name.startswith("__index_level_") else tidy(name) for name in names]
        columns = []
        for name, shown, keep in zip(names, header, wanted(header), strict=True):
            if keep:
                data = file.read([name], use_threads=False).column(0)
                cells = data.to_pylist()
                if arrow.types.is_map(data.type):
                    cells = [dict(each or ()) for each in cells]
                columns.append(Column.of_values(shown, *distinct_values(cells)))
    except (arrow.ArrowException, OSError, ValueError) as error:
        problem = quoted(str(error), 100)
        raise InputError(f"{source} is not a Parquet file that can be read: {problem}") from None
    return Table(source, header, columns, np.arange(1, file.metadata.num_rows + 1))


def write_parquet(stream: BinaryIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    parquet = require("pyarrow.parquet", "parquet", "writing Parquet")
    arrow = require("pyarrow", "parquet", "writing Parquet")
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    parquet.write_table(arrow.table(list(map(list, columns)), names=list(header)), stream)
