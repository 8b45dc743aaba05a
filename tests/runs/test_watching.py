"""Reading a run while it is being written."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

import kohlab
from kohlab.fitting import bayesian, live
from kohlab.runs.writer import RunWriter, create_run


def test_a_table_is_read_whole_while_it_is_replaced(cases, tmp_path):
    run = create_run(kohlab.load_problem(cases / "ridge" / "problem.toml"), tmp_path / "run")
    tables = [pd.DataFrame({"x": np.arange(size) + 0.5, "size": size}) for size in (10, 3000)]
    with RunWriter(run) as writer, ThreadPoolExecutor(1) as thread:
        writer.tables(draws=tables[0])
        writing = thread.submit(lambda: [writer.tables(draws=tables[i % 2]) for i in range(400)])
        while not writing.done():
            table = run.table("draws")
            assert len(table) == table["size"][0]
        writing.result()


def test_the_plots_move_in_a_stage_that_gives_no_draws(cases, tmp_path, monkeypatch):
    seen = []

    def slow_evidence(posterior, weighted, units, tick):
        for _ in range(2):
            time.sleep(live._EVERY + 0.2)
            tick()
            seen.append(kohlab.Run(tmp_path / "run").table("predictions")["mean"].to_numpy())
        return units

    monkeypatch.setattr(live, "_LONGEST_SILENCE", 0)
    monkeypatch.setattr(live, "_SHARE", np.inf)
    monkeypatch.setattr(bayesian, "log_evidence", slow_evidence)
    kohlab.fit(cases / "ridge", tmp_path / "run", method="map")
    assert (seen[0] != seen[1]).all()
