"""A study of many cells that saves each as it ends, so that it can be run in parts."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

RESULTS = Path(__file__).parent / "results"

Cell = tuple[str | int, ...]
Record = dict[str, Any]


def reference_data() -> Path | None:
    folder = os.environ.get("KOHLAB_REFERENCE_DATA")
    if not folder:
        print("KOHLAB_REFERENCE_DATA is not set, so published data are skipped.", file=sys.stderr)
    return Path(folder) if folder else None


def run_study(
    name: str, cells: Sequence[Cell], measure: Callable[..., Record], description: str | None
) -> pd.DataFrame:
    """Measure the cells that are missing, and return all that there are, `cell` being a column."""
    parser = argparse.ArgumentParser(f"python -m benchmarks.{name}", description=description)
    parser.add_argument("words", nargs="*", help="run only the cells that have all these words")
    parser.add_argument("--again", action="store_true", help="measure finished cells again")
    parser.add_argument("--report", action="store_true", help="measure nothing")
    options = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)
    path = RESULTS / f"{name}.jsonl"
    path.touch()

    def saved() -> dict[Cell, Record]:
        records = map(json.loads, path.read_text().splitlines())
        return {tuple(record["cell"]): record for record in records}

    done = {} if options.again else saved()
    for cell in cells:
        if not options.report and cell not in done and set(options.words) <= set(map(str, cell)):
            print(*cell, file=sys.stderr, flush=True)
            record = {"cell": cell, **measure(*cell)}
            with path.open("a") as file:
                print(json.dumps(record), file=file)
    records = saved()
    return pd.DataFrame([records[cell] | {"cell": cell} for cell in cells if cell in records])


def show(table: pd.DataFrame) -> None:
    """One table for each kind of cell, without the columns that it lacks."""
    kinds = table["cell"].str[0] if "cell" in table else [0] * len(table)
    for _, rows in table.groupby(kinds, sort=False):
        filled = rows.dropna(axis=1, how="all")
        print(filled.to_string(float_format=lambda value: f"{value:.4g}", index=False), end="\n\n")
