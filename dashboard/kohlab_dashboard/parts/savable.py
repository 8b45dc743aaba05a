"""A plot with buttons in its corner that save it, as a worker draws it again for print."""

from collections.abc import Callable, Collection, Hashable
from typing import Any

import holoviews as hv
import panel as pn

from kohlab.errors import InputError
from kohlab.figures.symbols import symbols_of
from kohlab.runs.quote import cautions_of, stamps_of
from kohlab_dashboard.parts.plot import Plot
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.watch import Snapshot

__all__ = ["SavablePlot"]

_KINDS = {"PNG": "png", "SVG": "svg", "PDF": "pdf"}


class SavablePlot(Plot):
    def __init__(self, session: Session, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self._session = session
        # Not a menu, whose first arrow key would already choose a format.
        self._buttons = pn.widgets.CheckButtonGroup(
            options=_KINDS,
            margin=0,
            css_classes=["save"],
            styles={"position": "absolute", "top": "0", "right": "0", "z-index": "2"},
        )
        self._buttons.param.watch(self._save, "value")
        self._over = [self._buttons]

    def draw(
        self,
        make: Callable[[], Any],
        subject: Hashable = None,
        *,
        of: Snapshot | None = None,
        symbols: Collection[str] | None = None,
    ) -> Any:
        """Show and return the plot or Drawing that `make` gives, `of` a run or else of the set-up.

        A worker calls `make` again, so it must be a `partial` of one of the engine's functions.
        """
        if symbols is None:
            symbols = symbols_of((of or self._session).dataset.problem)
        self._make, self._of, self._symbols = make, of, symbols
        self._cleared = False
        made = make()
        self.show(made if isinstance(made, hv.Overlay) else made.panels[0], subject, symbols)
        return made

    def clear(self) -> None:
        super().clear()
        self._cleared = True

    def _warnings(self, of: Callable[[Any], list[str]]) -> list[str]:
        if self._of is None:
            lines = [self._session.draft.get(("caveat",))]
        elif self._of.has_result:
            lines = list(of(self._of.summary))
        else:
            lines = ["Not final: drawn before the fit ended.", self._of.dataset.problem.caveat]
        return [str(line) for line in lines if line]

    def _save(self, event: Any) -> None:
        session, pressed = self._session, set(event.new) - set(event.old)
        if not pressed:
            return
        kind = pressed.pop()

        def release() -> None:
            self._buttons.value = [other for other in self._buttons.value if other != kind]

        def done(content: bytes) -> None:
            release()
            session.file = (f"{self.name}.{kind}", content)

        def failed(error: InputError) -> None:
            release()
            session.refuse(error)

        if self._cleared:
            failed(InputError("This plot has nothing to save yet."))
            return
        function = "kohlab.figures.images:plain_image"
        description = " ".join(self._warnings(cautions_of))
        arguments = self._make, kind, self._symbols, self._warnings(stamps_of), description
        promised = session.workers.questions.submit(session.draft.id, function, *arguments)
        session.background.wait(promised, done, failed)
