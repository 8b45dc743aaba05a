"""Tables of NumPy arrays: npy, and the named arrays of npz and HDF5."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from kohlab import limits
from kohlab.errors import InputError
from kohlab.phrases import listed, quoted, suggestion
from kohlab.tables.binary import check_unpacked, from_frame
from kohlab.tables.table import Table

__all__ = ["HDF5", "from_arrays", "from_npy", "holds_arrays", "tables_among"]

HDF5 = b"\x89HDF"


class _Stored(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]

    @property
    def is_column(self) -> bool:
        return len(self.shape) == 1 and not self.dtype.names


def from_npy(data: bytes, name: str) -> Table:
    return _table({"": _npy(partial(io.BytesIO, data))}, name)


def holds_arrays(data: bytes) -> bool:
    if not zipfile.is_zipfile(stream := io.BytesIO(data)) or data.startswith(HDF5):
        return data.startswith(HDF5)
    with zipfile.ZipFile(stream) as archive:
        return all(member.endswith(".npy") for member in archive.namelist())


def from_arrays(data: bytes, name: str, part: str) -> Table:
    """`part` names an array or a group. Arrays of one length are the columns of a table."""
    with _opened(data, name) as arrays:
        tables = _tables(arrays)
        if not part and len(tables) == 1:
            return _table(tables.popitem()[1], name)
        if (part := part.strip("/")) in arrays:
            return _table({"": arrays[part]}, f"{name}#{part}")
        if part in tables:
            return _table(tables[part], f"{name}#{part}")
    if part:
        raise InputError(f"{name} has no array {quoted(part)}. {suggestion(part, list(arrays))}")
    if not tables:
        raise InputError(f"{name} has no array of one or two dimensions.")
    raise InputError(
        f"{name} holds several tables: {listed(map(quoted, tables), 10)}. "
        f'Name one, as in "{name}#{next(iter(tables))}".'
    )


def tables_among(data: bytes, name: str) -> list[str]:
    with _opened(data, name) as arrays:
        return list(_tables(arrays))


def _tables(arrays: dict[str, _Stored]) -> dict[str, dict[str, _Stored]]:
    """By name, with "." for the columns at the top."""
    groups: dict[str, dict[str, _Stored]] = {}
    for path, array in arrays.items():
        if array.is_column:
            group, _, column = path.rpartition("/")
            groups.setdefault(group or ".", {})[column] = array
    even = {g: own for g, own in groups.items() if len({a.shape for a in own.values()}) == 1}
    alone = {
        path: {"": array}
        for path, array in arrays.items()
        if len(array.shape) in (1, 2)
        and not (array.is_column and (path.rpartition("/")[0] or ".") in even)
    }
    return even | alone


@contextmanager
def _opened(data: bytes, name: str) -> Iterator[dict[str, _Stored]]:
    if not data.startswith(HDF5):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check_limit(name, len(archive.namelist()), limits.MAX_COLUMNS, "arrays")
            yield {
                m.removesuffix(".npy"): _npy(partial(archive.open, m)) for m in archive.namelist()
            }
        return
    import h5py  # slow to import, and seldom needed

    found: dict[str, _Stored] = {}

    def note(path: str, item: object) -> None:
        # Links are not visited. Nor may an array draw on other files of this machine.
        if isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual):
            text = h5py.check_string_dtype(item.dtype) is not None
            dtype, source = (np.dtype("U1"), item.asstr()) if text else (item.dtype, item)
            check_unpacked(name, item.nbytes * text)
            found[path] = _Stored(item.shape or (), dtype, lambda: source[()])
            limits.check_limit(name, len(found), limits.MAX_COLUMNS, "arrays")

    with h5py.File(io.BytesIO(data), "r") as file:
        file.visititems(note)
        yield found


def _npy(opening: Callable[[], IO[bytes]]) -> _Stored:
    formats = np.lib.format
    with opening() as stream:
        is_first = formats.read_magic(stream) == (1, 0)
        header = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
        shape, _, dtype = header(stream)
    return _Stored(shape, dtype, lambda: formats.read_array(opening(), allow_pickle=False))


def _table(arrays: dict[str, _Stored], name: str) -> Table:
    """Of named columns, or of one array whose name is ""."""
    for shape, dtype, _ in arrays.values():
        usable = dtype.kind in ("fiub" if "" in arrays else "fiubUS") or dtype.names
        if len(shape) not in (1, 2) or not usable or dtype.hasobject:
            raise InputError(f"{name} must hold real numbers in one or two dimensions.")
        width = int(np.prod(shape[1:])) * len(dtype.names or "1")
        limits.check_shape(name, shape[0], width * len(arrays))
    check_unpacked(name, sum(int(np.prod(a.shape)) * a.dtype.itemsize for a in arrays.values()))
    if "" not in arrays:
        return from_frame(pd.DataFrame({k: _native(a.load()) for k, a in arrays.items()}), name)
    array = arrays[""].load()
    if names := array.dtype.names:
        return from_frame(pd.DataFrame({key: _native(array[key]) for key in names}), name)
    return from_frame(pd.DataFrame(array.astype(np.float64)), name)


def _native(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "S":
        return np.strings.decode(column, "utf-8")
    return column.astype(column.dtype.newbyteorder("="))
