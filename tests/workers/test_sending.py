"""What goes to a worker while other threads use it."""

import pickle
from pathlib import Path

import kohlab


def test_a_run_is_sent_while_its_problem_is_first_read():
    saved = next((Path(__file__).parents[1] / "runs" / "saved").rglob("run.json")).parent
    run = kohlab.Run(saved)

    class Meanwhile:
        def __reduce__(self):
            return str, (run.problem.title,)

    run.first, run.last = Meanwhile(), None
    assert pickle.loads(pickle.dumps(run)).first == run.problem.title
