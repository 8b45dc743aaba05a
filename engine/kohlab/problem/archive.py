"""A problem's or a run's folder as one zip file."""

import io
import shutil
import stat
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath

from kohlab import limits
from kohlab.errors import InputError
from kohlab.phrases import quoted

__all__ = ["pack", "stays_inside", "unpack"]

_NAME = "The archive"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def stays_inside(path: str) -> bool:
    """Whether `path` is relative and never climbs, on any operating system."""
    parsed = PureWindowsPath(path)
    return not (parsed.anchor or ".." in parsed.parts or "\0" in path)


def pack(folder: Path) -> bytes:
    """Zip the files under `folder`. Links are left out, since they may lead anywhere."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(
        buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for path in sorted(Path(folder).rglob("*")):
            if path.is_file() and not path.is_symlink():
                archive.write(path, path.relative_to(folder).as_posix())
    return buffer.getvalue()


def unpack(data: bytes, folder: Path) -> None:
    """Unzip into `folder`: everything or nothing, and never over an existing file.

    An archive that wraps everything in one folder, as "Compress" does, is unwrapped.
    """
    folder = Path(folder)
    limits.check_limit(_NAME, len(data), limits.MAX_UNPACKED_BYTES, "bytes")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".unpacking") as scratch:
        try:
            _extract(data, Path(scratch))
        except InputError:
            raise
        except (*_DAMAGE, OverflowError):
            raise InputError(f"{_NAME} is damaged, encrypted or not a zip file.") from None
        except OSError as error:
            raise InputError(f"{_NAME} cannot be unpacked: {error.strerror}.") from None
        entries = list(Path(scratch).iterdir())
        if len(entries) == 1 and entries[0].is_dir():
            entries = list(entries[0].iterdir())
        for entry in entries:
            if _taken(folder / entry.name):
                raise InputError(f"{_NAME} would overwrite {quoted(entry.name)}. Use a new folder.")
        for entry in entries:
            entry.rename(folder / entry.name)


def _taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _extract(data: bytes, folder: Path) -> None:
    # Listing millions of entries is itself costly, so their marks are counted first.
    limits.check_limit(_NAME, data.count(b"PK\x01\x02"), limits.MAX_ARCHIVE_FILES, "files")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        # zipfile stops at a member's declared size, so the declared sizes can be trusted.
        size = sum(member.file_size for member in members)
        limits.check_limit(_NAME, size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
        for member in members:
            if not stays_inside(member.filename) or stat.S_ISLNK(member.external_attr >> 16):
                raise InputError(
                    f"{_NAME} holds {quoted(member.filename)}, a link or a path that leaves its "
                    "folder. Zip plain files with relative paths."
                )
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{_NAME} is compressed in an unusual way. Use plain zip.")
        for member in members:
            name = PurePosixPath(member.filename.replace("\\", "/"))
            if member.filename.endswith(("/", "\\")) or name.parts[:1] == ("__MACOSX",):
                continue
            if len(name.parts) > 32:
                raise InputError(f"{_NAME} has folders nested more than 32 deep.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, (folder / name).open("xb") as target:
                shutil.copyfileobj(source, target)
