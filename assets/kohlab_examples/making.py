"""What the examples' scripts share."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc

__all__ = ["latin_hypercube", "write_tables"]


def latin_hypercube(
    ranges: Mapping[str, tuple[float, float]], size: int, generator: np.random.Generator
) -> pd.DataFrame:
    """Points rounded as they are written, so that a table's outputs belong to its own inputs."""
    unit = qmc.LatinHypercube(len(ranges), rng=generator).random(size)
    points = qmc.scale(unit, *zip(*ranges.values(), strict=True))
    return pd.DataFrame(points.round(6), columns=list(ranges))


def write_tables(tables: Mapping[str, pd.DataFrame], script: str) -> None:
    """Write each table beside `script`."""
    for name, table in tables.items():
        path = Path(script).with_name(f"{name}.csv")
        table.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")
