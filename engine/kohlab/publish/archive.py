"""A run as one zip file, and back."""

import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import h5py
import pyarrow
from pyarrow import parquet

from kohlab import limits
from kohlab.analysis.reopen import saved_draws
from kohlab.analysis.study import result_of
from kohlab.errors import InputError
from kohlab.problem.archive import pack, unpack
from kohlab.run import Run
from kohlab.runs import files
from kohlab.runs.folder import RunFolder

__all__ = ["pack_run", "unpack_run"]

_RECORDS = (files.INFO, files.PROBLEM, files.PROGRESS, files.SUMMARY, files.POSTERIOR)
_FOLDERS = {"tables": "*", "results": "*.parquet", "state": "*.npz"}
_COLUMNS = {
    "draws": "chain draw diverging",
    "predictions": "observable set label observed error mean sd sd_measurement simulator_mean "
    "simulator_sd discrepancy_mean discrepancy_sd pit log_score",
    "history": "seconds step",
    "emulator_check": "observable point actual predicted sd",
}


def pack_run(run: RunFolder) -> bytes:
    """The run's own files. Whatever else was put in its folder stays at home."""
    result_of(run)
    with tempfile.TemporaryDirectory() as scratch:
        _copy_own(run.folder, Path(scratch))
        return pack(Path(scratch))


def unpack_run(data: bytes, folder: str | Path) -> Run:
    """Make the new `folder` from an archive, if that holds a whole run. No code is run."""
    folder = Path(folder)
    if folder.exists() or folder.is_symlink():
        raise InputError(f"{folder} already exists, and is never overwritten. Choose another name.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=folder.parent) as scratch:
        received, draft = Path(scratch).resolve() / "received", Path(scratch).resolve() / "run"
        unpack(data, received)
        if not (received / files.INFO).is_file():
            raise InputError(f"The archive is not a run: it has no {files.INFO}.")
        _copy_own(received, draft)
        try:
            _check(Run(draft))
        except InputError as error:
            message = str(error).replace(f"{draft}/", "").replace(f"run {draft}", "run")
            raise InputError(message.replace(str(draft), "The archive's run")) from None
        draft.rename(folder)
    return Run(folder)


def _copy_own(source: Path, target: Path) -> None:
    paths = [source / name for name in _RECORDS]
    paths += [path for name, kind in _FOLDERS.items() for path in (source / name).rglob(kind)]
    for path in paths:
        if path.is_file() and path.resolve() == path and not path.name.startswith("."):
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def _check(run: Run) -> None:
    summary, dataset = result_of(run), run.dataset
    _check_self_contained(run)
    _check_sizes(run)
    free = list(summary["parameters"])
    tables = {name: run.table(name) for name in _COLUMNS}
    for name, table in tables.items():
        needed = _COLUMNS[name].split() + free * (name == "draws")
        if table is None and name in ("draws", "predictions"):
            raise InputError(f"The run is damaged: it has no table of {name}.")
        if table is not None and (missing := [key for key in needed if key not in table]):
            raise InputError(f"The run is damaged: {name}.parquet has no column {missing[0]}.")
    points = sum(
        len(part.output)
        for data in dataset.observables.values()
        for part in (data.observations, data.test)
        if part
    )
    if (
        not set(free) <= set(dataset.parameters) & set(saved_draws(run)[0])
        or set(summary["observables"]) != set(dataset.observables)
        or ((predictions := tables["predictions"]) is not None and len(predictions) != points)
    ):
        raise InputError("The run is damaged: its results are not those of its problem.")
    for path in run.folder.glob("state/*.npz"):
        run.arrays(path.stem)


def _check_sizes(run: Run) -> None:
    """These files are compressed in their turn, so the archive's own limit does not bound them."""
    for path in (*run.folder.glob("state/*.npz"), *run.folder.glob("results/*.parquet")):
        # What cannot be opened is named as damaged when it is read.
        with suppress(OSError, zipfile.BadZipFile, pyarrow.ArrowException):
            if path.suffix == ".npz":
                with zipfile.ZipFile(path) as arrays:
                    size = sum(member.file_size for member in arrays.infolist())
            else:
                layout = parquet.read_metadata(path)
                size = 8 * layout.num_rows * layout.num_columns
            limits.check_limit(path.name, size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")


def _check_self_contained(run: Run) -> None:
    """HDF5 can take an array from another file, which would be one of the recipient's."""
    sizes: list[int] = []

    def outside(name: str, link: object) -> bool | None:
        if not isinstance(link, h5py.HardLink):
            return True
        if isinstance(item := file[name], h5py.Dataset):
            sizes.append(item.nbytes)
            return bool(item.external or item.is_virtual) or None
        return None

    try:
        with h5py.File(run.folder / files.POSTERIOR) as file:
            refers = file.visititems_links(outside)
    except OSError, KeyError, RuntimeError:
        raise InputError(f"The run is damaged: {files.POSTERIOR} cannot be read.") from None
    if refers:
        raise InputError(f"The run is refused: {files.POSTERIOR} refers to other files.")
    limits.check_limit(
        files.POSTERIOR, sum(sizes), limits.MAX_UNPACKED_BYTES, "bytes when unpacked"
    )
