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
from kohlab_dashboard.views.derived import DerivedCard
from kohlab_dashboard.views.explore import ExploreCards
from kohlab_dashboard.views.gallery import Card, Gallery, TablesCard, Topics, figure_topics
from kohlab_dashboard.views.measure import MeasureCard
from kohlab_dashboard.views.points import PointsCard
from kohlab_dashboard.views.predict import PredictCard
from kohlab_dashboard.views.robustness import RobustnessCard

__all__ = ["UnderstandPage"]

_QUESTIONS = {
    "What are the parameters?": (
        "densities",
        "corner",
        "correlations",
        "functions",
        "derived",
        "tables",
    ),
    "Does the model fit?": (
        "bands",
        "residuals",
        "nuclides",
        "coverage",
        "points",
        "hyperparameters",
    ),
    "What does it predict?": ("predictions", "predict", "what_if"),
    "What taught us this?": ("constraints", "narrowing", "sobol", "explore"),
    "Can it be trusted?": (
        "robustness",
        "closure",
        "emulator",
        "prior_check",
        "traces",
        "ranks",
        "progress",
    ),
    "What next?": ("measure", "proposals"),
}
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
        self._gallery = Gallery(session, *exports, questions=_QUESTIONS)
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
        names = [name for own in _QUESTIONS.values() for name in own]
        figures = figure_topics(session, [run], names)
        topics: dict[str, tuple[str, Callable[[], Card]]] = {
            **figures,
            "derived": ("Add derived quantities", partial(DerivedCard, session, run)),
            "points": ("Select points", partial(PointsCard, session, run, set(figures))),
            "predict": ("Predict at new inputs", partial(PredictCard, session, run)),
            "explore": ("Identifiability and χ²", partial(ExploreCards, session)),
            "tables": (
                "Tables",
                partial(
                    TablesCard, session, [run], ("parameters", "data_sets", "scores", "predictions")
                ),
            ),
        }
        if "robustness" in topics:
            topics |= {"robustness": ("Robustness", partial(RobustnessCard, session, run))}
        if "measure" in topics:
            topics["measure"] = topics["measure"][0], partial(MeasureCard, session, run)
        return {name: topics[name] for name in names if name in topics}

    def _file(self, label: str) -> tuple[str, Future[Any]]:
        session, (name, function) = self._session, _FILES[label]
        return name, session.workers.ask(session.draft.id, function, session.watch.snapshot.run)
