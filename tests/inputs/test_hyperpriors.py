import pytest

from kohlab.errors import InputError
from kohlab.problem.file import parse_problem
from kohlab.problem.schema import Hyperpriors, Prior
from kohlab.runs.writer import create_run
from runs.small import OBSERVED

NORMAL = {"prior": "normal", "mean": 1, "sd": 0.1}


def problem(**hyperpriors):
    observable = {"observations": OBSERVED, "formula": "a * x", "inputs": ["x"], "output": "y"}
    observable["hyperpriors"] = hyperpriors
    return parse_problem({"parameters": {"a": NORMAL}, "observables": {"y": observable}})


@pytest.mark.parametrize("name", Hyperpriors.model_fields)
@pytest.mark.parametrize(
    "prior",
    [
        NORMAL,
        NORMAL | {"prior": "truncated_normal", "high": 2},
        {"prior": "uniform", "low": -1, "high": 1},
        {"prior": "beta", "alpha": 2, "beta": 2, "low": -0.1},
    ],
)
def test_a_hyperprior_that_allows_negative_values_is_refused(name, prior):
    with pytest.raises(InputError, match="cannot be negative") as caught:
        problem(**{name: prior})
    assert caught.value.complaints[0].key == ("observables", "y", "hyperpriors", name)


def test_a_run_that_was_saved_with_such_a_hyperprior_still_opens(tmp_path):
    accepted = problem(noise_sd=NORMAL | {"prior": "truncated_normal", "low": 0})
    accepted.observables["y"].hyperpriors.noise_sd = Prior(**NORMAL)
    run = create_run(accepted, tmp_path / "run")
    assert run.dataset.problem.observables["y"].hyperpriors.noise_sd.prior == "normal"
