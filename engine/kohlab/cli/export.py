import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kohlab.cli.options import SimulatorProblem, given, setting
from kohlab.cli.terminal import say, show
from kohlab.errors import InputError
from kohlab.runs import files
from kohlab.runs.text import Bullets

Overwrite = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]


def command(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="One run, or several.")],
    what: Annotated[str | None, setting("NAME", "A figure, a table, draws or run.")] = None,
    out: Annotated[Path | None, setting("FILE", "Its ending chooses the format.")] = None,
    observable: Annotated[str | None, setting("NAME", "By default the first.")] = None,
    parameter: Annotated[list[str] | None, setting("NAME", "One to draw. Repeat for more.")] = None,
    axis: Annotated[str | None, setting("INPUT", "The input to draw along.")] = None,
    part: Annotated[str | None, setting("NAME", "Of residuals: process or simulator.")] = None,
    colour_by: Annotated[
        str | None, setting("NAME", "Of nuclides: residual, discrepancy or uncertainty.")
    ] = None,
    width: Annotated[float | None, setting("INCHES", "Of a figure.")] = None,
    caption: Annotated[bool, Option("--caption", help="Print the caption under a figure.")] = False,
    problem: SimulatorProblem = None,
    overwrite: Overwrite = False,
) -> None:
    """Save a figure (.png, .svg, .pdf), a table (.csv, .tex), draws (.nc, .csv) or a run (.zip).

    Without --what, list what these runs offer.
    """
    from kohlab.figures.catalogue import applicable, as_runs
    from kohlab.figures.view import View
    from kohlab.publish.exporting import export
    from kohlab.publish.tables import TABLES, tables_for

    runs = as_runs(folders)
    if what is None and out is None:
        figures = [f"{e.name}: {e.explanation}" for e in applicable(runs, problem=problem)]
        tables = [f"{name}: {TABLES[name][0]}." for name in tables_for(runs)]
        files_of_one = ["draws (.nc, .csv)", "run (.zip)"]
        show(
            [
                Bullets("Figures (.png, .svg, .pdf)", figures),
                Bullets("Tables (.csv, .tex)", tables),
                Bullets("Of one run", files_of_one),
            ]
        )
        return
    if what is None or out is None:
        raise InputError("Give both --what and --out, or neither to list what can be exported.")
    check_target(out, overwrite)
    options = given(
        observable=observable,
        parameters=parameter or None,
        axis=axis,
        part=part,
        colour_by=colour_by,
        width=width,
        caption=caption or None,
    )
    with redirect_stdout(sys.stderr):  # a simulator may print
        content = export(what, runs, out.suffix[1:].lower(), problem=problem, **options)
    with files.replacing(out) as scratch:
        scratch.write_bytes(content)
    for message in (*View(runs).warnings, f"Wrote {out}."):
        say(message)


def check_target(out: Path, overwrite: bool) -> None:
    """Before the work, not after it."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} already exists. Choose another name, or add --overwrite.")
    if not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent}.")
