"""The Compare page: the ticked runs side by side."""

from concurrent.futures import Future
from functools import partial
from typing import Any

from markupsafe import Markup

from kohlab.analysis.comparison import labels_of
from kohlab_dashboard.parts.download import download
from kohlab_dashboard.parts.layout import chip
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views import results
from kohlab_dashboard.views.gallery import Gallery, TablesCard, Topics, figure_topics
from kohlab_dashboard.views.predict import PredictCard

__all__ = ["ComparePage"]

_FIGURES = (
    *("densities", "functions", "joint", "corner", "residuals", "coverage"),
    *("ranking", "average", "hyperparameters", "narrowing", "progress"),
)
_TABLES = ("parameters", "scores", "data_sets", "ranking", "differences")


class ComparePage:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._gallery = Gallery(session, download(session, "Report", self._report))
        self.panel = self._gallery.panel

    def refresh(self) -> None:
        session, chosen = self._session, self._session.runs.chosen
        ready = [(e.key, e.info, e.result) for e in chosen if e.info and e.result]
        if session.runs.entries is None:
            self._gallery.say("", "Reading the results…")
        elif not chosen:
            self._gallery.say("Nothing to compare yet", "Tick some runs on the Runs page.")
        elif not ready:
            self._gallery.say("No results yet", "Each ticked run appears here when its fit ends.")
        else:
            waiting = [entry.name for entry in chosen if not entry.has_result]
            chips = [
                chip(f"{len(ready)} run{'s' * (len(ready) > 1)}"),
                chip(f"No result yet: {', '.join(waiting[:6])}" if waiting else None),
            ]
            subject = [(key, info["name"], result["seconds"]) for key, info, result in ready]
            topics = partial(self._topics, [key for key, _, _ in ready])
            labels = labels_of([info for _, info, _ in ready])
            cautions = results.cautions(
                {label: result for label, (_, _, result) in zip(labels, ready, strict=True)}
            )
            self._gallery.show(subject, Markup(" ").join(chips), cautions, topics)

    def _topics(self, keys: list[str]) -> Topics:
        session = self._session
        runs = [session.library.find(key) for key in keys]
        for run in runs:
            _ = run.dataset  # read now, off the server's loop
        numbers = ("Tables", partial(TablesCard, session, runs, _TABLES))
        topics = dict(figure_topics(session, runs, _FIGURES))
        if "average" in topics:
            topics["predict"] = (
                "Average at new inputs",
                partial(PredictCard, session, runs[0], runs[1:]),
            )
        return topics | {"tables": numbers}

    def _report(self) -> tuple[str, Future[Any]]:
        session = self._session
        runs = [session.library.find(e.key) for e in session.runs.chosen if e.has_result]
        function, folders = "kohlab.publish.reporting:report_html", [run.folder for run in runs]
        return "report.html", session.workers.questions.submit(session.draft.id, function, folders)
