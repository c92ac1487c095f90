"""Parquet files in a store, and columns of vectors."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fcluster_core.arrays import Floats
from fcluster_core.errors import CorruptFileError
from fcluster_core.store.files import Files

_INCOMPRESSIBLE = ("jpeg", "portrait", "features", "mean")


@contextmanager
def opened(files: Files, path: str, read_ahead: bool = True) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file. If it is corrupt, the error names it."""
    try:
        with files.open(path, read_ahead) as file:
            # Pre-buffering reads on a thread of Arrow's. If that thread lets go of a Python buffer
            # while the interpreter exits, the process aborts.
            yield pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        # For a bad page Arrow raises a bare OSError. A fault of disk or network has a kind.
        bare = type(error) is OSError and error.errno is None
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and not bare):
            raise
        raise CorruptFileError(files.location(path)) from error


def read_table(files: Files, path: str, columns: Sequence[str] | None = None) -> pa.Table:
    """A whole file, or some of its columns."""
    with opened(files, path) as parquet:
        return parquet.read(columns, use_threads=False)


def read_groups(
    files: Files,
    path: str,
    columns: Sequence[str] | None = None,
    tubes: Collection[str] | None = None,
) -> Iterator[pa.Table]:
    """A file in pieces. Given `tubes`, only their rows, from only the row groups that hold any."""
    with opened(files, path) as parquet:
        groups, wanted = np.arange(parquet.num_row_groups), None
        if tubes is not None:
            ids = parquet.read(["tube_id"], use_threads=False)["tube_id"]
            wanted = pc.is_in(ids, pa.array(tubes, pa.string())).to_numpy()
            metadata = parquet.metadata
            sizes = [metadata.row_group(group).num_rows for group in groups]
            group_of_row = np.repeat(groups, sizes)
            groups = np.unique(group_of_row[wanted])
        for group in groups:
            table = parquet.read_row_group(group, columns, use_threads=False)
            yield table if wanted is None else table.filter(wanted[group_of_row == group])


@contextmanager
def appending(
    files: Files, path: str, schema: pa.Schema, group_rows: int = 1
) -> Iterator[Callable[[pa.Table], None]]:
    """Write a file in pieces, gathered into row groups of at least `group_rows` rows."""
    waiting: list[pa.Table] = []
    text = [field.name for field in schema if pa.types.is_string(field.type)]
    with (
        files.writing(path) as file,
        pq.ParquetWriter(
            file,
            schema,
            compression={
                field.name: "none" if field.name in _INCOMPRESSIBLE else "snappy"
                for field in schema
            },
            use_dictionary=text,
            write_statistics=[f.name for f in schema if pa.types.is_primitive(f.type)] + text,
            write_page_checksum=True,
        ) as writer,
    ):

        def flush() -> None:
            if waiting:
                writer.write_table(pa.concat_tables(waiting))
                waiting.clear()

        def append(table: pa.Table) -> None:
            if len(table):
                waiting.append(table.select(schema.names).cast(schema))
            if sum(map(len, waiting)) >= group_rows:
                flush()

        yield append
        flush()


def write_table(files: Files, path: str, table: pa.Table, schema: pa.Schema) -> None:
    """Write a whole file with exactly these columns."""
    with appending(files, path, schema) as append:
        append(table)


def to_column(matrix: Floats) -> pa.Array:
    """Rows of a matrix as a column of float32 vectors."""
    return pa.FixedSizeListArray.from_arrays(matrix.astype(np.float32).ravel(), matrix.shape[1])


def to_matrix(column: pa.ChunkedArray) -> Floats:
    """A column of vectors as a matrix."""
    return np.asarray(column.combine_chunks().flatten()).reshape(len(column), column.type.list_size)


def to_halves(matrix: Floats) -> pa.Array:
    """Rows as little-endian float16 bytes, which Parquet reads many times faster than lists."""
    return pa.array([row.tobytes() for row in matrix.astype("<f2")], pa.binary())


def from_halves(column: pa.ChunkedArray) -> Floats:
    """A column of such rows, at least one, as a float16 matrix."""
    values = np.frombuffer(b"".join(column.to_pylist()), "<f2")
    return values.reshape(len(column), len(values) // len(column))
