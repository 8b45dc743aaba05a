"""The Result page: progress, the three live plots, and at the end the verdict."""

from functools import partial
from typing import Any

import pandas as pd
from markupsafe import Markup

from kohlab.analysis.scales import is_logarithmic
from kohlab.figures.elbo import ElboAxis, elbo_curve
from kohlab.figures.misses import ways_to_show
from kohlab.figures.observations import residuals
from kohlab.figures.posterior import density, traces
from kohlab.figures.style import axis_label
from kohlab.methods import METHODS
from kohlab.problem.schema import Parameter
from kohlab.run import Run
from kohlab.runs.files import Progress
from kohlab.runs.summary import has_result
from kohlab_dashboard.parts.layout import (
    bar,
    button,
    card,
    chip,
    column,
    empty,
    headline,
    html,
    row,
    write,
)
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.watch import Snapshot
from kohlab_dashboard.views import results
from kohlab_dashboard.views.run_rows import run_label

__all__ = ["FitPage"]

_PARAMETERS_SHOWN = 3
_NO_FIT = empty(
    "No fit yet",
    "Press Fit. The posterior, the chains and the comparison with experiment form here as it runs.",
)


class FitPage:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._drawn: Snapshot | None = None
        self._run: Run | None = None
        self._status, self._message = html(), html()
        self._resume = button("Resume", session.fits.resume, color="primary")
        self._replay = button("Replay", self._toggle_replay)
        self._robustness = button(
            "Robustness", lambda: session.param.update(view="understand", topic="robustness")
        )
        self._way = Selector(session, "misses", self._draw)
        self._caveat = html()
        self._pager = Selector(session, "parameters", self._draw)
        self._observable = Selector(session, "observable", self._draw)
        self._densities = [SavablePlot(session, "density") for _ in range(_PARAMETERS_SHOWN)]
        self._traces = [SavablePlot(session, "trace") for _ in range(_PARAMETERS_SHOWN)]
        self._paths = row(*(plot.panel for plot in self._traces), fill=True)
        self._residuals = SavablePlot(session, "residuals")
        self._density_title, self._path_title, self._residual_title = html(), html(), html()
        self._table = html(fill=True, classes="scrolls-both parameters")
        self._verdict = html(fill=True, classes="scrolls verdict")

        self._parameters = parameters = card(
            bar(
                self._density_title,
                self._pager.panel,
            ),
            row(*(plot.panel for plot in self._densities), fill=True),
            self._path_title,
            self._paths,
            classes="tight",
        )
        comparison = card(
            bar(self._residual_title, self._way.panel, self._observable.panel),
            self._residuals.panel,
            classes="tight",
        )
        numbers, verdict = card(self._table), card(self._verdict)
        for left, right in ((parameters, comparison), (numbers, verdict)):
            left.styles = {**left.styles, "flex": "13 1 0"}
            right.styles = {**right.styles, "flex": "10 1 0"}
        ending = row(numbers, verdict, height=184, classes="stack chrome")
        ending.styles = {**ending.styles, "min-height": "25.5vh"}
        self._live = column(
            bar(self._status, self._resume, self._replay, self._robustness),
            self._caveat,
            self._message,
            row(parameters, comparison, fill=True),
            ending,
            fill=True,
        )
        self._placeholder = html(_NO_FIT, fill=True)
        self.panel = column(self._placeholder, self._live, fill=True, classes="page")

    def refresh(self) -> None:
        watch = self._session.watch
        progress, snapshot = watch.progress, watch.snapshot
        self._placeholder.visible, self._live.visible = progress is None, progress is not None
        if progress is None:
            return
        write(self._status, _status(progress, snapshot, watch.is_anothers))
        box = Markup('<div class="box bad" role="alert">{}</div>').format(progress.message)
        write(self._message, box if progress.message else "")
        unfinished = snapshot is not None and snapshot.resumable
        self._resume.visible = unfinished and not (watch.active or watch.replaying)
        stepwise = snapshot is not None and METHODS[snapshot.dataset.problem.fit.method].checked
        self._replay.param.update(
            visible=watch.replaying or bool(stepwise and snapshot.has_result and not watch.active),
            label="End replay" if watch.replaying else "Replay",
        )
        converged = snapshot is not None and snapshot.summary["status"] == "converged"
        self._robustness.visible = stepwise and converged and not watch.replaying
        # Otherwise the header and the verdict show it.
        cautions = _cautions(snapshot) if snapshot and self._session.presenting else Markup()
        moved_on = "The set-up has changed since this fit began." * self._session.draft.has_moved_on
        write(self._caveat, cautions + chip(moved_on, "caution"))
        if watch.run is not self._run:
            self._run = watch.run
            for plot in (*self._densities, *self._traces, self._residuals):
                plot.clear()
        if snapshot is not self._drawn or snapshot is None:
            self._drawn = snapshot
            self._draw()
            write(self._table, results.parameter_table(snapshot))
            write(self._verdict, results.verdict(snapshot))

    def _toggle_replay(self) -> None:
        watch = self._session.watch
        if watch.replaying:
            watch.follow(watch.run)
        else:
            watch.replay(self._session.refuse)

    def _draw(self) -> None:
        if snapshot := self._drawn:
            self._draw_parameters(snapshot)
            self._draw_residuals(snapshot)

    def _draw_parameters(self, snapshot: Snapshot) -> None:
        parameters, draws = snapshot.dataset.parameters, snapshot.draws
        free = [name for name, parameter in parameters.items() if parameter.fixed is None]
        derived = snapshot.dataset.problem.derived
        parameters = parameters | {
            n: Parameter(symbol=d.symbol, unit=d.unit) for n, d in derived.items()
        }
        names = self._pager.page([*free, *derived], _PARAMETERS_SHOWN)
        method = METHODS[snapshot.dataset.problem.fit.method]
        kind = "Posterior" if method.bayesian else "Estimate"
        aside = "over the prior, in grey · drag to zoom, double-click to go back"
        self._parameters.visible = bool(free)  # with all fixed, a fit only checks their values
        write(self._density_title, headline(kind, aside))
        for index, (above, below) in enumerate(zip(self._densities, self._traces, strict=True)):
            above.panel.visible = index < len(names)
            below.panel.visible = index < (len(names) if method.chains else 1)
            if index >= len(names):
                continue
            name, parameter = names[index], parameters[names[index]]
            label = axis_label(name, parameter.symbol, parameter.unit)
            if name in derived and derived[name].over:
                above.draw(partial(_function, snapshot, name), (label, draws is None), of=snapshot)
                if method.chains:
                    below.say("A function has no trace.")
                continue
            posterior = {"posterior": pd.DataFrame({name: []}) if draws is None else draws}
            colours = {"posterior": snapshot.colour}
            figure = partial(
                density, posterior, name, parameter, label, colours=colours, legend=False
            )
            if not method.has_errors and snapshot.has_result:  # one value, which has no density
                from kohlab.figures import catalogue  # slow, so not at the server's start

                estimate = catalogue.figure("densities", snapshot.run, parameters=[name])
                above.draw(partial(estimate.draw, estimate.view), of=snapshot)
            else:
                above.draw(figure, (label, parameter.symbol, str(parameter.levels)), of=snapshot)
            # The first draws come from an approximation, as one chain, and have no trace.
            if method.chains and draws is not None and draws["chain"].nunique() > 1:
                paths = partial(traces, draws, name, label, logarithmic=is_logarithmic(parameter))
                below.draw(paths, (label, parameter.symbol), of=snapshot)
            elif method.chains:
                below.wait("The chains are warming up.")

        title: Any = ("Traces", "each chain should wander over the same band")
        if method.elbo:
            ended = has_result(snapshot.summary) and not snapshot.replayed
            figures = snapshot.summary["diagnostics"] if has_result(snapshot.summary) else {}
            evidence = figures.get("log_evidence") if ended else None
            aim = "the evidence" if evidence is None else f"ln evidence, {evidence:.2f} (dashed)"
            title = ("ELBO", f"climbs from the prior toward {aim.replace('-', '−')}")
            if snapshot.history is None:
                self._traces[0].wait("Waiting for the first step.")
            else:
                curve = partial(elbo_curve, snapshot.history, evidence)
                axis = ElboAxis.of(snapshot.history["elbo"], evidence)
                self._traces[0].draw(curve, (axis, evidence), of=snapshot)
        elif not method.chains:
            title = None
        write(self._path_title, headline(*title) if title else "")
        self._paths.visible = title is not None

    def _draw_residuals(self, snapshot: Snapshot) -> None:
        predictions = snapshot.predictions
        name = self._observable.observable(snapshot.dataset.observables)
        observable = snapshot.dataset.problem.observables[name]
        rows = None if predictions is None else predictions[predictions["observable"] == name]
        ways = ["residuals"] if rows is None else ways_to_show(rows, observable)
        words = {"residuals": "log ratio"} if observable.transform == "log10" else {}
        way = self._way.choose({words.get(own, own): own for own in ways})
        aside = "±1 sd; fitted points are left out in turn"
        write(self._residual_title, headline(words.get(way, way).capitalize(), aside))
        if rows is None:
            self._residuals.wait("Waiting for the first predictions.")
        else:
            figure = partial(residuals, rows, observable, way)
            axes = observable.model_dump(include={"output", "symbol", "unit", "transform"})
            self._residuals.draw(figure, (len(rows), way, ways[0], *axes.values()), of=snapshot)


def _function(snapshot: Snapshot, name: str) -> Any:
    # Slow, so not at the server's start.
    from kohlab.analysis.derived import function_band
    from kohlab.figures.bands import function_panel

    dataset, draws = snapshot.dataset, snapshot.draws
    tables = {} if draws is None else {"posterior": function_band(dataset, name, draws)}
    return function_panel(dataset, name, tables, {"posterior": snapshot.colour}, legend=False)


def _cautions(snapshot: Snapshot) -> Markup:
    if snapshot.has_result:
        return results.cautions({"": snapshot.summary})
    return chip(snapshot.dataset.problem.caveat, "caution")


def _status(progress: Progress, snapshot: Snapshot | None, anothers: bool) -> Markup:
    stage = (
        progress.stage
        if progress.active or progress.state == "finished" or progress.stage == "Replay"
        else progress.state.title()
    )
    if snapshot and snapshot.resumable and stage == "Done":
        stage = "Time limit reached"
    elif anothers:
        stage += ", for another tab"
    name = run_label(snapshot.name, snapshot.colour) if snapshot else ""
    times = results.duration(progress.seconds)
    if progress.active and progress.seconds_left is not None:
        times += f", about {results.duration(progress.seconds_left)} left"
    return Markup(
        '<div class="status" data-state="{}">{}{}<b>{}</b>'
        '<div class="meter" role="progressbar"><div style="width: {:.1%}"></div></div>'
        '<span class="hint">{}</span></div>'
    ).format(
        progress.state,
        name,
        results.badges(snapshot) if snapshot else "",
        stage,
        progress.fraction,
        times,
    )
