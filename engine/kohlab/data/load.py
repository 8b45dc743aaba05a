"""From a problem to its checked data."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kohlab.data.measurements import error_columns, held_out, read_measurements
from kohlab.data.parameters import check_against_priors, idle_parameters, reach, resolve_parameters
from kohlab.data.rows import Findings, Key, Mask, Rows
from kohlab.data.simulations import read_simulations
from kohlab.data.sizes import check_sizes, shaping_parameters, size_formula
from kohlab.data.snapping import snap
from kohlab.data.types import Dataset, Measurements, ObservableData, Simulations
from kohlab.errors import InputError
from kohlab.formula import Constraint, Formula
from kohlab.methods import CLASSICAL
from kohlab.phrases import counted, listed, quoted, suggestion
from kohlab.problem.schema import Observable, Problem
from kohlab.tables.layout import are_quantities

__all__ = ["load_data", "load_inputs"]


def load_data(problem: Problem) -> Dataset:
    """Read and check every table. One InputError lists all that is wrong."""
    findings = Findings()
    _check_settings(problem, findings)
    observables = {}
    for name in problem.observables:
        if data := _load_observable(problem, name, findings):
            observables[name] = data
    findings.raise_any()
    parameters = resolve_parameters(problem, observables, findings)
    findings.raise_any()
    check_against_priors(problem, parameters, observables, findings)
    check_sizes(problem, parameters, observables, findings)
    findings.raise_any()
    idle = idle_parameters(problem, parameters, observables)
    findings.notes += [
        f"{name} shapes a discrepancy that this fit lacks, so it is held." for name in idle
    ]
    parameters |= idle
    return Dataset(problem, parameters, observables, list(dict.fromkeys(findings.notes)))


def load_inputs(dataset: Dataset, observable: str, table: Path | pd.DataFrame) -> pd.DataFrame:
    """The inputs of `observable` in every row of `table`, checked and matched like observations."""
    if observable not in dataset.observables:
        advice = suggestion(observable, list(dataset.observables))
        raise InputError(f"There is no observable {quoted(observable)}. {advice}")
    data, findings = dataset.observables[observable], Findings()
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
            Constraint(text, problem.parameters)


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
    categorical = _categorical(observable, tables, findings)
    with findings.catching((*key, "discrepancy_size")):
        if size := size_formula(problem, name):
            _refuse_names(size, categorical)
    if observable.parameters is None and observable.formula is None:
        names = _simulated(problem, observable, tables)
    measured = {
        field: read_measurements(tables[field], observable, categorical)
        for field in ("observations", "test")
        if field in tables
    }
    simulations = None
    if rows := tables.get("simulations") or tables.get("design"):
        with findings.catching((*key, "simulations")):
            parameters = {name: problem.parameters[name] for name in names}
            observations = tables.get("observations")
            if found := read_simulations(rows, observations, observable, parameters, categorical):
                simulations, names = found
    if observable.formula is not None:
        with findings.catching((*key, "formula")):
            names = _formula_parameters(observable, names, categorical)
    if len(findings.complaints) > before:
        return None

    ready: dict[str, Measurements] = {}
    for field, reading in measured.items():
        assert reading is not None
        inputs = reading.measured.inputs
        if simulations:
            inputs = _matched(inputs, simulations, tables[field], reading.used)
            reading = replace(reading, measured=replace(reading.measured, inputs=inputs))
        elif observable.formula is not None and field == "observations":
            _check_idle_inputs(observable, reading.measured, tables[field], problem)
        held = np.zeros(len(inputs), dtype=bool)
        if observable.holdout:
            with findings.catching((*key, "holdout")):
                held = held_out(inputs, observable.holdout)
                ready["test"] = reading.take(held, observable)
                count = counted(int(held.sum()), "observation")
                findings.notes.append(f"{count} of {name} held out as test points.")
        ready[field] = reading.take(~held, observable)
    return ObservableData(list(names), ready["observations"], ready.get("test"), simulations)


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
    for field in ("observations", "test", "simulations" if observable.design is None else "design"):
        if (source := getattr(observable, field)) is not None:
            with findings.catching((*key, field)):
                names = measured if field in ("observations", "test") else simulated
                rows = Rows(source, (*key, field), names, findings)
                rows.select(observable.where)
                rows.refuse_summaries()
                tables[field] = rows
    for column in observable.where:
        if tables and not any(rows.has(column) for rows in tables.values()):
            next(iter(tables.values())).text(column, (*key, "where"))  # complains of its absence
    return tables


def _simulated(problem: Problem, observable: Observable, tables: dict[str, Rows]) -> list[str]:
    """All parameters, but those that shape a discrepancy and are no column of the simulations."""
    shaping, rows = shaping_parameters(problem), tables.get("simulations") or tables.get("design")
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


def _formula_parameters(
    observable: Observable, parameters: list[str], categorical: Collection[str]
) -> list[str]:
    formula = Formula(observable.formula or "", [*observable.inputs, *parameters])
    _refuse_names(formula, categorical)
    return [name for name in parameters if name in formula.variables]


def _refuse_names(formula: Formula, categorical: Collection[str]) -> None:
    if named := [quoted(name) for name in formula.variables if name in categorical]:
        raise InputError(
            f"The formula {quoted(formula.text)} uses {listed(named)}, which holds names. "
            "A formula needs a column of plain numbers."
        )


def _check_idle_inputs(
    observable: Observable, measured: Measurements, rows: Rows, problem: Problem
) -> None:
    """Refuse an input that neither varies nor enters the formula: it is the wrong column."""
    used = Formula(observable.formula or "", [*observable.inputs, *problem.parameters]).variables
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
        inputs = snap(inputs, points)
    for name, column in inputs.items():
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
