"""What became of the last drop, or the question that it raises."""

from functools import partial

from markupsafe import Markup

from kohlab import limits
from kohlab_dashboard.parts.form import fault
from kohlab_dashboard.parts.layout import button, column, hint, html
from kohlab_dashboard.state.drops import Report
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.messages import in_page_words

__all__ = ["DropReport"]

_FORMATS = (
    "Measurements and simulations as CSV, text, Excel or Parquet, up to "
    f"{limits.MAX_FILE_BYTES // 2**20} MB each. Or a saved zip, or a problem.toml with its tables."
)


class DropReport:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._shown: Report | None = None
        self.panel = column(html(hint(_FORMATS)))

    def refresh(self) -> None:
        drops, asking = self._session.drops, bool(self._session.draft.waiting)
        if (report := drops.report) is self._shown:
            return
        self._shown = report
        self.panel.css_classes = ["dropped", *["asking"] * asking] if report else []
        if report is None:
            self.panel[:] = [html(hint(_FORMATS))]
            return
        looks = {
            "sizing_mode": "stretch_width",
            "css_classes": ["way"] if asking else ["way", "link"],
        }
        controls = [
            button(way if asking else f"{way} instead", partial(drops.choose, way), **looks)
            for way in report.ways
        ]
        if report.undoable:
            controls.append(button("Cancel" if asking else "Undo", drops.undo, **looks))
        first, stop, rest = report.headline.partition(". ")
        headline = Markup('<p role="status"><b>{}</b>{}</p>').format(first + stop, rest)
        faults = fault([in_page_words(text) for text in report.faults]) if report.faults else ""
        line = Markup('<p class="hint"><b class="file" title="{0}">{0}</b>{1}</p>')
        files = html(Markup().join(line.format(*file) for file in report.files), classes="scrolls")
        files.max_height = 190
        self.panel[:] = [html(headline + faults), files, *controls]
