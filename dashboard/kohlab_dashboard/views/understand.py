"""The Understand page: every figure of the open run, its tables, and its files."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from markupsafe import Markup

from kohlab.run import Run
from kohlab_dashboard.parts.download import download
from kohlab_dashboard.parts.layout import chip
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views import results
from kohlab_dashboard.views.explore import ExploreCards
from kohlab_dashboard.views.gallery import Card, Gallery, TablesCard, Topics, figure_topics
from kohlab_dashboard.views.points import PointsCard
from kohlab_dashboard.views.predict import PredictCard
from kohlab_dashboard.views.robustness import RobustnessCard

__all__ = ["UnderstandPage"]

_OF_PARAMETERS = (
    "densities",
    "corner",
    "correlations",
    "narrowing",
    "robustness",
    "sobol",
    "what_if",
)
_OF_PREDICTIONS = ("predictions", "residuals", "nuclides", "coverage")
_OF_CHECKS = (
    "traces",
    "ranks",
    "hyperparameters",
    "progress",
    "emulator",
    "closure",
    "prior_check",
)
_FILES = {
    "Report": ("report.html", "kohlab.publish.reporting:report_html"),
    "Run as zip": ("run.zip", "kohlab.publish.archive:pack_run"),
    "Draws as NetCDF": ("draws.nc", "kohlab.publish.draws:draws_netcdf"),
    "Draws as CSV": ("draws.csv", "kohlab.publish.draws:draws_csv"),
}


class UnderstandPage:
    def __init__(self, session: Session) -> None:
        self._session = session
        exports = (download(session, label, partial(self._file, label)) for label in _FILES)
        self._gallery = Gallery(session, *exports)
        self.panel = self._gallery.panel

    def refresh(self) -> None:
        snapshot = self._session.watch.snapshot
        if snapshot is None or not snapshot.has_result:
            self._gallery.say("No result yet", "Let a fit end, or open one on the Runs page.")
        else:
            topics = partial(self._topics, snapshot.run)
            cautions = results.cautions({"": snapshot.summary})
            badges = Markup(" ").join([chip(snapshot.run.name), results.badges(snapshot)])
            self._gallery.show(snapshot.subject, badges, cautions, topics)

    def _topics(self, run: Run) -> Topics:
        session = self._session
        names = (*_OF_PARAMETERS, *_OF_PREDICTIONS, *_OF_CHECKS, "proposals")
        figures = figure_topics(session, [run], names)
        topics: dict[str, tuple[str, Callable[[], Card]]] = {
            **figures,
            "points": ("Select points", partial(PointsCard, session, run, set(figures))),
            "predict": ("Predict at new inputs", partial(PredictCard, session, run)),
            "explore": ("Identifiability and χ²", partial(ExploreCards, session)),
            "tables": (
                "Tables",
                partial(TablesCard, session, [run], ("parameters", "scores", "predictions")),
            ),
        }
        if "robustness" in topics:
            topics |= {"robustness": ("Robustness", partial(RobustnessCard, session, run))}
        order = (*_OF_PARAMETERS, *_OF_PREDICTIONS, "points", "predict", "explore", *topics)
        return {name: topics[name] for name in order if name in topics}

    def _file(self, label: str) -> tuple[str, Future[Any]]:
        session, (name, function) = self._session, _FILES[label]
        return name, session.workers.ask(session.draft.id, function, session.watch.snapshot.run)
