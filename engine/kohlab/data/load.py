"""From a problem to its checked data."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kohlab.data.derived import check_derived
from kohlab.data.errors import error_columns
from kohlab.data.measurements import held_out, placeholders, read_measurements
from kohlab.data.members import with_members
from kohlab.data.parameters import check_against_priors, idle_parameters, reach, resolve_parameters
from kohlab.data.rows import Findings, Key, Mask, Rows
from kohlab.data.simulations import read_simulations
from kohlab.data.sizes import (
    check_sizes,
    responding_parameters,
    response_formula,
    shaping_parameters,
    size_formula,
)
from kohlab.data.snapping import snap
from kohlab.data.systematics import with_sources
from kohlab.data.types import Dataset, Measurements, ObservableData, Simulations
from kohlab.errors import InputError
from kohlab.formula import Constraint, Formula, names_in
from kohlab.methods import CLASSICAL
from kohlab.phrases import counted, listed, quoted, suggestion
from kohlab.problem.schema import Observable, Problem
from kohlab.tables.layout import are_quantities

__all__ = ["load_data", "load_inputs"]


def load_data(problem: Problem, *, lenient: bool = False) -> Dataset:
    """Read and check every table. One InputError lists all that is wrong."""
    findings = Findings(lenient=lenient)
    _check_settings(problem, findings)
    observables = {}
    for name in problem.observables:
        if data := _load_observable(problem, name, findings):
            observables[name] = data
    findings.raise_any()
    with findings.catching(("joint_prior", "draws")):
        parameters = resolve_parameters(problem, observables, findings)
    findings.raise_any()
    check_against_priors(problem, parameters, observables, findings)
    check_sizes(problem, parameters, observables, findings)
    findings.raise_any()
    parameters, observables = with_members(problem, parameters, observables)
    check_derived(problem.derived, parameters)
    idle = idle_parameters(problem, parameters, observables)
    findings.notes += [
        f"{name} shapes a discrepancy that this fit lacks, so it is held." for name in idle
    ]
    predicted = {
        name: observables.pop(name) for name in list(observables) if name not in problem.measured
    }
    with findings.catching(("observables",)):
        observables = with_sources(problem, observables)
    findings.raise_any()
    notes = list(dict.fromkeys(findings.notes))
    return Dataset(problem, parameters | idle, observables, notes, predicted)


def load_inputs(dataset: Dataset, observable: str, table: Path | pd.DataFrame) -> pd.DataFrame:
    """The inputs of `observable` in every row of `table`, checked and matched like observations."""
    if observable not in (every := dataset.every):
        advice = suggestion(observable, list(every))
        raise InputError(f"There is no observable {quoted(observable)}. {advice}")
    data, findings = every[observable], Findings()
    known = data.observations.inputs
    categorical = [name for name in known if known[name].dtype.kind != "f"]
    rows = Rows(table, ("observables", observable, "inputs"), list(known.columns), findings)
    inputs = rows.inputs({name: name for name in known}, categorical)
    findings.raise_any()
    if data.simulations:
        inputs = _matched(inputs, data.simulations, rows, np.ones(len(rows), dtype=bool))
    findings.raise_any()
    return inputs


def _check_settings(problem: Problem, findings: Findings) -> None:
    for name, parameter in problem.parameters.items():
        if parameter.levels and problem.fit.method not in CLASSICAL:
            findings.complain(
                f"{name} has levels, which only the methods {listed(CLASSICAL)} accept. "
                "Choose one of those, or give it a prior.",
                ("parameters", name, "levels"),
            )
    for text in problem.constraints:
        with findings.catching(("constraints",)):
            used = Constraint(text, problem.parameters).variables
            if several := [name for name in used if problem.parameters[name].per]:
                raise InputError(
                    f"A constraint cannot use {listed(several)}, which has several values."
                )


def _check_names(problem: Problem, observable: Observable, key: Key, findings: Findings) -> None:
    def complain(field: str, message: str) -> None:
        findings.complain(f"{'.'.join(key)}.{field}: {message}", (*key, field))

    parameters = list(problem.parameters)
    simulated = [*observable.inputs, *parameters, observable.output]
    for field, given, known, kind in (
        ("parameters", observable.parameters or [], parameters, "a parameter"),
        ("categorical", observable.categorical, observable.inputs, "an input"),
        ("input_units", observable.input_units, observable.inputs, "an input"),
        ("priors", observable.priors.discrepancy_length, observable.inputs, "an input"),
        ("simulation_columns", observable.simulation_columns, simulated, "in the problem"),
    ):
        for name in given:
            if name not in known:
                complain(field, f"{quoted(name)} is not {kind}. {suggestion(name, known)}")
    for field, names in (
        ("inputs", observable.inputs),
        ("parameters", observable.parameters or []),
        ("error", error_columns(observable)),
    ):
        for name in (name for name, count in Counter(names).items() if count > 1):
            complain(field, f"{quoted(name)} is listed twice. Keep one.")
    if isinstance(noise := observable.simulation_error, str) and noise in {
        observable.simulation_columns.get(name, name) for name in simulated
    }:
        complain("simulation_error", f"{quoted(noise)} has another role. Name a column of sds.")
    for name in observable.inputs:
        if name in parameters:
            complain("inputs", f"{quoted(name)} is also a parameter. It can be only one of them.")
        if name == observable.output:
            complain("inputs", f"{quoted(name)} is also the output. It can be only one of them.")


def _load_observable(problem: Problem, name: str, findings: Findings) -> ObservableData | None:
    observable, key = problem.observables[name], ("observables", name)
    before = len(findings.complaints)
    _check_names(problem, observable, key, findings)
    if len(findings.complaints) > before:
        return None
    names = list(problem.parameters) if observable.parameters is None else observable.parameters
    tables = _open_tables(observable, names, key, findings)
    if observable.parameters is None and observable.formula is None:
        names = _simulated(problem, observable, tables)
    responding: list[str] = []
    if observable.formula is not None:
        with findings.catching((*key, "formula")):
            used = Formula(observable.formula, [*observable.inputs, *names]).variables
            names = [name for name in names if name in used]
    with findings.catching((*key, "response")):
        if response := response_formula(problem, name):
            responding = [own for own in problem.parameters if own in response.variables]
    # The column of a parameter's members is an input of names, whether it is listed or not.
    per = list(
        {column: 0 for own in (*names, *responding) if (column := problem.parameters[own].per)}
    )
    listed_inputs, inputs = observable.inputs, list(dict.fromkeys([*observable.inputs, *per]))
    observable = observable.model_copy(
        update={"inputs": inputs, "categorical": observable.categorical + per}
    )
    categorical = _categorical(observable, tables, findings)
    for field in ("formula", "response", "discrepancy_size"):
        if names_in_it := [
            own for own in names_in(getattr(observable, field) or "") if own in categorical
        ]:
            message = (
                f"The formula {quoted(getattr(observable, field))} uses "
                f"{listed(map(quoted, names_in_it))}, "
                "which holds names. A formula needs a column of plain numbers."
            )
            findings.complain(message, (*key, field))
    with findings.catching((*key, "discrepancy_size")):
        size_formula(problem, name)
    shown = None  # the points of an observable that is only predicted
    if observable.observations is None and (given := tables.get("grid") or tables.get("test")):
        shown = given.inputs({own: own for own in observable.inputs}, categorical)
        if "test" in tables and not tables["test"].has(observable.output):
            del tables["test"]
            tables["grid"] = given
    measured = {
        field: read_measurements(tables[field], observable, categorical)
        for field in ("observations", "test")
        if field in tables
    }
    simulations = None
    if rows := tables.get("simulations") or tables.get("design"):
        with findings.catching((*key, "simulations")):
            parameters = {name: problem.parameters[name] for name in names}
            points = tables.get("grid") or tables.get("observations") or tables.get("test")
            if observable.design is not None and points is None:
                raise InputError(
                    f"The matrix of {name} needs its points. Give a table of them as `grid`."
                )
            renamed = observable.simulation_columns.get
            own = [
                n
                for n in listed_inputs
                if n not in per or observable.design is not None or rows.has(renamed(n, n))
            ]
            simulated = observable.model_copy(update={"inputs": own})
            if found := read_simulations(rows, points, simulated, parameters, categorical):
                simulations, names = found
    if len(findings.complaints) > before:
        return None

    ready: dict[str, Measurements] = {}
    for field, reading in measured.items():
        assert reading is not None
        inputs_read = reading.measured.inputs
        if simulations:
            inputs_read = _matched(inputs_read, simulations, tables[field], reading.used)
            reading = replace(reading, measured=replace(reading.measured, inputs=inputs_read))
        elif observable.formula is not None and field == "observations":
            _check_idle_inputs(observable, reading.measured, tables[field], problem)
        if reading.measured.sides is not None and problem.fit.method in CLASSICAL:
            limited = reading.used.copy()
            limited[limited] = reading.measured.sides != 0
            message = "a limit needs a Bayesian method. Choose one, or remove the row."
            tables[field].complain(limited, observable.output, message, ("fit", "method"))
        held = np.zeros(len(inputs_read), dtype=bool)
        if observable.holdout:
            with findings.catching((*key, "holdout")):
                held = held_out(inputs_read, observable.holdout)
                held &= True if reading.measured.sides is None else reading.measured.sides == 0
                ready["test"] = reading.take(held, observable)
                count = counted(int(held.sum()), "observation")
                findings.notes.append(f"{count} of {name} held out as test points.")
        ready[field] = reading.take(~held, observable)
    if observable.observations is None:
        if per and shown is None:
            findings.complain(
                f"{name} needs the names of its {listed(per)}. Give them as `test`.", (*key, "test")
            )
            return None
        if (
            shown is not None
            and simulations
            and (given := tables.get("grid") or tables.get("test"))
        ):
            shown = _matched(shown, simulations, given, np.ones(len(shown), bool))
        ready["observations"] = placeholders(observable, shown, simulations)
    taken = list(dict.fromkeys([*names, *responding]))
    return ObservableData(taken, ready["observations"], ready.get("test"), simulations, list(names))


def _open_tables(
    observable: Observable, parameters: list[str], key: Key, findings: Findings
) -> dict[str, Rows]:
    measured = {*observable.inputs, observable.output, observable.label or "", *observable.where}
    simulated = {
        observable.simulation_columns.get(name, name)
        for name in (*observable.inputs, *parameters, observable.output, *observable.where)
    }
    measured |= set(error_columns(observable))
    if isinstance(observable.simulation_error, str):
        simulated.add(observable.simulation_error)
    tables = {}
    for field in (
        "observations",
        "test",
        "grid",
        "simulations" if observable.design is None else "design",
    ):
        if (source := getattr(observable, field)) is not None:
            with findings.catching((*key, field)):
                is_measured = field in ("observations", "test")
                names = measured if is_measured or field == "grid" else simulated
                sideways = is_measured and observable.sideways
                rows = Rows(source, (*key, field), names, findings, sideways=sideways)
                rows.select(observable.where)
                asked = [*observable.inputs, *observable.where]
                rows.refuse_pooled_blocks(observable.output, asked)
                rows.refuse_summaries()
                tables[field] = rows
    for column in observable.where:
        if tables and not any(rows.has(column) for rows in tables.values()):
            next(iter(tables.values())).text(column, (*key, "where"))  # complains of its absence
    return tables


def _simulated(problem: Problem, observable: Observable, tables: dict[str, Rows]) -> list[str]:
    """All parameters, but those of a size or a response that are no column of the simulations."""
    shaping = shaping_parameters(problem) | responding_parameters(problem)
    rows = tables.get("simulations") or tables.get("design")
    return [
        name
        for name in problem.parameters
        if name not in shaping or (rows and rows.has(observable.simulation_columns.get(name, name)))
    ]


def _categorical(observable: Observable, tables: dict[str, Rows], findings: Findings) -> list[str]:
    """The inputs that are names: those declared so, and those that are text in every table."""
    found = list(observable.categorical)
    for name in observable.inputs:
        renamed = {"simulations": observable.simulation_columns.get(name, name)}
        columns = [(rows, renamed.get(field, name)) for field, rows in tables.items()]
        is_text = [rows.is_text(column) for rows, column in columns if rows.has(column)]
        if name in found or not is_text or not all(is_text):
            continue
        rows, column = next((rows, column) for rows, column in columns if rows.has(column))
        cells = rows.text(column, (*rows.key[:-1], "inputs"))
        # Numbers typed with their unit are left as numbers, so that they are complained of.
        if not are_quantities(cells.iloc[:1000].tolist()):
            found.append(name)
            findings.notes.append(f"The input {quoted(name)} holds text, so it is read as names.")
    return found


def _check_idle_inputs(
    observable: Observable, measured: Measurements, rows: Rows, problem: Problem
) -> None:
    """Refuse an input that neither varies nor enters the formula: it is the wrong column."""
    used = Formula(observable.formula or "", [*observable.inputs, *problem.parameters]).variables
    used += names_in(f"{observable.response or ''} {observable.discrepancy_size or ''}")
    for name, column in measured.inputs.select_dtypes("float").items():
        if name not in used and len(column) > 1 and column.nunique() == 1:
            rows.findings.complain(
                f"{rows.name}, column {quoted(name)} is {column.iloc[0]:g} in every row, and the "
                "formula does not use it. Remove it from `inputs`.",
                (*rows.key[:-1], "inputs"),
            )


def _matched(
    inputs: pd.DataFrame, simulations: Simulations, rows: Rows, used: Mask
) -> pd.DataFrame:
    """Snap `inputs`, the `used` ones of `rows`, to the simulations, and compare their ranges."""
    campaign = simulations.campaign
    points = campaign.points if campaign else simulations.inputs
    if campaign:
        inputs = inputs.assign(**snap(inputs[points.columns], points))
    for name, column in inputs[points.columns].items():
        marked = np.zeros(len(rows), dtype=bool)
        if column.dtype.kind == "f":
            values = points[name].to_numpy()
            marked[used] = ~column.between(*reach(values))
            outside = f"outside the simulations' range, {values.min():.6g} to {values.max():.6g}"
            rows.note(marked, name, f"{outside}. The emulator extrapolates there.")
        elif (unknown := ~column.isin(known := points[name].unique())).any():
            marked[used] = unknown
            word = column[unknown].iloc[0]
            advice = suggestion(word, list(known[:1000]))
            rows.complain(marked, name, f"no simulation has {quoted(word)}. {advice}", rows.key)
    return inputs
