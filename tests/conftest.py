import os
from pathlib import Path

import pytest

# Tests run side by side, and BLAS threads would only fight over the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    """No test may touch the runs of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KOHLAB_HOME", str(tmp_path_factory.mktemp("kohlab-home")))
        yield


@pytest.fixture(scope="session")
def cases():
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def limit_run(tmp_path_factory):
    """The ball drop, whose g piles up on its lower bound."""
    import kohlab

    return kohlab.fit("ball-drop", tmp_path_factory.mktemp("runs") / "limit")


@pytest.fixture(scope="session")
def reference_data():
    if not (folder := os.environ.get("KOHLAB_REFERENCE_DATA")):
        pytest.skip("KOHLAB_REFERENCE_DATA does not name the folder of published data")
    return Path(folder)
