"""One HTML file that tells the whole of a study. It has no script, and loads nothing."""

import base64
import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kohlab.analysis.study import Trusted
from kohlab.data.types import Dataset
from kohlab.errors import FitError, InputError
from kohlab.figures.catalogue import Entry, Runs, applicable, as_runs, choices, figure
from kohlab.figures.images import image, usual_width
from kohlab.figures.symbols import with_subscripts
from kohlab.figures.view import FigureOptions, View
from kohlab.model.grid import grid_of
from kohlab.model.size import expected_seconds
from kohlab.publish import account
from kohlab.publish.tables import table, tables_for
from kohlab.robustness_test.running import kept_robustness
from kohlab.runs import files
from kohlab.runs.folder import RunFolder
from kohlab.runs.records import RunInfo
from kohlab.runs.summary import Summary
from kohlab.runs.text import Bullets, Grid, filled

__all__ = ["report", "report_html"]

_ON_REQUEST = ("what_if", "proposals", "measure")  # they answer what the reader has not asked
# The figures of a paper's results, in its order. The rest are checks.
_RESULTS = (
    *("densities", "corner", "joint", "functions", "bands", "predictions", "average", "nuclides"),
    *("residuals", "ranking", "constraints", "narrowing", "sobol"),
)
_OF_EVERY_RUN = (
    "traces",
    "ranks",
    "bands",
    "predictions",
    "nuclides",
)  # the rest, of the first alone
_MOST_OBSERVABLES = 6
_QUICK_FIT = 10.0  # nominal seconds, up to which a report runs closure and robustness tests
_PIXELS_PER_INCH = 125  # on the page; the images have more, for fine screens


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    png: str = ""  # base64; empty if the figure could not be drawn, and the caption says why
    width: int = 0


class Section(TypedDict):
    """What the template says of one run."""

    label: str
    colour: str
    info: RunInfo
    summary: Summary
    heading: str
    results: list[Grid]
    data: Grid
    model: Grid
    priors: Grid
    diagnostics: Grid
    command: str
    problem: str


def report(runs: Runs, path: str | Path, *, problem: Trusted = None) -> Path:
    """Write the report of one run, or of several side by side."""
    text = report_html(runs, problem=problem)
    with files.replacing(Path(path)) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return Path(path)


def report_html(runs: Runs, *, problem: Trusted = None) -> str:
    view = View(as_runs(runs), problem=problem)
    pictures: dict[str, list[Picture]] = {name: [] for name in _RESULTS}
    for entry in applicable(view.runs, problem=problem):
        if entry.several:
            pictures[entry.name] = list(_pictures(entry, view))
    for label, run in view.named.items():
        alone = View([run], problem=problem, palette=[view.colours[label]])
        for entry in applicable(run, problem=problem):
            wanted = run is view.run or entry.name in _OF_EVERY_RUN
            if wanted and not entry.several and entry.name not in _ON_REQUEST:
                named = replace(entry, title=entry.title + f", {label}" * (len(view.runs) > 1))
                pictures.setdefault(entry.name, []).extend(_pictures(named, alone))
    pages = Environment(
        loader=PackageLoader("kohlab.publish", "."), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["grid"] = lambda grid: _grid(grid, view.symbols)
    return pages.get_template("report.html").render(
        title=" · ".join(dict.fromkeys(own["title"] for own in view.summaries.values())),
        description=view.run.problem.description,
        warnings=view.stamps,
        tables=[table(name, view.runs) for name in tables_for(view.runs) if name != "predictions"],
        pictures=[picture for name in _RESULTS for picture in pictures.pop(name)],
        checks=[picture for own in pictures.values() for picture in own],
        runs=[_section(view, label, run) for label, run in view.named.items()],
        version=version("kohlab"),
    )


def _section(view: View, label: str, run: RunFolder) -> Section:
    blocks = run.described()
    return {
        "label": label,
        "colour": view.colours[label],
        "info": run.info,
        "summary": view.summaries[label],
        "heading": blocks[0].heading if isinstance(blocks[0], Bullets) else "",
        "results": [block for block in blocks if isinstance(block, Grid)],
        "data": account.data(run),
        "model": account.model(run),
        "priors": account.priors(run),
        "diagnostics": account.diagnostics(run),
        "command": account.command(run),
        "problem": (run.folder / files.PROBLEM).read_text(encoding="utf-8"),
    }


def _is_quick(dataset: Dataset) -> bool:
    """A long table's estimate is of its first grid, and each refit may need finer ones."""
    gridded = any(grid_of(dataset, name) for name in dataset.observables)
    return not gridded and expected_seconds(dataset) <= _QUICK_FIT


def _pictures(entry: Entry, view: View) -> Iterator[Picture]:
    runs, problem = view.runs, view.problem
    lacking = entry.name == "robustness" and not kept_robustness(view.run)
    lacking |= entry.name == "closure" and view.run.table("closure") is None
    if lacking and not _is_quick(view.run.dataset):
        yield Picture(entry.title, f"Not run, since it would take long. Use kohlab {entry.name}.")
        return
    names = choices(entry.name, runs).get("observable", [""])
    for name in names[:_MOST_OBSERVABLES]:
        title = f"{entry.title}: {name}" if len(names) > 1 else entry.title
        try:
            options: FigureOptions = {"observable": name} if name else {}
            drawn = figure(entry.name, runs, problem=problem, **options)
            drawn = drawn.changed(palette=view.palette)
            png = base64.b64encode(image(drawn, "png", dpi=200)).decode()
        except (InputError, FitError) as error:
            reason = str(error)
            for run in runs:  # a report goes to other people, who need not know our folders
                reason = reason.replace(str(run.folder), run.name)
            yield Picture(title, f"Not drawn. {reason}")
        else:
            width = round(_PIXELS_PER_INCH * usual_width(drawn.drawing))
            yield Picture(title, " ".join([entry.explanation, *drawn.notes]), png, width)
    if len(names) > _MOST_OBSERVABLES:
        caption = f"Drawn for the first {_MOST_OBSERVABLES} of {len(names)} observables."
        yield Picture(entry.title, caption)


def _grid(grid: Grid, symbols: set[str]) -> Markup:
    if not grid.rows:
        return Markup("<p>Nothing.</p>")

    def row(tag: str, cells: Sequence[str]) -> str:
        texts = (
            with_subscripts(cell, symbols, html.escape, "<sub>{}</sub>".format) for cell in cells
        )
        return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"

    header, *rows = filled(grid)
    body = "".join(row("td", cells) for cells in rows)
    return Markup(f"<div><table><thead>{row('th', header)}</thead>{body}</table></div>")
