"""The types of summaries and settings describe what is really there."""

from pathlib import Path

import pytest
from pydantic import TypeAdapter

import kohlab
from kohlab.closure_test.result import ClosureSummary
from kohlab.problem.overrides import FitOverrides
from kohlab.problem.schema import FitSettings
from kohlab.runs.records import RunInfo
from kohlab.runs.summary import Summary
from runs.small import OBSERVED, write_problem

SAVED = sorted(path.parent for path in Path(__file__).parent.glob("saved/*/run.json"))


def assert_declared(shape, content):
    TypeAdapter(shape).validate_python(content, strict=True, extra="forbid")


@pytest.mark.parametrize("source", ["map", "chi2", "l2", "ko", *SAVED], ids=lambda s: Path(s).name)
def test_a_run_holds_what_its_types_declare_and_no_more(tmp_path, source):
    if source in SAVED:
        run = kohlab.Run(source)
    else:
        run = kohlab.fit(write_problem(tmp_path, "scattered"), tmp_path / "run", method=source)
    assert_declared(Summary, run.summary())
    assert_declared(RunInfo, run.info)


def test_a_closure_summary_holds_what_its_type_declares(tmp_path):
    problem = kohlab.load_problem(write_problem(tmp_path)).with_settings(method="chi2")
    assert_declared(ClosureSummary, kohlab.closure(problem, cases=3).summary())


def test_every_fit_setting_has_its_override():
    assert FitOverrides.__optional_keys__ == set(FitSettings.model_fields)


def test_a_problem_given_as_a_dict_can_be_saved(tmp_path):
    observable = {"observations": OBSERVED, "formula": "a * x", "inputs": ["x"], "output": "y"}
    problem = {"parameters": {"a": {"fixed": 2}}, "observables": {"y": observable}}
    saved = kohlab.load_problem(kohlab.save_problem(problem, tmp_path))
    assert saved.parameters["a"].fixed == 2 and saved.observables["y"].observations.is_file()
