"""Every draw of a run, as NetCDF or CSV."""

import pandas as pd

from kohlab.analysis.reopen import saved_draws
from kohlab.analysis.study import result_of
from kohlab.publish.flags import flagged, flags_of
from kohlab.runs.folder import RunFolder
from kohlab.runs.summary import quantities_of
from kohlab.tables import write_csv

__all__ = ["draws_csv", "draws_netcdf"]


def draws_netcdf(run: RunFolder) -> bytes:
    """For ArviZ. The status, and any caveat and cautions, are attributes of the root."""
    summary, tree = result_of(run), run.posterior()
    tree.attrs |= {key: text for key, text in flags_of(summary).items() if text}
    return bytes(tree.to_netcdf(engine="h5netcdf"))


def draws_csv(run: RunFolder) -> str:
    summary, draws = result_of(run), saved_draws(run)[0]
    names = [
        name for name in (*quantities_of(summary), *summary["hyperparameters"]) if name in draws
    ]
    shape = draws[names[0]].shape if names else (0, 0)
    index = pd.MultiIndex.from_product([range(size) for size in shape], names=["chain", "draw"])
    frame = pd.DataFrame({name: draws[name].ravel() for name in names}, index).reset_index()
    return write_csv(flagged(frame, [run]))
