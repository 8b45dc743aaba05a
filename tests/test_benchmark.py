"""The arithmetic behind the comparison with other libraries."""

import numpy as np
import pytest
from benchmarks.peers import report
from benchmarks.peers.density import Density
from benchmarks.peers.export import model_of, posterior_of, typical_scores
from benchmarks.peers.measures import GOALS, Race
from benchmarks.peers.results import PEERS, Results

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


def test_a_goal_is_reached_between_two_looks_unless_there_was_no_answer_before():
    race = Race(60, lambda: 0.0)
    race.look({"ess": 200}, 10)
    race.look({"ess": 600}, 20)
    assert race.running
    race.look({"ess": 9000}, 30, gradual=False)
    assert race.record["reached"] == {"400": 15, "5000": 30} and not race.running


def test_a_stopped_peer_gives_a_bound_and_no_ratio(tmp_path):
    results, cell = Results(tmp_path / "raw.jsonl"), {"row": "formula", "seed": 0}
    for goal, seconds in ((400, 2), (5000, 10)):
        results.add(
            cell | {"contestant": f"kohlab-{goal}", "seconds": 0, "reached": {goal: seconds}}
        )
    peer = {"contestant": "pymc", "prepared_seconds": 3, "seconds": 57, "reached": {400: 5}}
    results.add(cell | peer)
    assert not report.ratio(results, "formula", 400)[1]
    for other in PEERS[1:]:
        results.add(cell | {"contestant": other, "seconds": 70, "reached": {}})
    results = Results(tmp_path / "raw.jsonl")
    assert [report.ratio(results, "formula", goal)[1] for goal in GOALS] == [
        "4.0× PyMC",
        "over 6.0×",
    ]
