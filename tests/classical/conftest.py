import itertools

import pytest

import kohlab


@pytest.fixture
def fit(tmp_path):
    numbers = itertools.count()
    return lambda problem, method, **settings: kohlab.fit(
        problem, tmp_path / f"run{next(numbers)}", method=method, **settings
    )
