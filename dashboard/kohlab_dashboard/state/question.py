"""Something that a worker is asked, and asked again only when its subject changes."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from kohlab_dashboard.state.background import Background

__all__ = ["Question"]


class Question:
    def __init__(self, background: Background, answered: Callable[[], None]) -> None:
        self._background, self._answered = background, answered
        self._subject: Any = None
        self._pending: Future[Any] | None = None
        self.answer: Any = None
        self.fault: str | None = None

    def about(self, subject: Any, ask: Callable[[], Future[Any]]) -> None:
        if subject == self._subject:
            return
        if self._pending:
            self._pending.cancel()
        self._subject, self.answer, self.fault = subject, None, None
        self._pending = pending = ask()

        def settle(answer: Any, fault: str | None) -> None:
            if pending is self._pending:
                self.answer, self.fault = answer, fault
                self._answered()

        self._background.wait(
            pending, lambda answer: settle(answer, None), lambda error: settle(None, str(error))
        )
