import pytest

import kohlab
from classical.problems import noisy_line, observable, problem


@pytest.fixture(scope="session")
def make_run(tmp_path_factory):
    def make(given, name="run", **settings):
        return kohlab.fit(
            given, tmp_path_factory.mktemp("runs") / name, **{"method": "map"} | settings
        )

    return make


@pytest.fixture(scope="session")
def line():
    """Linear with normal priors and known errors, so that its posterior has a closed form."""
    parameters = {
        name: {"prior": "normal", "mean": 1, "sd": sd} for name, sd in (("a", 1), ("b", 3))
    }
    given = observable("a + b*x", *noisy_line(), 0.1, extra_noise=False)
    return problem(parameters, given, fit={"discrepancy": "none"})


@pytest.fixture(scope="session")
def line_run(make_run, line):
    return make_run(line, "line")


@pytest.fixture(scope="session")
def ball_run(make_run):
    return make_run("ball-drop", "ball")
