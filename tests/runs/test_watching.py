"""Reading a run while it is being written."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

import kohlab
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
