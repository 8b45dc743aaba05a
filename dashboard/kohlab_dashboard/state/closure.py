"""A closure test of the set-up. A worker fits a few cases at a time, so others get their turn."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from kohlab.closure_test.result import Closure
from kohlab.errors import InputError
from kohlab_dashboard.state.session import Session

__all__ = ["ClosureTest"]


class ClosureTest:
    def __init__(self, session: Session, changed: Callable[[], None]) -> None:
        self._session, self._changed = session, changed
        self._subject: Any = None
        self._pending: Future[Any] | None = None
        self.result: Closure | None = None
        self.fault = ""

    @property
    def running(self) -> bool:
        return self._pending is not None

    def follow_set_up(self) -> None:
        """A result is never shown beside a set-up that it is not of."""
        dataset = self._session.dataset
        subject = dataset and dataset.problem.model_dump(exclude={"title", "description"})
        if subject != self._subject:
            self._subject, self._pending, self.result, self.fault = subject, None, None, ""

    def start(self, cases: int) -> None:
        if not self.running:
            self.result, self.fault = None, ""
            self._ask(cases)

    def stop(self) -> None:
        if self._pending:
            self._pending.cancel()
        self._pending = None
        self._changed()

    def _ask(self, cases: int) -> None:
        session = self._session
        job = "kohlab.closure_test.running:carried_on"
        self._pending = pending = session.workers.questions.submit(
            session.draft.id, job, session.dataset, cases, self.result
        )

        def settle(found: Closure | None, error: InputError | None = None) -> None:
            self.follow_set_up()
            if pending is not self._pending:
                return
            self._pending, self.result, self.fault = None, found, str(error or "")
            if found and not found.finished and not session.background.unseen:
                self._ask(cases)
            else:
                self._changed()

        self._changed()
        session.background.wait(pending, settle, lambda error: settle(None, error))
