"""A drop never discards a setting, never changes a column's role, and is never ignored."""

import numpy as np
import pandas as pd
import pytest

from dashboard.unserved import control, drop, faults, finish, send, text_of
from kohlab import limits
from kohlab_dashboard.parts.uploader import Uploader
from kohlab_dashboard.state import loading
from kohlab_dashboard.state.draft import map_tables, recent_drafts
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.shell import Shell

_DRAWN = np.random.default_rng(0).uniform(1, 2, (3, 40)).round(3)
SIMULATED = pd.DataFrame(dict(zip(["tuning", "load", "current"], _DRAWN, strict=True)))
SIMULATED["diameter"] = SIMULATED.prod(axis=1)
MEASURED = SIMULATED.drop(columns="tuning").head(12)
KERNEL = ("observables", "diameter", "kernel")


def csv(name, table):
    return name, table.to_csv(index=False)


def pair(name="observations.csv"):
    return csv(name, MEASURED), csv("simulations.csv", SIMULATED)


def fitted_rows(session):
    """How many measurements a press on Fit takes, or None if it starts no fit."""
    before = session.draft.run
    session.fits.start()
    if session.draft.run == before:
        return None
    observables = session.library.find(session.draft.run).dataset.observables
    return sum(len(data.observations.output) for data in observables.values())


def settings_of(draft):
    settings = draft.get(())
    map_tables(settings, lambda _: "a table")
    return settings


def edit(session):
    session.put(KERNEL, "matern32")
    session.put(("parameters", "tuning"), {"prior": "normal", "mean": 1.5, "sd": 0.1})


def as_dropped(session):
    pass


def saved_and_loaded(session):
    saved = loading.packed(session.draft.settings, session.store)
    session.open_example("ball-drop")
    drop(session, ("problem.zip", saved))


def copied_from_a_run(session):
    session.fits.start()
    session.open_run(session.draft.run, edit=True)


@pytest.mark.parametrize("history", [as_dropped, saved_and_loaded, copied_from_a_run])
@pytest.mark.parametrize(
    ("first", "corrected"),
    [
        ("my data.csv", "my data.csv"),
        ("observations.csv", "observations.csv"),
        ("observations.csv", "observations (1).csv"),
        ("observations (1).csv", "Observations (2).txt"),
        ("Schweißpunkte & Co.csv", "Schweißpunkte & Co - Copy.csv"),
    ],
)
def test_a_corrected_table_is_fitted_with_every_setting_kept(session, history, first, corrected):
    drop(session, *pair(first))
    edit(session)
    history(session)
    before = settings_of(session.draft)
    report = drop(session, csv(corrected, MEASURED.head(9)))
    assert "9 rows, from 12" in report.files[0][1]
    assert settings_of(session.draft) == before and session.draft.get(KERNEL) == "matern32"
    assert fitted_rows(session) == 9
    session.drops.undo()
    assert fitted_rows(session) == 12


def test_measurements_that_lack_an_input_are_an_error_and_make_no_parameter_of_it(session):
    drop(session, *pair())
    report = drop(session, csv("observations.csv", MEASURED.drop(columns="current")))
    assert "lacks current" in report.files[0][1]
    assert session.draft.names("parameters") == ["tuning"] and fitted_rows(session) is None
    assert "has no column" in faults(Shell(session))["observables", "diameter", "inputs"]


@pytest.mark.parametrize("example", ["beta-decay", "ball-drop", "tuo-wu"])
def test_own_tables_take_over_from_an_edited_example_and_its_edits_come_along(session, example):
    session.open_example(example)
    session.put(("observables", session.observable, "discrepancy_kernel"), "matern12")
    session.put(("fit", "seed"), 7)
    edited = session.draft.get(())
    assert "new problem" in drop(session, *pair()).headline
    assert fitted_rows(session) == 12
    problem = session.dataset.problem
    (observable,) = problem.observables.values()
    assert (observable.discrepancy_kernel, observable.kernel) == ("matern12", "auto")
    assert (problem.fit.seed, problem.caveat) == (7, None)
    session.drops.undo()
    assert session.draft.settings == edited


@pytest.mark.parametrize(
    ("answer", "rows", "kernel"),
    [
        ("Replace observations.csv", 9, "matern32"),
        ("Use as the test points", 12, "matern32"),
        ("Only add to the menus", 12, "matern32"),
        ("Start a new problem", None, None),
    ],
)
def test_an_unclear_table_is_asked_about_and_holds_up_fits_even_after_a_reload(
    session, answer, rows, kernel
):
    drop(session, *pair())
    edit(session)
    report = drop(session, csv("tuesday.csv", MEASURED.head(9)))
    reloaded = Session(session.workers, session.link)
    assert reloaded.drops.report == report and "tuesday.csv?" in report.headline
    for start in (reloaded.fits.start, reloaded.fits.queue):
        start()
        assert "tuesday.csv" in reloaded.notice and not session.library.entries()
    reloaded.drops.choose(answer)
    assert (fitted_rows(reloaded), reloaded.draft.get(KERNEL)) == (rows, kernel)


def test_another_problem_under_the_same_names_replaces_nothing_unasked(session):
    drop(session, *pair())
    edit(session)
    before = session.draft.get(())
    names = {"tuning": "k", "load": "x", "current": "t", "diameter": "y"}
    tables = MEASURED.rename(columns=names), SIMULATED.rename(columns=names)
    drop(session, *map(csv, ("observations.csv", "simulations.csv"), tables, strict=True))
    assert session.draft.settings == before and fitted_rows(session) is None
    session.drops.choose("Add as another observable")
    assert session.draft.names("parameters") == ["tuning", "k"] and fitted_rows(session) == 24


def test_namesakes_that_saving_numbered_are_not_mistaken_for_each_other(session):
    drop(session, *pair())
    drop(session, csv("tuesday.csv", MEASURED.head(5)))
    session.drops.choose("Use as the test points")
    test = session.store.add(session.store.folder / session.draft.tables[-1], "observations.csv")
    session.put(("observables", "diameter", "test"), test)
    saved_and_loaded(session)
    report = drop(session, csv("observations.csv", MEASURED.head(4)))
    assert {"Replace observations.csv", "Replace observations_2.csv"} <= set(report.ways)
    assert fitted_rows(session) is None


@pytest.mark.parametrize("order", [1, -1])
def test_tables_dropped_one_by_one_make_the_same_problem(session, order):
    drop(session, *pair())
    together = session.draft.get(("observables",))
    session.open_example("beta-decay")
    for file in pair()[::order]:
        drop(session, file)
    assert session.draft.get(("observables",)) == together and fitted_rows(session) == 12


def test_simulations_that_would_change_a_guessed_role_are_asked_about(session):
    drop(session, csv("observations.csv", MEASURED.assign(humidity=range(12)).iloc[:, ::-1]))
    before = session.draft.get(())
    report = drop(session, pair()[1])
    assert session.draft.settings == before and "Guess all the columns anew" in report.ways
    session.drops.choose("Guess all the columns anew")
    assert session.dataset.problem.observables["diameter"].inputs == ["current", "load"]


def test_a_fit_asked_for_while_a_table_arrives_takes_that_table(session):
    drop(session, *pair())
    send(uploader := Uploader(session), csv("observations.csv", MEASURED.head(9)))
    assert fitted_rows(session) is None
    finish(uploader)
    assert len(session.watch.run.dataset.observables["diameter"].observations.output) == 9


@pytest.mark.parametrize(("size", "reason"), [(200, "did not arrive whole"), (10, "the limit")])
def test_a_file_is_not_taken_at_the_size_that_the_browser_claims(
    session, monkeypatch, size, reason
):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2 * size)
    uploader = Uploader(session)
    uploader._handle_msg({"name": "a.csv", "size": size, "offset": 0, "data": b"1,2\n" * 25})
    finish(uploader)
    assert reason in session.drops.report.faults[0]
    assert not list(session.store.folder.glob(".*/*"))


def test_undoing_a_drop_keeps_later_edits_among_the_recent_set_ups(session):
    drop(session, *pair())
    drop(session, csv("observations.csv", MEASURED.head(9)))
    edit(session)
    session.drops.undo()
    kernels = [draft.get(KERNEL) for _, draft in recent_drafts(session.workers.home)]
    assert session.draft.get(KERNEL) is None and "matern32" in kernels


def test_a_published_campaign_is_ready_to_fit_and_no_error_can_be_counted_twice(session):
    x, design = np.arange(1.0, 6), np.linspace(1, 2, 9)
    files = [("Design.dat", "# Parameter A\n" + "\n".join(map(str, design)))]
    for name, stat in (("near", 0.1), ("far", 0.3)):
        columns = {"x": x, "y": 1.5 * x, "stat,low": stat, "stat,high": stat}
        measured = pd.DataFrame(columns | {"sys,low": 0.2, "sys,high": 0.2})
        files.append((f"Data_{name}.dat", measured.to_csv(sep=" ", index=False)))
        matrices = {"Prediction": np.outer(x, design), "Covariance": stat**2 * np.eye(5) + 0.04}
        for kind, matrix in matrices.items():
            text = pd.DataFrame(matrix).to_csv(sep=" ", index=False, header=False)
            files.append((f"{kind}_{name}.dat", text))
    report = drop(session, *files, ("model.py", "a = 1\nb = 2\n"), csv("notes.csv", MEASURED))
    assert len(report.files) == 8 and report.files[0] == (
        "notes.csv",
        "Not used. It is in the menus.",
    )
    assert "model.py is code" in report.faults[0] and session.complaints == []
    errors = session.dataset.observables["y"].observations.error
    assert errors == pytest.approx(np.repeat(np.hypot([0.3, 0.1], 0.2), 5))

    shell, key = Shell(session), ("observables", "y", "error")
    control(shell, *key).value = ["sys,low"]
    assert "count twice. Untick that under Errors" in faults(shell)[key]


def test_two_files_of_one_name_in_one_drop_are_both_refused(session):
    drop(session, *pair())
    report = drop(session, *(csv("observations.csv", MEASURED.head(rows)) for rows in (5, 9)))
    assert "Two files are called" in report.faults[0] and fitted_rows(session) == 12


def test_a_result_says_when_the_set_up_is_no_longer_its_own(session):
    drop(session, *pair())
    session.fits.start()
    shell = Shell(session)
    assert "has changed since" not in text_of(shell)
    drop(session, csv("observations.csv", MEASURED.head(9)))
    session.view = "fit"
    assert "has changed since" in text_of(shell)
    session.drops.undo()
    for seed in (3, None):
        session.put(("fit", "seed"), seed)
    assert "has changed since" not in text_of(shell)


def test_own_tables_are_not_mixed_unasked_with_an_examples_of_the_same_names(session):
    session.open_example("logistic")
    line = pd.DataFrame({"x": [1, 2, 3], "y": [2, 4, 6.1]})
    report = drop(session, csv("observations.csv", line), ("covariance.csv", "1,0,0\n0,1,0\n0,0,1"))
    assert "new problem" in report.headline

    session.open_example("ball-drop")
    names = {"tuning": "g", "load": "time", "diameter": "height"}
    own = (table.drop(columns="current").rename(columns=names) for table in (MEASURED, SIMULATED))
    drop(session, *map(csv, ("observations.csv", "simulations.csv"), own, strict=True))
    assert fitted_rows(session) is None
    session.drops.choose("Start a new problem")
    assert session.dataset.observables["height"].test is None
