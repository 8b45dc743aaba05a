"""Between a draft and problem files: examples, runs, checking and saving."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

import kohlab_examples
from kohlab.data.load import load_data
from kohlab.data.types import Dataset
from kohlab.errors import Complaint, InputError
from kohlab.model.size import check_size
from kohlab.phrases import listed
from kohlab.problem.archive import pack
from kohlab.problem.file import load_confined, parse_problem, save_problem
from kohlab.problem.schema import Problem
from kohlab.run import Run
from kohlab.runs.names import check_names
from kohlab.untyped import Untyped
from kohlab_dashboard.state.draft import Draft, map_tables, table_roles, tables_in
from kohlab_dashboard.state.store import TableStore, is_missing, missing, name_of

__all__ = ["UNTITLED", "blank", "check", "design", "draft_of", "example", "of_run", "packed"]

UNTITLED = "My calibration"


def blank() -> Draft:
    return Draft({"title": UNTITLED, "parameters": {}, "observables": {}}, origin="guess")


def example(name: str, store: TableStore) -> Draft:
    draft = draft_of(load_confined(kohlab_examples.folder(name)), store.add)
    draft.example = name
    return draft


def of_run(run: Run, store: TableStore) -> Draft:
    """A run's settings, to edit. The name of a Python simulator stays behind."""
    draft = draft_of(run.problem, store.add)
    for section in draft.settings["observables"].values():
        section.pop("simulator", None)
    return draft


def design(settings: Untyped, store: TableStore, points: int) -> pd.DataFrame:
    """A first design needs only the priors, so an unfinished observable is no obstacle."""
    from kohlab.planning import first_design  # takes a second, which the start cannot spare

    if _gaps(settings):
        stand_in = {"observations": missing("none"), "simulations": missing("none"), "output": "-"}
        kept = {key: settings[key] for key in ("parameters", "constraints") if key in settings}
        seed = {key: value for key, value in settings.get("fit", {}).items() if key == "seed"}
        settings = kept | {"fit": seed, "observables": {"-": stand_in}}
    return first_design(parse_problem(settings, store.folder), points)


def check(settings: Untyped, store: TableStore) -> Dataset:
    """The data of a set-up that is ready to fit. Otherwise, raises all that is wrong."""
    if gaps := _gaps(settings):
        raise InputError(*gaps)
    problem = parse_problem(settings, store.folder)
    check_names(problem)
    dataset = load_data(problem)
    check_size(dataset)
    return dataset


def packed(settings: Untyped, store: TableStore) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        save_problem(parse_problem(settings, store.folder), folder)
        return pack(Path(folder))


def draft_of(problem: Problem, keep: Callable[[Path], str]) -> Draft:
    draft = Draft(problem.model_dump(exclude_defaults=True))

    def kept(path: Path) -> str:
        if (table := keep(path)) not in draft.tables:
            draft.tables.append(table)
        return table

    map_tables(draft.settings, kept)
    return draft


def _gaps(settings: Untyped) -> list[Complaint]:
    """What has yet to be filled in, said in the page's words rather than the file's."""
    if not settings.get("observables"):
        return [Complaint("Drop your tables, or choose an example.", ("observables",))]
    measured = any(section.get("observations") for section in settings["observables"].values())
    return [
        Complaint(text, ("observables", name, key))
        for name, section in settings["observables"].items()
        for key, text in dict(_gaps_of(section, bool(settings.get("parameters")))).items()
        if not (measured and key == "observations" and key not in settings["observables"][name])
    ]


def _gaps_of(section: Untyped, has_parameters: bool) -> Iterator[tuple[str, str]]:
    wanted = {"observations": "Choose the measurements.", "output": "Choose the output."}
    if "formula" in section:
        wanted["formula"] = "Type the formula, or switch to a table of simulations."
    else:
        wanted["simulations"] = "Choose the simulations, or switch to a formula."
    yield from ((key, text) for key, text in wanted.items() if not section.get(key))
    if not has_parameters:
        yield "parameters", "Give at least one parameter."
    for key in table_roles(section):
        if absent := [name_of(t) for t in tables_in(section.get(key)) if is_missing(t)]:
            yield key, f"Drop {listed(absent, len(absent))} too."
        elif section.get(key) == {}:
            yield key, "Add a table, and give it a name."
    for kernel, nu in (("kernel", "nu"), ("discrepancy_kernel", "discrepancy_nu")):
        if section.get(kernel) == "matern" and nu not in section:
            yield nu, "Give ν, such as 2."
    if "holdout" in section and "test" in section:
        yield "holdout", "There is a table of test points already. Leave one of the two blank."
    if "matrix_rows" in section and "design" not in section:
        yield "matrix_rows", "This needs a design table. Choose one, or set this back."
    if "normalisation_group" in section and "normalisation_error" not in section:
        yield "normalisation_error", "Give the error that is shared, or share it within nothing."
