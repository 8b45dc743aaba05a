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


# Long cases, whose like always run. `make test-all` has these too.
SLOW_CASES = (
    "test_a_fit_stopped_while_predicting_keeps_its_draws_and_resumes_to_the_whole_result[0.1-map]",
    "test_a_fit_matches_quadrature_and_opens_again",
    "test_the_command_stopped_and_run_again",
    "test_a_faint_ripple_is_found[20000]",
    "test_the_page_runs[figures.md]",
    "test_the_page_runs[sweeps.md]",
    "test_the_page_runs[study.md]",
    "test_the_page_runs[tutorial.md]",
    "test_the_page_runs[discrepancy.md]",
    "test_the_page_runs[closure.md]",
    "test_a_fit_stopped_while_predicting_keeps_its_draws_and_resumes_to_the_whole_result[0.0-map]",
    "test_a_fit_stopped_while_predicting_keeps_its_draws_and_resumes_to_the_whole_result[0.1-mcmc]",
    "test_a_cluster_gives_the_local_results",
    "test_a_constraint[1.2-hmc]",
    "test_a_part_of_the_benchmark[rosenbrock-mcmc]",
    "test_map_has_the_certified_errors[Bennett5]",
    "test_the_long_tails_that_a_discrepancy_gives[3-hmc]",
    "test_other_methods_and_closure[orthogonal-hmc]",
    "test_a_killed_worker_and_a_failing_fit_lose_no_other_run[cluster]",
    "test_a_mode_that_only_a_bent_emulator_allows_is_found[1]",
    "test_a_mode_that_only_a_bent_emulator_allows_is_found[2]",
    "test_noise_averages_down[stated]",
    "test_an_edited_prior_is_drawn_saved_and_kept_by_its_own_tab_alone",
    "test_a_long_curved_valley_is_followed_to_its_end",
    "test_a_python_simulator_fits_like_its_formula[in_tensorflow]",
    "test_a_fit_cut_short_again_and_again[vi-stop]",
    "test_closure_cases[closure_saturating-vi]",
    "test_closure_cases[closure_saturating-mcmc]",
    "test_case[ball_drop-vi]",
    "test_a_constraint[0.5-hmc]",
    "test_a_constraint[0.5-vi]",
    "test_every_kind_holds_the_truth_of_precise_data[groups-integrated]",
    "test_ticks_menus_and_legends_fit[1024-]",
    "test_every_topic_on_offer_is_drawn[query1]",
    "test_a_part_of_the_benchmark[line-1e-6-vi]",
    "test_the_true_period_among_its_aliases[vi-11]",
    "test_the_true_period_among_its_aliases[map-13]",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in SLOW_CASES:
            item.add_marker(pytest.mark.slow)
