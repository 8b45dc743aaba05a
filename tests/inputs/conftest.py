import pytest

from kohlab.data.load import load_data
from kohlab.problem.file import parse_problem


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a new file."""

    def write_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def load(tmp_path):
    """Load a problem with one observable, y. By default it is the formula a * x."""

    def load_observable(observations, priors=None, top=None, **fields):
        observable = {"observations": observations, "inputs": ["x"], "output": "y"} | fields
        if "simulations" not in fields:
            observable.setdefault("formula", "a * x")
            priors = priors or {"a": {"prior": "uniform", "low": 0, "high": 2}}
        problem = {"parameters": priors or {"a": {}}, "observables": {"y": observable}}
        return load_data(parse_problem(problem | (top or {}), tmp_path))

    return load_observable
