"""Input past a limit is refused by a process that is short of memory and processor time."""

import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kohlab import limits

CAPPED = """
import pathlib, resource, sys
from kohlab.errors import InputError
from kohlab.problem.archive import unpack
from kohlab.problem.file import load_problem
from kohlab.tables import read_table

resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        if path.suffix == ".zip":
            unpack(path.read_bytes(), path.with_suffix(""))
        else:
            (load_problem if path.suffix == ".toml" else read_table)(path)
    except InputError as error:
        print(path.name, str(error).splitlines()[0])
"""


def overstated_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("big", "0")
        archive.filelist[0].file_size = limits.MAX_UNPACKED_BYTES + 1


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_input_past_each_limit_is_refused(tmp_path):
    with (tmp_path / "bytes.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with (tmp_path / "shape.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**4)}
        np.lib.format.write_array_header_1_0(file, header)
    texts = {
        "rows.csv": "1\n" * (limits.MAX_ROWS + 2),
        "columns.csv": "1," * (limits.MAX_COLUMNS + 1),
        "cells.csv": ",".join(f"c{i}" for i in range(10_000)) + "\n" + "1,2\n" * 6000,
        "long.toml": "#" * (limits.MAX_PROBLEM_BYTES + 1),
        "dotted.toml": "a." * 400_000 + "a = 1",
        "inline.toml": "x = { " + "a." * 400_000 + "a = 1 }",
        "nested.toml": "a = " + "[" * 100_000,
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    labels = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000])
    pq.write_table(pa.table({"a": labels}), tmp_path / "labels.parquet", store_schema=False)
    overstated_zip(tmp_path / "bomb.zip")
    overstated_zip(tmp_path / "bomb.xlsx")
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for number in range(limits.MAX_ARCHIVE_FILES + 1):
            archive.writestr(str(number), "")

    names = sorted(path.name for path in tmp_path.iterdir())
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    lines = result.stdout.splitlines()
    assert [line.split()[0] for line in lines] == names
    assert [line for line in lines if "more than" not in line and "nested" not in line] == []


def test_reading_input_imports_no_heavy_library():
    code = "import sys, kohlab.data.load, kohlab.problem.file; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tensorflow", "holoviews", "bokeh", "matplotlib", "mendeleev"} & set(loaded)
