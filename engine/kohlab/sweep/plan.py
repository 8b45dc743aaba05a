"""A sweep's folder: one run for each fit of the grid, made only where it is missing."""

import hashlib
import json
import re
import tempfile
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from kohlab.data.load import load_data
from kohlab.errors import InputError
from kohlab.model.size import check_size, estimate, expected_seconds
from kohlab.model.user_code import load_function
from kohlab.problem.file import save_problem
from kohlab.problem.schema import SOURCE_KEYS, Problem
from kohlab.run import Run
from kohlab.runs import files
from kohlab.runs.names import check_names
from kohlab.runs.writer import create_run
from kohlab.sweep.grid import variants

__all__ = ["MARKER", "Fit", "claim", "plan"]

MARKER = "sweep.json"

_SPELT = str.maketrans({"δ": "delta", "χ": "chi", "−": "-"})


@dataclass
class Fit:
    name: str
    problem: Problem
    folder: Path
    memory: float = 0.0
    seconds: float = 0.0  # nominal
    refusal: str | None = None  # why it has no run
    failure: str | None = None  # why it ended, where its run could not record that
    run: Run | None = field(default=None, repr=False)


def plan(problem: Problem, folder: Path) -> list[Fit]:
    """Check every fit. One that cannot be done is marked; if none can, that is an error."""
    check_names(problem)
    grid, errors = variants(problem), []
    fits = [Fit(name, variant, folder) for name, variant in grid.items()]
    for fit in fits:
        try:
            dataset = load_data(fit.problem)
            check_size(dataset)
            fit.memory, fit.seconds = estimate(dataset)[0], expected_seconds(dataset)
        except InputError as error:
            fit.refusal = str(error)
            errors.append(error)
    if len(errors) == len(fits):
        raise errors[0]
    sources = _sources(problem)
    for fit in fits:
        fit.folder = folder / _folder_name(fit, sources)
    return fits


def claim(fits: list[Fit], folder: Path) -> None:
    """Open or create each fit's run, and list them in the folder's marker."""
    listing = {fit.name: fit.folder.name for fit in fits if not fit.refusal}
    files.write_json(folder / MARKER, {"runs": listing})
    for fit in fits:
        if not fit.refusal:
            try:
                if not fit.folder.exists():
                    create_run(fit.problem, fit.folder, name=fit.name)
                fit.run = Run(fit.folder)
                fit.run.summary()
            except InputError as error:
                fit.run, fit.refusal = None, f"{error} Remove its folder to have it fitted anew."


def _sources(problem: Problem) -> list[str]:
    """What identifies the problem's tables and code, wherever they lie."""
    code = []
    for name, observable in problem.observables.items():
        if callable(observable.simulator):
            raise InputError(
                f"A sweep fits in other processes, which cannot be handed the function of {name}. "
                'Put it in a file, and name it as "model.py:function".'
            )
        if observable.simulator:
            load_function(observable.simulator)
            path, _, function = observable.simulator.rpartition(":")
            code += [files.checksum(Path(path)), function]
    with tempfile.TemporaryDirectory() as scratch:
        tables = save_problem(problem, scratch).parent / "tables"
        return code + [f"{path.name} {files.checksum(path)}" for path in sorted(tables.iterdir())]


def _folder_name(fit: Fit, sources: list[str]) -> str:
    """It changes with whatever could change the result, so a stale run is never taken for new."""
    settings = fit.problem.model_dump(
        exclude={
            "title": True,
            "joint_prior": {"draws"},
            "description": True,
            "observables": {"__all__": set(SOURCE_KEYS)},
        },
        exclude_defaults=True,
    )
    # Which table plays which part; their content is in `sources`.
    roles = [
        _file_names(getattr(observable, key))
        for observable in fit.problem.observables.values()
        for key in SOURCE_KEYS
    ]
    digest = hashlib.sha256(json.dumps([fit.name, settings, roles, sources]).encode()).hexdigest()
    plain = unicodedata.normalize("NFKD", fit.name.translate(_SPELT))
    return f"{'-'.join(re.findall(r'[A-Za-z0-9]+', plain))[:80] or 'fit'}-{digest[:8]}"


def _file_names(source: object) -> object:
    if isinstance(source, dict):
        return {name: _file_names(table) for name, table in source.items()}
    return Path(source).name if isinstance(source, str | Path) else source is not None
