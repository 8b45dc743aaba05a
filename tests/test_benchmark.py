"""The arithmetic behind the comparison with other libraries."""

import numpy as np
import pytest
from benchmarks.peers.density import Density
from benchmarks.peers.export import model_of, posterior_of, typical_scores
from benchmarks.peers.measures import ensemble_ess, least_ess
from benchmarks.peers.results import Results
from benchmarks.peers.rows import ROWS
from scipy import signal

from problems import UNIT, aligned, scattered


@pytest.mark.parametrize(
    "problem",
    [
        scattered(fit={"scheme": "integrated"}),
        scattered(emulator_transform="log", mean="linear"),
        aligned(emulator="shared", kernel="matern32"),
        aligned(10, 12, emulator="groups", emulator_transform="log"),
        aligned(10, emulator="components", mean="linear"),
    ],
)
def test_the_peers_are_given_kohlabs_density(problem):
    posterior = posterior_of(problem | {"parameters": {"a": UNIT, "b": UNIT}})
    density = Density.in_numpy(model := model_of(posterior))
    emulation, points = model.terms[0].emulation, typical_scores(model, 3)
    held = None if model.integrated else density.hold(emulation, emulation.kohlab_scores)
    theirs = [density(point, [held]) for point in points]
    np.testing.assert_allclose(theirs, posterior.target().values(points), atol=1e-3)


def test_swapping_chains_does_not_raise_the_ensembles_ess():
    rng = np.random.default_rng(0)
    chains = signal.lfilter([1], [1, -0.9], rng.normal(size=(12, 8000, 1)), axis=1)
    swapped, expected = rng.permuted(chains, axis=0), chains.size * (1 - 0.9) / (1 + 0.9)
    assert least_ess(swapped) > 5 * expected
    assert ensemble_ess(swapped) == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize(
    ("ess", "gradients", "how", "needed"),
    [
        (400, 5000, "measured", 5000),
        (100, 5000, "extended", 1000 + 400 * 40),
        (0, 500, "borrowed", 1000 + 400 * 8),
        (5, 41000, "credited", 1000 + 400 * 1000),  # it plainly mixes worse than on the ball drop
    ],
)
def test_a_capped_peer_is_charged_for_the_gradients_it_still_needs(
    tmp_path, ess, gradients, how, needed
):
    def add(row, ess, gradients):
        results.add({"row": row, "contestant": "kohlab", "seed": 0, "ess": 400})
        results.add(
            {
                "row": row,
                "contestant": "numpyro",
                "seed": 0,
                "preparation": {"seconds": 3, "seconds_per_gradient": 0.01},
                "setup_seconds": 2,
                "seconds": 2 + 0.01 * gradients,
                "chains": 2,
                "gradients": gradients,
                "warmup_gradients": min(gradients, 1000),
                "ess": ess,
            }
        )

    results = Results(tmp_path)
    add("ball-drop", 400, 1000 + 400 * 8)
    add("logistic-125", ess, gradients)
    score = Results(tmp_path).score(ROWS["logistic-125"], "numpyro", 0)
    assert (score.how, score.seconds) == (how, pytest.approx(3 + 2 + 0.01 * needed))
